#include "onnx_format/encode.h"

#include <string.h>
#include <wick/copy.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/tensor/dims.h"
#include "onnx_format/reader.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ONNX files are little-endian, and tensors are written as they lie in memory"
#endif

static void *new_message(arena *memory, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_allocate(memory, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

static void *new_list(arena *memory, size_t count)
{
    return arena_allocate(memory, count, sizeof(void *));
}

bool set_entry(arena *memory, WkOnnx__Entry ***entries, size_t *count, const char *key,
               const char *value)
{
    size_t place = 0;
    while (place < *count && strcmp((*entries)[place]->key, key) != 0)
        place++;
    /* The list doubles whenever its length is a power of two. */
    if (place == *count && (*count & (*count - 1)) == 0) {
        WkOnnx__Entry **longer = new_list(memory, 2 * *count + 1);
        if (!longer)
            return false;
        *entries = *count ? memcpy(longer, *entries, *count * sizeof(void *)) : longer;
    }
    WkOnnx__Entry *entry = value ? new_message(memory, &wk_onnx__entry__descriptor) : NULL;
    if (!entry)
        return false;
    entry->key = (char *)key;
    entry->value = (char *)value;
    (*entries)[place] = entry;
    *count += place == *count;
    return true;
}

static WkOnnx__Entry **encode_entries(arena *memory, wk_metadata entries)
{
    WkOnnx__Entry **messages = entries.count > 0 ? new_list(memory, (size_t)entries.count) : NULL;
    for (int64_t i = 0; messages && i < entries.count; i++) {
        messages[i] = new_message(memory, &wk_onnx__entry__descriptor);
        if (!messages[i])
            return NULL;
        messages[i]->key = (char *)entries.items[i].key;
        messages[i]->value = (char *)entries.items[i].value;
    }
    return messages;
}

#define SET_NOTES(memory, message, notes)                            \
    ((message)->doc_string = (char *)(notes).doc,                    \
     (message)->metadata = encode_entries(memory, (notes).metadata), \
     (message)->n_metadata = (size_t)(notes).metadata.count)

static WkOnnx__Tensor *encode_tensor(arena *memory, wk_tensor *tensor, const char *name)
{
    WkOnnx__Tensor *message = new_message(memory, &wk_onnx__tensor__descriptor);
    wk_tensor *dense =
        arena_retain(memory, on_host(tensor->contiguous ? tensor : wk_contiguous(tensor)));
    if (!message || !dense)
        return NULL;
    message->name = (char *)name;
    message->dims = dense->sizes;
    message->n_dims = (size_t)dense->rank;
    message->has_data_type = message->has_raw_data = true;
    message->data_type = onnx_dtype_code(dense->dtype);
    message->raw_data =
        (ProtobufCBinaryData){(size_t)(dense->numel * element_size(dense)), dense->data};
    return message;
}

static ProtobufCBinaryData bytes_of(const char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static WkOnnx__Graph *encode_graph(arena *memory, const onnx_graph *graph, const char *name,
                                   bool initializers_are_inputs);

/* One from a file is written as it was read, but for what has been made of it since. */
static WkOnnx__Attribute *repeat_attribute(arena *memory, const onnx_attribute *attribute)
{
    const WkOnnx__Attribute *stored = attribute->message;
    WkOnnx__Attribute *message = arena_copy(memory, stored, 1, sizeof *stored);
    if (!message)
        return NULL;
    message->name = (char *)attribute->name;
    message->has_kind = true;
    message->kind = attribute->kind;
    message->text.len -= message->text.len > 0;
    message->texts = without_terminators(memory, stored->texts, stored->n_texts);
    if (attribute->kind == ONNX_ATTR_TENSOR && attribute->tensor)
        message->tensor = encode_tensor(memory, attribute->tensor, NULL);
    else if (stored->tensor) /* the writer may change it */
        message->tensor = arena_copy(memory, stored->tensor, 1, sizeof *stored->tensor);
    message->graph = attribute->kind == ONNX_ATTR_GRAPH
                         ? encode_graph(memory, attribute->graph, attribute->name, false)
                         : NULL;
    return message;
}

static WkOnnx__Attribute *encode_attribute(arena *memory, const onnx_attribute *attribute)
{
    if (attribute->message)
        return repeat_attribute(memory, attribute);
    WkOnnx__Attribute *message = new_message(memory, &wk_onnx__attribute__descriptor);
    if (!message)
        return NULL;
    message->name = (char *)attribute->name;
    message->has_kind = true;
    message->kind = attribute->kind;
    switch (attribute->kind) {
    case ONNX_ATTR_FLOAT:
        message->has_real = true;
        message->real = attribute->real;
        break;
    case ONNX_ATTR_INT:
        message->has_integer = true;
        message->integer = attribute->integer;
        break;
    case ONNX_ATTR_STRING:
        message->has_text = true;
        message->text = bytes_of(attribute->string);
        break;
    case ONNX_ATTR_TENSOR:
        message->tensor = encode_tensor(memory, attribute->tensor, NULL);
        break;
    case ONNX_ATTR_GRAPH:
        message->graph = encode_graph(memory, attribute->graph, attribute->name, false);
        break;
    case ONNX_ATTR_FLOATS:
        message->reals = (float *)attribute->reals;
        message->n_reals = (size_t)attribute->count;
        break;
    case ONNX_ATTR_INTS:
        message->integers = (int64_t *)attribute->integers;
        message->n_integers = (size_t)attribute->count;
        break;
    case ONNX_ATTR_STRINGS:
        message->texts = arena_allocate(memory, (size_t)attribute->count, sizeof *message->texts);
        for (int i = 0; message->texts && i < attribute->count; i++)
            message->texts[message->n_texts++] = bytes_of(attribute->strings[i]);
        break;
    }
    return message;
}

static char **encode_names(arena *memory, onnx_value *const *values, int count)
{
    char **names = new_list(memory, (size_t)count);
    for (int i = 0; names && i < count; i++)
        names[i] = (char *)(values[i] ? values[i]->name : "");
    return names;
}

static WkOnnx__Node *encode_node(arena *memory, const onnx_node *node)
{
    WkOnnx__Node *message = new_message(memory, &wk_onnx__node__descriptor);
    if (!message)
        return NULL;
    message->name = (char *)node->name;
    message->op_type = (char *)node->type;
    message->domain = (char *)node->domain;
    SET_NOTES(memory, message, node->notes);
    message->inputs = encode_names(memory, node->inputs, node->input_count);
    message->n_inputs = (size_t)node->input_count;
    message->outputs = encode_names(memory, node->outputs, node->output_count);
    message->n_outputs = (size_t)node->output_count;
    message->attributes = new_list(memory, (size_t)node->attribute_count);
    for (int i = 0; message->attributes && i < node->attribute_count; i++)
        message->attributes[message->n_attributes++] =
            encode_attribute(memory, &node->attributes[i]);
    return message;
}

static WkOnnx__Shape *encode_shape(arena *memory, const onnx_value *value)
{
    WkOnnx__Shape *shape = new_message(memory, &wk_onnx__shape__descriptor);
    if (!shape)
        return NULL;
    shape->dims = new_list(memory, (size_t)value->rank);
    for (int d = 0; shape->dims && d < value->rank; d++) {
        WkOnnx__Dimension *dim = new_message(memory, &wk_onnx__dimension__descriptor);
        if (!dim)
            return NULL;
        dim->has_size = !(value->dynamic_dims >> d & 1);
        dim->size = value->sizes[d];
        dim->name = dim->has_size ? NULL : (char *)value->axis_names[d];
        shape->dims[shape->n_dims++] = dim;
    }
    return shape;
}

WkOnnx__Type *encode_type(arena *memory, const onnx_value *value)
{
    WkOnnx__Type *type = new_message(memory, &wk_onnx__type__descriptor);
    WkOnnx__TensorType *tensor = new_message(memory, &wk_onnx__tensor_type__descriptor);
    if (!type || !tensor)
        return NULL;
    type->tensor_type = tensor;
    tensor->has_elem_type = true;
    tensor->elem_type = onnx_dtype_code(value->dtype);
    tensor->shape = value->rank == ONNX_UNKNOWN_RANK ? NULL : encode_shape(memory, value);
    return type;
}

static WkOnnx__ValueInfo *encode_value_info(arena *memory, const onnx_value *value)
{
    WkOnnx__ValueInfo *info = new_message(memory, &wk_onnx__value_info__descriptor);
    if (!info)
        return NULL;
    info->name = (char *)value->name;
    info->type = (WkOnnx__Type *)value->declared;
    if (!value->declared && value->rank != ONNX_UNKNOWN_RANK)
        info->type = encode_type(memory, value);
    SET_NOTES(memory, info, value->notes);
    return info;
}

static void encode_nodes(arena *memory, const onnx_graph *graph, WkOnnx__Graph *message)
{
    size_t value_count = (size_t)graph->initializer_count;
    for (int n = 0; n < graph->node_count; n++)
        value_count += (size_t)graph->nodes[n]->output_count;
    message->nodes = new_list(memory, (size_t)graph->node_count);
    message->value_infos = new_list(memory, value_count);
    for (int n = 0; n < graph->node_count && !failed(); n++) {
        const onnx_node *node = graph->nodes[n];
        message->nodes[message->n_nodes++] = encode_node(memory, node);
        for (int i = 0; i < node->output_count; i++) {
            const onnx_value *value = node->outputs[i];
            if (value && (value->declared || value->rank != ONNX_UNKNOWN_RANK) && !value->is_output)
                message->value_infos[message->n_value_infos++] = encode_value_info(memory, value);
        }
    }
}

/* One that has no `constant` is opaque, and its `stored` holds the elements. */
static void add_initializer(arena *memory, WkOnnx__Graph *graph, const onnx_value *value)
{
    const WkOnnx__SparseTensor *stored_sparse = NULL;
    WkOnnx__Tensor *tensor;
    if (value->constant) {
        tensor = encode_tensor(memory, value->constant, NULL);
    } else {
        const WkOnnx__Attribute *opaque = value->stored->message;
        stored_sparse = opaque->tensor ? NULL : opaque->sparse_tensor;
        tensor = arena_copy(memory, stored_sparse ? stored_sparse->values : opaque->tensor, 1,
                            sizeof *tensor);
    }
    WkOnnx__SparseTensor *sparse =
        stored_sparse ? arena_copy(memory, stored_sparse, 1, sizeof *sparse) : NULL;
    if (!tensor)
        return;
    tensor->name = (char *)value->name;
    SET_NOTES(memory, tensor, value->tensor_notes);
    if (sparse) {
        sparse->values = tensor;
        graph->sparse_initializers[graph->n_sparse_initializers++] = sparse;
    } else {
        graph->initializers[graph->n_initializers++] = tensor;
    }
}

static WkOnnx__Graph *encode_graph(arena *memory, const onnx_graph *graph, const char *name,
                                   bool initializers_are_inputs)
{
    WkOnnx__Graph *message = new_message(memory, &wk_onnx__graph__descriptor);
    if (!message)
        return NULL;
    message->name = (char *)(graph->name && *graph->name ? graph->name : name);
    SET_NOTES(memory, message, graph->notes);
    message->inputs =
        new_list(memory, (size_t)graph->input_count + (size_t)graph->initializer_count);
    message->outputs = new_list(memory, (size_t)graph->output_count);
    message->initializers = new_list(memory, (size_t)graph->initializer_count);
    message->sparse_initializers = new_list(memory, (size_t)graph->initializer_count);
    encode_nodes(memory, graph, message);
    for (int i = 0; i < graph->input_count && !failed(); i++)
        message->inputs[message->n_inputs++] = encode_value_info(memory, graph->inputs[i]);
    for (int i = 0; i < graph->output_count && !failed(); i++)
        message->outputs[message->n_outputs++] = encode_value_info(memory, graph->outputs[i]);
    for (int i = 0; i < graph->initializer_count && !failed(); i++) {
        const onnx_value *value = graph->initializers[i];
        add_initializer(memory, message, value);
        if (value->is_updated || initializers_are_inputs)
            message->inputs[message->n_inputs++] = encode_value_info(memory, value);
        else if (value->declared && value->notes.metadata.count > 0 && !value->is_output)
            message->value_infos[message->n_value_infos++] = encode_value_info(memory, value);
    }
    return message;
}

/* Runtimes refuse an IR version that they do not know, so the lowest possible one is written. */
static int64_t lowest_ir_version(int opset)
{
    static const int first_opsets[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
    int64_t version = 3;
    for (int i = 0; i < COUNT_OF(first_opsets); i++)
        version += opset >= first_opsets[i];
    return version;
}

/* What a graph from a file may need beyond that: initializers that are no inputs, or new types. */
static int64_t ir_version_for(const onnx_graph *graph, bool is_main)
{
    static const int8_t by_element_type[] = {[17] = 9, 9, 9, 9, 10, 10, 11, 12, 13, 13};
    int64_t version = 0;
    for (int i = 0; i < graph->initializer_count; i++) {
        const onnx_value *value = graph->initializers[i];
        const WkOnnx__Tensor *opaque = value->constant ? NULL : value->stored->message->tensor;
        if (!is_main || !value->constant || (value->is_updated && value->declared))
            version = max_int64(version, value->constant || opaque ? 4 : 6);
        if (opaque && opaque->data_type > 0 && opaque->data_type < COUNT_OF(by_element_type))
            version = max_int64(version, by_element_type[opaque->data_type]);
    }
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *node = graph->nodes[n];
        for (int i = 0; i < node->attribute_count; i++) {
            if (node->attributes[i].kind == ONNX_ATTR_GRAPH)
                version = max_int64(version, ir_version_for(node->attributes[i].graph, false));
        }
    }
    return version;
}

static void add_opset(arena *memory, WkOnnx__Model *model, const char *domain, int version)
{
    for (size_t i = 0; i < model->n_opsets; i++) {
        if (strcmp(model->opsets[i]->domain, domain) != 0)
            continue;
        if (model->opsets[i]->version != version)
            record_error(
                WK_ERROR_ARGUMENT,
                "nodes use versions %d and %d of the domain \"%s\", but a file has only one",
                (int)model->opsets[i]->version, version, domain);
        return;
    }
    WkOnnx__Opset *opset = new_message(memory, &wk_onnx__opset__descriptor);
    WkOnnx__Opset **longer = new_list(memory, model->n_opsets + 1);
    if (!opset || !longer)
        return;
    opset->domain = (char *)domain;
    opset->has_version = true;
    opset->version = version;
    model->opsets =
        model->n_opsets ? memcpy(longer, model->opsets, model->n_opsets * sizeof(void *)) : longer;
    model->opsets[model->n_opsets++] = opset;
}

static void add_domains(arena *memory, WkOnnx__Model *model, const onnx_graph *graph)
{
    for (int n = 0; n < graph->node_count; n++) {
        const onnx_node *node = graph->nodes[n];
        if (node->domain)
            add_opset(memory, model, node->domain, node->domain_version);
        for (int i = 0; i < node->attribute_count; i++) {
            if (node->attributes[i].kind == ONNX_ATTR_GRAPH)
                add_domains(memory, model, node->attributes[i].graph);
        }
    }
}

WkOnnx__Model *encode_model(arena *memory, const onnx_graph *graph, int opset)
{
    WkOnnx__Model *model = new_message(memory, &wk_onnx__model__descriptor);
    if (!model)
        return NULL;
    model->has_ir_version = true;
    model->ir_version = max_int64(lowest_ir_version(opset), ir_version_for(graph, true));
    model->producer_name = "wick";
    model->producer_version = WK_VERSION;
    model->graph = encode_graph(memory, graph, "main", model->ir_version < 4);
    add_opset(memory, model, "", opset);
    add_domains(memory, model, graph);
    return failed() ? NULL : model;
}

void keep_description(WkOnnx__Model *model, const WkOnnx__Model *origin)
{
    model->doc_string = origin->doc_string;
    model->domain = origin->domain;
    model->has_model_version = origin->has_model_version;
    model->model_version = origin->model_version;
    model->graph->doc_string = origin->graph->doc_string;
    if (*text_or_empty(origin->graph->name))
        model->graph->name = origin->graph->name;
}
