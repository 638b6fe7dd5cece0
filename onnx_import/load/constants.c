/* Reading the tensors that a graph uses: initializers, Constant nodes and attributes. */
#include "onnx_format/opaque.h"
#include "onnx_import/load/loader.h"

static wk_tensor *from_list(loader *self, const void *items, wk_dtype dtype, size_t count)
{
    if (!charge_bytes(&self->reader, (int64_t)count, dtypes[dtype].size))
        return NULL;
    return count > 0 ? wk_from_array(items, dtype, WK_DIMS((int64_t)count), NULL)
                     : tensor_new(dtype, WK_DIMS(0));
}

int64_t stored_element_type(const import_value *constant)
{
    enum {
        ONNX_STRING = 8
    };
    const onnx_attribute *source = constant->source;
    const WkOnnx__SparseTensor *sparse = source->message->sparse_tensor;
    const WkOnnx__Tensor *tensor = sparse ? sparse->values : source->message->tensor;
    if (tensor)
        return tensor->data_type;
    if (source->kind == ONNX_ATTR_STRING || source->kind == ONNX_ATTR_STRINGS)
        return ONNX_STRING;
    return onnx_dtype_code(
        source->kind == ONNX_ATTR_INT || source->kind == ONNX_ATTR_INTS ? WK_INT64 : WK_FLOAT32);
}

static wk_tensor *read_source(loader *self, const onnx_attribute *source, const char *name)
{
    const WkOnnx__Attribute *stored = source->message;
    if (source->kind == ONNX_ATTR_FLOAT)
        return wk_from_array(&stored->real, WK_FLOAT32, WK_NO_DIMS, NULL);
    if (source->kind == ONNX_ATTR_INT)
        return wk_from_array(&stored->integer, WK_INT64, WK_NO_DIMS, NULL);
    if (source->kind == ONNX_ATTR_FLOATS)
        return from_list(self, stored->reals, WK_FLOAT32, stored->n_reals);
    if (source->kind == ONNX_ATTR_INTS)
        return from_list(self, stored->integers, WK_INT64, stored->n_integers);
    if (source->kind == ONNX_ATTR_TENSOR && stored->tensor)
        return read_tensor(&self->reader, stored->tensor, name);
    if (source->kind == ONNX_ATTR_SPARSE_TENSOR && stored->sparse_tensor)
        return read_sparse_tensor(&self->reader, stored->sparse_tensor, name);
    return fail_null(WK_ERROR_FORMAT, "the attribute \"%s\" of \"%s\" holds no tensor",
                     source->name, name);
}

static void load_attribute(loader *self, const import_node *node, onnx_attribute *attribute)
{
    const WkOnnx__Attribute *stored = attribute->message;
    bool has_tensors =
        stored->tensor || stored->sparse_tensor || stored->n_tensors || stored->n_sparse_tensors;
    if (node->row && attribute->kind == ONNX_ATTR_TENSOR &&
        (!stored->tensor || dtype_of_onnx_code(stored->tensor->data_type) != WK_INFER_DTYPE))
        attribute->tensor =
            arena_retain(self->memory, unplaced(read_source(self, attribute, node->name)));
    else if (has_tensors && self->makes_module)
        attribute->message = read_opaque(&self->reader, self->memory, stored, node->name);
}

/* A constant of an unsupported type stays NULL, so that the model can still be described. */
bool load_constants(loader *self)
{
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        import_value *value = self->constants.items[i];
        if (dtype_to_read(stored_element_type(value)) != WK_INFER_DTYPE)
            value->constant = read_source(self, value->source, value->name);
        if (!value->constant && self->makes_module && !failed())
            value->opaque =
                read_opaque(&self->reader, self->memory, value->source->message, value->name);
    }
    for (size_t i = 0; i < self->nodes.count; i++) {
        const import_node *node = self->nodes.items[i];
        for (int j = 0; j < node->attribute_count && !failed(); j++)
            load_attribute(self, node, &node->attributes[j]);
    }
    return !failed();
}

import_value *new_constant_like(loader *self, const import_value *model, const char *name,
                                wk_tensor *tensor)
{
    import_value *value = tensor ? new_value(self, model->graph, name) : NULL;
    if (!value)
        return NULL;
    value->source = model->source;
    value->is_initializer = model->is_initializer;
    value->constant = tensor;
    return value;
}

/* Floating constants are members so that wk_module_to converts them. */
bool is_member(const import_value *value)
{
    return value->constant && (value->is_initializer || is_floating(value->constant->dtype));
}
