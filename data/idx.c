/* IDX: two zero bytes, a type code, a rank, the sizes, and the elements, all big-endian. */
#include <arpa/inet.h>
#include <unistd.h>
#include <wick/data/idx.h>

#include "data/input.h"

static wk_dtype dtype_of_code(int code)
{
    static const struct {
        int code;
        wk_dtype dtype;
    } types[] = {{0x08, WK_UINT8}, {0x09, WK_INT8},    {0x0b, WK_INT16},
                 {0x0c, WK_INT32}, {0x0d, WK_FLOAT32}, {0x0e, WK_FLOAT64}};
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (types[i].code == code)
            return types[i].dtype;
    }
    return WK_INFER_DTYPE;
}

static bool read_exactly(input *file, void *bytes, int64_t size)
{
    return input_read(file, bytes, size) == size ||
           fail(WK_ERROR_FORMAT, "\"%s\" is cut short", file->path);
}

static bool read_header(input *file, wk_dtype *dtype, wk_dims *shape)
{
    unsigned char magic[4];
    uint32_t sizes[WK_MAX_DIMS];
    if (!read_exactly(file, magic, sizeof magic))
        return false;
    *dtype = dtype_of_code(magic[2]);
    shape->count = magic[3];
    if (magic[0] != 0 || magic[1] != 0 || *dtype == WK_INFER_DTYPE || shape->count > WK_MAX_DIMS)
        return fail(WK_ERROR_FORMAT, "\"%s\" is not an IDX file", file->path);
    if (!read_exactly(file, sizes, shape->count * (int64_t)sizeof *sizes))
        return false;

    /* wick counts an empty tensor's other sizes too, in elements of up to 16 bytes. */
    int64_t size = (int64_t)wk_dtype_size(*dtype), extent = 16;
    for (int d = 0; d < shape->count; d++) {
        shape->items[d] = ntohl(sizes[d]);
        if (shape->items[d] > 0 && __builtin_mul_overflow(extent, shape->items[d], &extent))
            return fail(WK_ERROR_FORMAT, "\"%s\" declares a size that overflows", file->path);
        size *= shape->items[d];
    }
    return size <= file->most_bytes ||
           fail(WK_ERROR_FORMAT, "\"%s\" is cut short: it declares %" PRId64 " bytes", file->path,
                size);
}

static void from_big_endian(char *elements, int64_t count, int64_t width)
{
    for (int64_t i = 0; width > 1 && i < count; i++) {
        for (char *low = elements + i * width, *high = low + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static wk_tensor *read_array(input *file)
{
    wk_dtype dtype;
    wk_dims shape = {0};
    if (!file || !read_header(file, &dtype, &shape))
        return NULL;
    wk_tensor *x = wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = dtype));
    char *elements = wk_data(x), spare;
    int64_t width = (int64_t)wk_dtype_size(dtype);
    if (failed() || !read_exactly(file, elements, wk_numel(x) * width))
        return NULL;
    /* Reading to the end also has zlib verify its checksum. */
    if (input_read(file, &spare, 1) != 0)
        return fail_null(WK_ERROR_FORMAT, "\"%s\" holds more than its header declares", file->path);
    from_big_endian(elements, wk_numel(x), width);
    return x;
}

static const char *plain_or_gzipped(const char *path)
{
    buffer *gzipped = buffer_new();
    bool instead = buffer_format(gzipped, "%s.gz", path) && access(path, F_OK) != 0 &&
                   access(gzipped->bytes, F_OK) == 0;
    return instead ? gzipped->bytes : path;
}

wk_tensor *wk_read_idx(const char *path)
{
    API_CALL;
    if (!READY(path))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, read_array(input_open(plain_or_gzipped(path))));
}
