#include "tests/fuzz/onnx_mutate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "onnx_format/reader.h"
#include "onnx_import/run/operator.h"

#define TABLE(domain, name) extern const onnx_operator name[];
#include "onnx_import/operators/tables.def"
#undef TABLE

typedef struct operator_table {
    int domain;
    const onnx_operator *rows;
} operator_table;

static const operator_table tables[] = {
#define TABLE(domain, name) {domain, name},
#include "onnx_import/operators/tables.def"
#undef TABLE
};

enum {
    MOST_PARTS = 4096,
    MOST_ELEMENTS = 128,
    FLOAT32_CODE = 1,
    INT64_CODE = 7,
    HIGHEST_DTYPE_CODE = 16
};

/* A model, and a list of the messages in it. */
typedef struct model_parts {
    WkOnnx__Model *model;
    int count;
    ProtobufCMessage *items[MOST_PARTS];
} model_parts;

#define ANY(parts, type) any_part(parts, &wk_onnx__##type##__descriptor)

/* Everything here lies in one block, which each mutation starts afresh. */
static size_t used;

static void *allocate(void *context, size_t size)
{
    static _Alignas(16) char block[16 << 20];
    (void)context;
    size = (size / 16 + 1) * 16;
    REQUIRE(size <= sizeof block - used);
    used += size;
    return memset(block + used - size, 0, size);
}

static void leave(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static void *field_of(ProtobufCMessage *message, unsigned offset)
{
    return (char *)message + offset;
}

static void gather(model_parts *parts, ProtobufCMessage *message)
{
    if (!message || parts->count == MOST_PARTS)
        return;
    parts->items[parts->count++] = message;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        ProtobufCMessage **items = field_of(message, field->offset);
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            items = *(ProtobufCMessage ***)items;
            count = *(size_t *)field_of(message, field->quantifier_offset);
        }
        for (size_t k = 0; k < count; k++)
            gather(parts, items[k]);
    }
}

static model_parts *unpack(const uint8_t *bytes, size_t size)
{
    model_parts *parts = allocate(NULL, sizeof *parts);
    parts->model =
        wk_onnx__model__unpack(&(ProtobufCAllocator){allocate, leave, NULL}, size, bytes);
    gather(parts, (ProtobufCMessage *)parts->model);
    return parts->model && parts->model->graph ? parts : NULL;
}

static size_t pack(const model_parts *parts, uint8_t *bytes, size_t room)
{
    return wk_onnx__model__get_packed_size(parts->model) <= room
               ? wk_onnx__model__pack(parts->model, bytes)
               : 0;
}

static void *new_part(const ProtobufCMessageDescriptor *kind)
{
    ProtobufCMessage *message = allocate(NULL, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

/* If the model has none of that kind, a new one that is no part of it. */
static void *any_part(const model_parts *parts, const ProtobufCMessageDescriptor *kind)
{
    void *chosen = NULL;
    size_t seen = 0;
    for (int i = 0; i < parts->count; i++) {
        if (parts->items[i]->descriptor == kind && choose(++seen) == 0)
            chosen = parts->items[i];
    }
    return chosen ? chosen : new_part(kind);
}

/* Adds a zeroed item to the list whose pointer is at `list`, and returns it. */
static void *append(void *list, size_t *count, size_t item_size)
{
    char *items = allocate(NULL, (*count + 1) * item_size);
    if (*count > 0)
        memcpy(items, *(void **)list, *count * item_size);
    *(void **)list = items;
    return items + (*count)++ * item_size;
}

#define PUSH(message, list, item) \
    (*(void **)append(&(message)->list, &(message)->n_##list, sizeof(void *)) = (item))

static float odd_real(void)
{
    static const float reals[] = {NAN, INFINITY, -INFINITY, 0.5F, -0.5F, 1e-30F, 0.01F, 3e38F};
    return choose(2) ? ONE_OF(reals) : (float)odd_integer();
}

static char *any_value_name(const model_parts *parts)
{
    const WkOnnx__Node *node = ANY(parts, node);
    char *name = node->n_inputs > 0 && choose(8) ? node->inputs[choose(node->n_inputs)] : NULL;
    if (node->n_outputs > 0 && choose(3) == 0)
        name = node->outputs[choose(node->n_outputs)];
    return name ? name : "";
}

/* Any field ------------------------------------------------------------------------------------ */

static size_t item_size_of(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    return type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8;
}

static void change_bytes(ProtobufCBinaryData *bytes)
{
    uint8_t *copy = allocate(NULL, bytes->len + 32);
    if (bytes->len > 0)
        memcpy(copy, bytes->data, bytes->len);
    *bytes = (ProtobufCBinaryData){LLVMFuzzerMutate(copy, bytes->len, bytes->len + 32), copy};
}

/* It never links one message twice, since that could make a cycle. */
static void change_item(const model_parts *parts, const ProtobufCFieldDescriptor *field, void *item)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        *(void **)item = new_part(field->descriptor);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        *(char **)item = any_value_name(parts);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        change_bytes(item);
    else if (field->type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)item = odd_real();
    else
        memcpy(item, &(int64_t){odd_integer()}, item_size_of(field->type));
}

static void change_field(const model_parts *parts, ProtobufCMessage *message,
                         const ProtobufCFieldDescriptor *field)
{
    void *place = field_of(message, field->offset);
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        if (field->quantifier_offset)
            *(protobuf_c_boolean *)field_of(message, field->quantifier_offset) = true;
        change_item(parts, field, place);
        return;
    }
    size_t *count = field_of(message, field->quantifier_offset), size = item_size_of(field->type);
    if (*count == 0 || choose(5) == 0) {
        change_item(parts, field, append(place, count, size));
        return;
    }
    size_t index = choose(*count);
    char *item = *(char **)place + index * size;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE || choose(5) == 0)
        memmove(item, item + size, (--*count - index) * size);
    else
        change_item(parts, field, item);
}

static void change_named_field(const model_parts *parts, void *part, const char *name)
{
    ProtobufCMessage *message = part;
    change_field(parts, message,
                 protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name));
}

