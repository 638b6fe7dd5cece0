/* NumPy's format: a signature, a version, a header that is a Python dict, and the elements. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/elements.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/tensor/dims.h"

#define SIGNATURE "\x93NUMPY"

enum {
    SIGNATURE_SIZE = sizeof SIGNATURE - 1,
    LENGTH_OFFSET = SIGNATURE_SIZE + 2,
    HEADER_ALIGNMENT = 64,
    HEADER_LIMIT = 1 << 20
};

static const char *const type_codes[DTYPE_COUNT] = {
    [WK_BOOL] = "b1",  [WK_UINT8] = "u1",   [WK_INT8] = "i1",    [WK_UINT16] = "u2",
    [WK_INT16] = "i2", [WK_UINT32] = "u4",  [WK_INT32] = "i4",   [WK_UINT64] = "u8",
    [WK_INT64] = "i8", [WK_FLOAT16] = "f2", [WK_FLOAT32] = "f4", [WK_FLOAT64] = "f8",
};

typedef struct npy_header {
    wk_dtype dtype;
    bool big_endian, fortran_order;
    wk_dims shape;
    int64_t data_start;
} npy_header;

static const char *format_header(const wk_tensor *x)
{
    text_builder text = {0};
    text_append(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                element_size(x) == 1 ? '|' : '<', type_codes[x->dtype]);
    for (int d = 0; d < x->rank; d++)
        text_append(&text, "%s%" PRId64, d > 0 ? ", " : "", x->sizes[d]);
    text_append(&text, "%s), }", x->rank == 1 ? "," : "");
    size_t used = LENGTH_OFFSET + sizeof(uint16_t) + text.count + 1;
    text_append(&text, "%*s\n", (int)(-used % HEADER_ALIGNMENT), "");
    return text_finish(&text);
}

wk_status wk_save_npy(wk_tensor *x, const char *path)
{
    API_CALL;
    if (!READY(x, path))
        return wk_error();
    if (!type_codes[x->dtype]) {
        record_error(WK_ERROR_DTYPE, "NumPy has no %s; convert with wk_to, or save as safetensors",
                     dtypes[x->dtype].name);
        return wk_error();
    }
    wk_scope *scope = wk_scope_open();
    const char *header = format_header(x);
    uint16_t length = header ? (uint16_t)strlen(header) : 0;
    wk_file *file = wk_file_create(path);
    wk_file_write(file, SIGNATURE "\1\0", LENGTH_OFFSET);
    wk_file_write(file, &length, sizeof length);
    wk_file_write(file, header, length);
    write_elements(file, x);
    wk_file_commit(file);
    wk_scope_close(scope);
    return wk_error();
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static bool is_quote(char c)
{
    return c == '\'' || c == '"';
}

/* Where the value of `key` starts in the dict, or "". */
static const char *find_value(const char *dict, const char *key)
{
    const char *place = strstr(dict, key);
    if (!place || !is_quote(place[strlen(key)]))
        return "";
    place = skip_spaces(place + strlen(key) + 1);
    return *place == ':' ? skip_spaces(place + 1) : "";
}

static bool fail_field(const file_reader *file, const char *key)
{
    return fail(WK_ERROR_FORMAT, "\"%s\": the header has no valid '%s'", file->path, key);
}

static bool parse_type(const file_reader *file, const char *value, npy_header *header)
{
    if (*value == '[')
        return fail(WK_ERROR_UNSUPPORTED, "\"%s\" holds records, not numbers", file->path);
    if (!is_quote(value[0]) || !value[1] || !strchr("<>|=", value[1]))
        return fail_field(file, "descr");
    header->big_endian = value[1] == '>';
    const char *code = value + 2;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        header->dtype = (wk_dtype)dtype;
        if (type_codes[dtype] && strncmp(code, type_codes[dtype], 2) == 0 && is_quote(code[2]))
            return true;
    }
    return fail(WK_ERROR_UNSUPPORTED, "\"%s\" holds the NumPy type '%.*s', which wick lacks",
                file->path, (int)strcspn(value + 1, "'\""), value + 1);
}

static bool parse_order(const file_reader *file, const char *value, npy_header *header)
{
    header->fortran_order = strncmp(value, "True", strlen("True")) == 0;
    return header->fortran_order || strncmp(value, "False", strlen("False")) == 0 ||
           fail_field(file, "fortran_order");
}

