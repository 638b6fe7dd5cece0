#include "onnx_import/write/adaptation.h"

#include <string.h>

onnx_value *input_of(const adaptation *self, int index)
{
    return index < self->node->input_count ? self->node->inputs[index] : NULL;
}

const onnx_attribute *attribute_in(const adaptation *self, const char *name, int kind)
{
    const onnx_attribute *found =
        onnx_find_attribute(self->node->attributes, self->node->attribute_count, name);
    return found && found->kind == kind ? found : NULL;
}

int64_t int_in(const adaptation *self, const char *name, int64_t fallback)
{
    const onnx_attribute *found = attribute_in(self, name, ONNX_ATTR_INT);
    return found ? found->integer : fallback;
}

bool string_is(const adaptation *self, const char *name, const char *fallback, const char *words)
{
    const onnx_attribute *found = attribute_in(self, name, ONNX_ATTR_STRING);
    return is_word_in(found ? found->string : fallback, words);
}

void set_input(adaptation *self, int index, onnx_value *value)
{
    onnx_node *node = self->node;
    node->inputs[index] = value;
    node->input_count = (int)max_int64(node->input_count, index + 1);
    while (node->input_count > 0 && !node->inputs[node->input_count - 1])
        node->input_count--;
}

void drop_attribute(adaptation *self, const char *name)
{
    onnx_node *node = self->node;
    int count = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) != 0)
            node->attributes[count++] = node->attributes[i];
    }
    node->attribute_count = count;
}

void set_attribute(adaptation *self, onnx_attribute attribute)
{
    drop_attribute(self, attribute.name);
    self->node->attributes[self->node->attribute_count++] = attribute;
}

void set_int(adaptation *self, const char *name, int64_t value)
{
    set_attribute(self, (onnx_attribute){name, ONNX_ATTR_INT, .integer = value});
}

void set_string(adaptation *self, const char *name, const char *value)
{
    set_attribute(self, (onnx_attribute){name, ONNX_ATTR_STRING, .string = value});
}

onnx_value *constant_value(adaptation *self, wk_tensor *x)
{
    arena *memory = self->copier->memory;
    onnx_value value = {.constant = arena_retain(memory, x), .rank = ONNX_UNKNOWN_RANK};
    return failed() ? NULL : arena_copy(memory, &value, 1, sizeof value);
}

onnx_value *ints_value(adaptation *self, const int64_t *items, int64_t count)
{
    return constant_value(self, int_vector((int_list){items, count}));
}

onnx_value *divert_output(adaptation *self, int index)
{
    onnx_value *old = index < self->node->output_count ? self->node->outputs[index] : NULL;
    if (old)
        self->node->outputs[index] = constant_value(self, NULL);
    return old;
}

/* In the graph's memory, so that they can become an attribute. */
static void *constant_elements(const adaptation *self, int index, wk_dtype dtype, int64_t *count)
{
    const wk_tensor *x = known_constant(input_of(self, index));
    bool suits =
        x && !failed() && x->numel <= INT32_MAX && is_floating(x->dtype) == is_floating(dtype);
    void *items =
        suits ? arena_allocate(self->copier->memory, (size_t)x->numel, wk_dtype_size(dtype)) : NULL;
    *count = items && wk_to_array(x, items, dtype, x->numel) == WK_OK ? x->numel : -1;
    return items;
}

int_list constant_ints(const adaptation *self, int index)
{
    int_list list;
    list.items = constant_elements(self, index, WK_INT64, &list.count);
    return list;
}

real_list constant_reals(const adaptation *self, int index)
{
    real_list list;
    list.items = constant_elements(self, index, WK_FLOAT32, &list.count);
    return list;
}

static wk_tensor *tensor_of(const onnx_attribute *attribute, wk_dtype dtype)
{
    if (attribute->kind == ONNX_ATTR_FLOAT)
        return typed_scalar(attribute->real, dtype);
    if (attribute->kind == ONNX_ATTR_INT)
        return int_vector((int_list){&attribute->integer, 1});
    if (attribute->kind == ONNX_ATTR_INTS)
        return int_vector((int_list){attribute->integers, attribute->count});
    return attribute->count > 0
               ? wk_from_array(attribute->reals, WK_FLOAT32, WK_DIMS(attribute->count), NULL)
               : tensor_new(WK_FLOAT32, WK_DIMS(0));
}

static void attribute_to_input(adaptation *self, const char *name, int kind, int index, int type)
{
    const onnx_attribute *attribute = attribute_in(self, name, kind);
    wk_dtype dtype = dtype_of_onnx_code(type);
    if (!attribute)
        return;
    if (kind == ONNX_ATTR_FLOAT && dtype == WK_INFER_DTYPE) {
        self->is_refused = true;
        return;
    }
    set_input(self, index, constant_value(self, tensor_of(attribute, dtype)));
    drop_attribute(self, name);
}

static void input_to_attribute(adaptation *self, const char *name, int kind, int index)
{
    int_list ints = constant_ints(self, index);
    real_list reals = constant_reals(self, index);
    if (kind == ONNX_ATTR_INT && ints.count == 1)
        set_int(self, name, ints.items[0]);
    else if (kind == ONNX_ATTR_INTS && ints.count > 0)
        set_attribute(self, (onnx_attribute){name, kind, (int)ints.count, .integers = ints.items});
    else if (kind == ONNX_ATTR_FLOATS && reals.count > 0)
        set_attribute(self, (onnx_attribute){name, kind, (int)reals.count, .reals = reals.items});
    else if (kind == ONNX_ATTR_FLOAT && reals.count == 1 &&
             wk_item(known_constant(input_of(self, index))) == reals.items[0])
        set_attribute(self, (onnx_attribute){name, kind, .real = reals.items[0]});
    else
        self->is_refused = true;
    set_input(self, index, NULL);
}

void move_operand(adaptation *self, const char *name, int kind, int index, int opset, int type)
{
    if (rises_to(self, opset))
        attribute_to_input(self, name, kind, index, type);
    else if (falls_below(self, opset) && input_of(self, index))
        input_to_attribute(self, name, kind, index);
}

int rank_of(const adaptation *self, int index)
{
    return facts_of(input_of(self, index)).rank;
}

int type_of(const adaptation *self, int index)
{
    return facts_of(input_of(self, index)).type;
}

bool type_is(const adaptation *self, const char *words)
{
    return is_word_in(self->node->type, words);
}

bool has_output(const adaptation *self, int index)
{
    return index < self->node->output_count && self->node->outputs[index];
}

bool all_within(int_list list, int64_t low, int64_t high)
{
    for (int64_t i = 0; i < list.count; i++) {
        if (list.items[i] < low || list.items[i] > high)
            return false;
    }
    return list.count >= 0;
}

int_list ints_in(const adaptation *self, const char *name)
{
    const onnx_attribute *found = attribute_in(self, name, ONNX_ATTR_INTS);
    return found ? (int_list){found->integers, found->count} : (int_list){0};
}