static void change_anything(model_parts *parts)
{
    ProtobufCMessage *message = parts->items[choose((size_t)parts->count)];
    const ProtobufCMessageDescriptor *kind = message->descriptor;
    if (kind->n_fields > 0)
        change_field(parts, message, &kind->fields[choose(kind->n_fields)]);
}

/* Tensors -------------------------------------------------------------------------------------- */

static int any_dtype_code(void)
{
    static const int usual[] = {FLOAT32_CODE, INT64_CODE};
    return choose(2) ? ONE_OF(usual) : 1 + (int)choose(HIGHEST_DTYPE_CODE);
}

static void store_odd_number(wk_dtype dtype, void *element)
{
    if (wk_dtype_is_floating_point(dtype))
        store_real(dtype, element, odd_real());
    else
        store_integer(dtype, element, odd_integer());
}

static void add_size(WkOnnx__Tensor *tensor, size_t size)
{
    *(int64_t *)append(&tensor->dims, &tensor->n_dims, sizeof(int64_t)) = (int64_t)size;
}

/* Gives a tensor as many elements as its shape and dtype need, if that is few. */
static void refill(WkOnnx__Tensor *tensor)
{
    wk_dtype dtype = dtype_of_onnx_code(tensor->data_type);
    double count = 1;
    for (size_t d = 0; d < tensor->n_dims; d++)
        count *= (double)tensor->dims[d];
    if (!(count >= 0 && count <= MOST_ELEMENTS) || dtype == WK_INFER_DTYPE)
        return;
    size_t width = wk_dtype_size(dtype), size = (size_t)count * width;
    uint8_t *bytes = allocate(NULL, size);
    for (size_t at = 0; at < size; at += width)
        store_integer(dtype, bytes + at, (int64_t)choose(4));
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){size, bytes};
}

static void change_elements(WkOnnx__Tensor *tensor)
{
    wk_dtype dtype = dtype_of_onnx_code(tensor->data_type);
    size_t width = wk_dtype_size(dtype), count = width ? tensor->raw_data.len / width : 0;
    for (size_t left = count > 0 ? 1 + choose(2) : 0; left > 0; left--)
        store_odd_number(dtype, tensor->raw_data.data + choose(count) * width);
}

static void change_constant(model_parts *parts)
{
    WkOnnx__Tensor *tensor = ANY(parts, tensor);
    if (choose(2)) {
        change_elements(tensor);
        return;
    }
    if (choose(3) == 0)
        tensor->data_type = any_dtype_code();
    else
        change_named_field(parts, tensor, "dims");
    refill(tensor);
}