static bool parse_shape(const file_reader *file, const char *value, wk_dims *shape)
{
    if (*value != '(')
        return fail_field(file, "shape");
    for (value = skip_spaces(value + 1); *value != ')';) {
        char *end;
        errno = 0;
        int64_t size = strtoll(value, &end, 10);
        if (end == value || errno != 0 || size < 0)
            return fail_field(file, "shape");
        if (shape->count == WK_MAX_DIMS)
            return fail(WK_ERROR_UNSUPPORTED, "\"%s\" has more than %d dimensions", file->path,
                        WK_MAX_DIMS);
        shape->items[shape->count++] = size;
        value = skip_spaces(end + (*end == 'L')); /* as Python 2 wrote it */
        if (*value == ',')
            value = skip_spaces(value + 1);
        else if (*value != ')')
            return fail_field(file, "shape");
    }
    return true;
}

static const char *read_dict(const file_reader *file, int64_t *data_start)
{
    unsigned char start[LENGTH_OFFSET] = {0};
    if (!file_read_at(file, 0, start, min_int64(file->size, sizeof start)))
        return NULL;
    if (memcmp(start, SIGNATURE, SIGNATURE_SIZE) != 0) {
        record_wrong_format(file, "a .npy file");
        return NULL;
    }
    int version = start[SIGNATURE_SIZE];
    uint32_t length = 0;
    int64_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    if (!file_read_at(file, LENGTH_OFFSET, &length, length_size))
        return NULL;
    if (version < 1 || version > 3)
        return fail_null(WK_ERROR_UNSUPPORTED, "\"%s\" has the unknown .npy version %d", file->path,
                         version);
    if (length > HEADER_LIMIT)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" has a header of %" PRIu32 " bytes; the limit is %d", file->path,
                         length, HEADER_LIMIT);
    *data_start = LENGTH_OFFSET + length_size + length;
    return file_read_span(file, LENGTH_OFFSET + length_size, length);
}

static bool read_header(const file_reader *file, npy_header *header)
{
    const char *dict = read_dict(file, &header->data_start);
    if (!dict || !parse_type(file, find_value(dict, "descr"), header) ||
        !parse_order(file, find_value(dict, "fortran_order"), header) ||
        !parse_shape(file, find_value(dict, "shape"), &header->shape))
        return false;
    int64_t size = stored_size(header->dtype, header->shape);
    if (size < 0)
        return fail(WK_ERROR_FORMAT, "\"%s\" has the shape %s, whose size overflows", file->path,
                    DIMS_TEXT(header->shape));
    int64_t spare = file->size - header->data_start - size;
    return spare <= 0 || fail(WK_ERROR_FORMAT, "\"%s\" has %" PRId64 " bytes after its array %s",
                              file->path, spare, DIMS_TEXT(header->shape));
}

static void swap_bytes(wk_tensor *x)
{
    int64_t size = element_size(x);
    for (int64_t i = 0; i < x->numel; i++) {
        char *low = (char *)x->data + i * size;
        for (char *high = low + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

/* The row-major copy of a tensor whose memory holds its elements in column-major order. */
static wk_tensor *from_column_major(const wk_tensor *x)
{
    wk_tensor stored = dense_tensor_over(x->data, x->dtype, x);
    int order[WK_MAX_DIMS];
    for (int d = 0; d < x->rank; d++)
        order[d] = x->rank - 1 - d;
    tensor_order_as(&stored, order);
    wk_tensor *copy = tensor_new(x->dtype, shape_of(x));
    if (copy)
        copy_elements(copy, &stored);
    return copy;
}

static wk_tensor *read_array(const char *path)
{
    npy_header header = {0};
    const file_reader *file = file_open(path);
    if (!file || !read_header(file, &header))
        return NULL;
    wk_tensor *x = read_elements(file, header.data_start, header.dtype, header.shape);
    if (x && header.big_endian)
        swap_bytes(x);
    return x && header.fortran_order ? from_column_major(x) : x;
}

wk_tensor *wk_load_npy(const char *path, const wk_load_opts *opts)
{
    API_CALL;
    wk_load_opts options = read_load_opts(opts);
    if (!READY(path))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, convert_loaded(read_array(path), &options));
}
