#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "onnx_import/load/loader.h"

#define TABLE(domain, name) extern const onnx_operator name[];
#include "onnx_import/operators/tables.def"
#undef TABLE

static const struct {
    operator_domain domain;
    const onnx_operator *rows;
} tables[] = {
#define TABLE(domain, name) {domain, name},
#include "onnx_import/operators/tables.def"
#undef TABLE
};

operator_domain domain_named(const char *name)
{
    if (!name || !*name || strcmp(name, "ai.onnx") == 0)
        return DOMAIN_ONNX;
    if (strcmp(name, "ai.onnx.ml") == 0)
        return DOMAIN_ML;
    return strcmp(name, "com.microsoft") == 0 ? DOMAIN_MICROSOFT : DOMAIN_OTHER;
}

int highest_opset(operator_domain domain)
{
    static const int highest[DOMAIN_COUNT] = {
        [DOMAIN_ONNX] = WK_HIGHEST_OPSET, [DOMAIN_ML] = 5, [DOMAIN_MICROSOFT] = 1};
    return highest[domain];
}

const onnx_operator *find_operator(operator_domain domain, const char *type, int opset)
{
    const onnx_operator *newest = NULL;
    for (int i = 0; i < COUNT_OF(tables) && opset <= highest_opset(domain); i++) {
        for (const onnx_operator *row = tables[i].rows; tables[i].domain == domain && row->type;
             row++) {
            if (*row->type == *type && row->since_opset <= opset && strcmp(row->type, type) == 0 &&
                (!newest || row->since_opset > newest->since_opset))
                newest = row;
        }
    }
    return newest && newest->run ? newest : NULL;
}

void import_unary(import_call *call)
{
    call->outputs[0] = call->row->unary(call->inputs[0]);
}

wk_tensor *standard_result(const import_call *call, const char *type, int opset, wk_tensors inputs)
{
    wk_tensor **all = scope_allocate((size_t)inputs.count + OPERATOR_SLOTS, sizeof(wk_tensor *));
    wk_tensor *outputs[OPERATOR_SLOTS] = {0};
    if (!all || failed())
        return NULL;
    memcpy((void *)all, (const void *)inputs.items, (size_t)inputs.count * sizeof(wk_tensor *));
    import_call inner = *call;
    inner.row = find_operator(DOMAIN_ONNX, type, opset);
    inner.opset = opset;
    inner.inputs = all;
    inner.input_count = (int)inputs.count;
    inner.outputs = outputs;
    inner.output_count = 1;
    inner.row->run(&inner);
    return outputs[0];
}

bool wants_output(const import_call *call, int index)
{
    return index < call->output_count && call->node->outputs.items[index];
}

void refuse_node(const import_call *call, const char *format, ...)
{
    char reason[ERROR_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    record_error(WK_ERROR_UNSUPPORTED, "unsupported at opset %d: %s", call->opset, reason);
}

void refuse_input(const import_call *call, int index, const char *name)
{
    if (index < call->input_count && call->inputs[index])
        refuse_node(call, "the input %s", name);
}

void refuse_flag(const import_call *call, const char *name)
{
    if (int_attribute(call, name, 0) != 0)
        refuse_node(call, "the attribute %s", name);
}

/* The file's node is asked, since a child module may get the constant as an argument. */
int64_t stored_input_type(const import_call *call, int index)
{
    const onnx_node *node = call->node->original;
    const onnx_value *input = node && index < node->input_count ? node->inputs[index] : NULL;
    const import_value *value = input ? input->analysis : NULL;
    return value && value->source ? stored_element_type(value) : 0;
}

static wk_tensor *input_at(const import_call *call, int index)
{
    return !failed() && index < call->input_count ? call->inputs[index] : NULL;
}

extent extent_input(const import_call *call, int index, extent fallback)
{
    const wk_tensor *x = input_at(call, index);
    extent size;
    return x && extent_in(x, "an input", &size) ? size : fallback;
}

extents extents_input(const import_call *call, int index, extents fallback)
{
    const wk_tensor *x = input_at(call, index);
    extents sizes;
    return x && extents_in(x, "a list of sizes", &sizes) ? sizes : fallback;
}

extent_list extents_attribute_or_input(const import_call *call, const char *name, int index,
                                       int moved_at)
{
    const wk_tensor *x = call->opset < moved_at ? NULL : input_at(call, index);
    int_list stated = call->opset < moved_at ? ints_attribute(call, name) : (int_list){0};
    int64_t count = x && check_rank(x, 0, 1, name) ? wk_numel(x) : stated.count;
    extent *items = failed() ? NULL : scope_allocate((size_t)count, sizeof *items);
    for (int i = 0; items && i < count && !failed(); i++) {
        if (x)
            element_in(x, i, name, &items[i]);
        else
            items[i] = fixed_extent(stated.items[i]);
    }
    return (extent_list){items, failed() ? 0 : count};
}

int64_t int_input(const import_call *call, int index, int64_t fallback)
{
    const wk_tensor *x = input_at(call, index);
    int64_t value = x ? wk_item_int(x) : fallback;
    return failed() ? fallback : value;
}

double real_input(const import_call *call, int index, double fallback)
{
    const wk_tensor *x = input_at(call, index);
    double value = x ? wk_item(x) : fallback;
    return failed() ? fallback : value;
}

static void *read_elements(const wk_tensor *x, wk_dtype dtype)
{
    void *items = x ? scope_allocate((size_t)x->numel, wk_dtype_size(dtype)) : NULL;
    return items && wk_to_array(x, items, dtype, x->numel) == WK_OK ? items : NULL;
}

int_list ints_input(const import_call *call, int index)
{
    const wk_tensor *x = input_at(call, index);
    const int64_t *items = read_elements(x, WK_INT64);
    return (int_list){items, items ? x->numel : 0};
}

real_list reals_input(const import_call *call, int index)
{
    const wk_tensor *x = input_at(call, index);
    const float *items = read_elements(x, WK_FLOAT32);
    return (real_list){items, items ? x->numel : 0};
}

wk_dims dims_input(const import_call *call, int index, wk_dims fallback)
{
    wk_dims dims = dims_of_list(ints_input(call, index));
    return input_at(call, index) ? dims : fallback;
}

int_list ints_attribute_or_input(const import_call *call, const char *name, int index, int moved_at)
{
    return call->opset < moved_at ? ints_attribute(call, name) : ints_input(call, index);
}

wk_dims dims_of_list(int_list list)
{
    if (list.count > WK_MAX_DIMS)
        record_error(WK_ERROR_UNSUPPORTED,
                     "a list of %" PRId64 " passes the limit of %d dimensions", list.count,
                     WK_MAX_DIMS);
    return list.count > 0 && list.count <= WK_MAX_DIMS ? dims_from(list.items, (int)list.count)
                                                       : WK_NO_DIMS;
}

wk_tensor *unplaced(wk_tensor *x)
{
    if (x)
        x->is_unplaced = x->device == WK_CPU;
    return x;
}

wk_tensor *real_vector(real_list list)
{
    return unplaced(list.count > 0
                        ? wk_from_array(list.items, WK_FLOAT32, WK_DIMS(list.count), NULL)
                        : wk_zeros(WK_DIMS(0), NULL));
}

wk_tensor *int_vector(int_list list)
{
    wk_tensor *x = failed() ? NULL : tensor_new(WK_INT64, WK_DIMS(list.count));
    if (x && list.count > 0)
        memcpy(x->data, list.items, (size_t)list.count * sizeof *list.items);
    return unplaced(x);
}