static void add_entry(WkOnnx__Tensor *tensor, const char *key, const char *value)
{
    WkOnnx__Entry *entry = new_part(&wk_onnx__entry__descriptor);
    entry->key = (char *)key;
    entry->value = (char *)value;
    PUSH(tensor, external_data, entry);
}

/* The model's own file serves as its external data. */
static void make_external(WkOnnx__Tensor *tensor)
{
    static const char *const places[] = {"input", "input", "./input", ".", "absent", "a/../input"};
    static const char *const numbers[] = {"0", "4", "8", "-1", "999999999999999999", ""};
    tensor->has_data_location = tensor->data_location = true;
    add_entry(tensor, "location", ONE_OF(places));
    add_entry(tensor, choose(2) ? "offset" : "length", ONE_OF(numbers));
}

/* Turns the last initializer into a sparse one, of one value. */
static void make_sparse(WkOnnx__Graph *graph)
{
    WkOnnx__SparseTensor *sparse = new_part(&wk_onnx__sparse_tensor__descriptor);
    WkOnnx__Tensor *values = sparse->values = graph->initializers[--graph->n_initializers];
    WkOnnx__Tensor *indices = sparse->indices = new_part(&wk_onnx__tensor__descriptor);
    sparse->dims = values->dims;
    sparse->n_dims = values->n_dims;
    values->n_dims = 0;
    add_size(values, 1);
    add_size(indices, 1);
    if (choose(2))
        add_size(indices, sparse->n_dims);
    indices->has_data_type = true;
    indices->data_type = INT64_CODE;
    refill(values);
    refill(indices);
    PUSH(graph, sparse_initializers, sparse);
}

static void change_storage(model_parts *parts)
{
    if (parts->model->graph->n_initializers > 0 && choose(2))
        make_sparse(parts->model->graph);
    else
        make_external(ANY(parts, tensor));
}

/* Feeds a node from a new constant, in place of an input or after the last. */
static void add_constant(model_parts *parts)
{
    WkOnnx__Node *node = ANY(parts, node);
    WkOnnx__Tensor *tensor = new_part(&wk_onnx__tensor__descriptor);
    tensor->name = allocate(NULL, 3);
    tensor->name[0] = (char)('a' + choose(26));
    tensor->name[1] = (char)('a' + choose(26));
    tensor->has_data_type = true;
    tensor->data_type = any_dtype_code();
    for (size_t rank = choose(2) ? choose(2) : choose(6); rank > 0; rank--)
        add_size(tensor, choose(5));
    refill(tensor);
    change_elements(tensor);
    PUSH(parts->model->graph, initializers, tensor);
    size_t index = choose(node->n_inputs + 1);
    if (index == node->n_inputs)
        PUSH(node, inputs, NULL);
    node->inputs[index] = tensor->name;
}

static void change_input(model_parts *parts)
{
    const WkOnnx__Graph *graph = parts->model->graph;
    const WkOnnx__Type *type =
        graph->n_inputs ? graph->inputs[choose(graph->n_inputs)]->type : NULL;
    WkOnnx__Shape *shape = type && type->tensor_type ? type->tensor_type->shape : NULL;
    if (!shape)
        return;
    if (shape->n_dims == 0 || choose(4) == 0)
        change_named_field(parts, shape, "dims");
    else if (choose(8))
        change_named_field(parts, shape->dims[choose(shape->n_dims)], "size");
    else
        type->tensor_type->elem_type = any_dtype_code();
}

/* Changes a size or a dtype wherever it is declared, so that inputs still suit each other. */
static void change_all_inputs(model_parts *parts)
{
    const WkOnnx__Dimension *dimension = ANY(parts, dimension);
    const WkOnnx__TensorType *type = ANY(parts, tensor_type);
    int64_t old_size = dimension->size, size = choose(4) ? old_size : odd_integer();
    int old_code = type->elem_type, code = choose(2) ? old_code : any_dtype_code();
    if (code == old_code && size == old_size)
        size = (int64_t)choose(2);
    for (int i = 0; i < parts->count; i++) {
        void *part = parts->items[i];
        const ProtobufCMessageDescriptor *kind = parts->items[i]->descriptor;
        if (kind == dimension->base.descriptor && ((WkOnnx__Dimension *)part)->size == old_size)
            ((WkOnnx__Dimension *)part)->size = size;
        if (kind == type->base.descriptor && ((WkOnnx__TensorType *)part)->elem_type == old_code)
            ((WkOnnx__TensorType *)part)->elem_type = code;
    }
}

/* Nodes ---------------------------------------------------------------------------------------- */

static void change_attribute(model_parts *parts)
{
    static const char *const fields[] = {
        [ONNX_ATTR_FLOAT] = "real",   [ONNX_ATTR_INT] = "integer",   [ONNX_ATTR_STRING] = "text",
        [ONNX_ATTR_FLOATS] = "reals", [ONNX_ATTR_INTS] = "integers", [ONNX_ATTR_STRINGS] = "texts"};
    WkOnnx__Attribute *attribute = ANY(parts, attribute);
    if ((unsigned)attribute->kind < COUNT_OF(fields) && fields[attribute->kind])
        change_named_field(parts, attribute, fields[attribute->kind]);
    else
        change_constant(parts);
}

static WkOnnx__Opset *opset_of(WkOnnx__Model *model, char *domain)
{
    for (size_t i = 0; i < model->n_opsets; i++) {
        const char *own = model->opsets[i]->domain;
        if (strcmp(own ? own : "", domain) == 0)
            return model->opsets[i];
    }
    WkOnnx__Opset *added = new_part(&wk_onnx__opset__descriptor);
    added->domain = domain;
    added->has_version = true;
    PUSH(model, opsets, added);
    return added;
}

static void change_operator(model_parts *parts)
{
    WkOnnx__Node *node = ANY(parts, node);
    static char *const domains[] = {
        [DOMAIN_ONNX] = "", [DOMAIN_ML] = "ai.onnx.ml", [DOMAIN_MICROSOFT] = "com.microsoft"};
    operator_table chosen = ONE_OF(tables);
    const onnx_operator *table = chosen.rows;
    size_t count = 0;
    while (table[count].type)
        count++;
    const onnx_operator *row = &table[choose(count)];
    node->op_type = (char *)row->type;
    while ((int)node->n_inputs < row->required_inputs)
        PUSH(node, inputs, any_value_name(parts));
    node->domain = domains[chosen.domain];
    WkOnnx__Opset *opset = opset_of(parts->model, node->domain);
    if (opset->version < row->since_opset)
        opset->version = row->since_opset;
}

static void change_wiring(model_parts *parts)
{
    change_named_field(parts, ANY(parts, node), choose(4) ? "inputs" : "attributes");
}

static void change_opset(model_parts *parts)
{
    ((WkOnnx__Opset *)ANY(parts, opset))->version = 1 + (int64_t)choose(WK_HIGHEST_OPSET);
}

size_t mutate_model(uint8_t *bytes, size_t size, size_t room)
{
    static void (*const changes[])(model_parts * parts) = {
        change_anything,  change_constant,  change_constant,   add_constant,    add_constant,
        change_input,     change_input,     change_all_inputs, change_operator, change_wiring,
        change_attribute, change_attribute, change_attribute,  change_opset};
    used = 0;
    model_parts *parts = choose(12) ? unpack(bytes, size) : NULL;
    if (!parts)
        return LLVMFuzzerMutate(bytes, size, room);
    (choose(50) ? ONE_OF(changes) : change_storage)(parts);
    return pack(parts, bytes, room);
}

/* Gives a node an attribute of the other model's, or puts a node of that model after it. */
size_t cross_models(const uint8_t *first, size_t first_size, const uint8_t *second,
                    size_t second_size, uint8_t *result, size_t room)
{
    used = 0;
    model_parts *parts = choose(3) ? NULL : unpack(first, first_size);
    model_parts *other = parts ? unpack(second, second_size) : NULL;
    if (!other)
        return 0;
    WkOnnx__Node *node = ANY(parts, node), *guest = ANY(other, node);
    if (choose(2) || node->n_outputs == 0 || guest->n_inputs == 0 || guest->n_outputs == 0) {
        PUSH(node, attributes, ANY(other, attribute));
        return pack(parts, result, room);
    }
    guest->outputs[0] = node->outputs[0];
    guest->inputs[0] = node->outputs[0] = guest->op_type ? guest->op_type : "";
    PUSH(parts->model->graph, nodes, guest);
    for (size_t i = 0; guest->n_inputs > 1 && i < other->model->graph->n_initializers; i++)
        PUSH(parts->model->graph, initializers, other->model->graph->initializers[i]);
    return pack(parts, result, room);
}
