/* Adding nodes and constants to a graph. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wick/copy.h>
#include <wick/creation.h>

#include "onnx_export/lowering.h"
#include "onnx_export/tidy.h"

void refuse_target(export_target *target, const char *format, ...)
{
    if (failed())
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target->refusal, sizeof target->refusal, format, arguments);
    va_end(arguments);
    record_error(WK_ERROR_TRACE, "%s", target->refusal);
}

void refuse(export_call *call, const char *format, ...)
{
    char reason[ERROR_MESSAGE_SIZE / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    const char *what = describe_in_module(call->op ? call->op->name : "the graph's outputs",
                                          call->lowering->module_path);
    refuse_target(call->lowering->target, "%s cannot be exported at opset %d: %s", what,
                  call->opset, reason);
}

onnx_value *new_onnx_value(lowering *graph)
{
    onnx_value *value = failed() ? NULL : arena_allocate(graph->memory, 1, sizeof *value);
    if (value)
        *value = (onnx_value){.dtype = WK_INFER_DTYPE, .rank = ONNX_UNKNOWN_RANK};
    return value;
}

static const char *copy_text(arena *memory, const char *text)
{
    return arena_copy(memory, text, strlen(text) + 1, 1);
}

void take_attribute(arena *memory, onnx_attribute *attribute)
{
    size_t count = (size_t)attribute->count;
    attribute->name = copy_text(memory, attribute->name);
    if (attribute->kind == ONNX_ATTR_STRING) {
        attribute->string = copy_text(memory, attribute->string);
    } else if (attribute->kind == ONNX_ATTR_TENSOR) {
        arena_retain(memory, attribute->tensor);
    } else if (attribute->kind == ONNX_ATTR_INTS) {
        attribute->integers = arena_copy(memory, attribute->integers, count, sizeof(int64_t));
    } else if (attribute->kind == ONNX_ATTR_FLOATS) {
        attribute->reals = arena_copy(memory, attribute->reals, count, sizeof(float));
    } else if (attribute->kind == ONNX_ATTR_STRINGS) {
        const char **strings = arena_allocate(memory, count, sizeof(char *));
        for (size_t i = 0; strings && i < count; i++)
            strings[i] = copy_text(memory, attribute->strings[i]);
        attribute->strings = strings;
    }
}

bool may_emit(const export_call *call, const char *type)
{
    return is_allowed(type, call->lowering->target->allowed_operators);
}

void emit_multi(export_call *call, const char *type, onnx_value *const *inputs, int input_count,
                const onnx_attribute *attributes, onnx_value **outputs, int output_count)
{
    lowering *graph = call->lowering;
    arena *memory = graph->memory;
    if (!may_emit(call, type))
        refuse(call, "it needs %s, which is not among the allowed operators", type);
    while (input_count > 0 && !inputs[input_count - 1])
        input_count--;
    int attribute_count = 0;
    while (attributes && attributes[attribute_count].name)
        attribute_count++;

    onnx_node *node = failed() ? NULL : arena_allocate(memory, 1, sizeof *node);
    if (node) {
        *node = (onnx_node){
            .type = copy_text(memory, type),
            .module_path = graph->module_path,
            .inputs = arena_copy(memory, inputs, (size_t)input_count, sizeof(onnx_value *)),
            .outputs = arena_allocate(memory, (size_t)output_count, sizeof(onnx_value *)),
            .attributes =
                arena_copy(memory, attributes, (size_t)attribute_count, sizeof *attributes),
            .input_count = input_count,
            .output_count = output_count,
            .attribute_count = attribute_count,
            .index = graph->scope->number};
    }
    for (int i = 0; node && i < attribute_count && !failed(); i++)
        take_attribute(memory, &node->attributes[i]);
    for (int i = 0; i < output_count; i++) {
        outputs[i] = node ? new_onnx_value(graph) : NULL;
        if (outputs[i]) {
            outputs[i]->producer = node;
            node->outputs[i] = outputs[i];
        }
    }
    /* A user's node may be of another domain. */
    if (node && !failed() && LIST_PUSH(&graph->nodes, node) && !(call->op && call->op->owner))
        follow_dtypes(call, node);
}

onnx_value *emit(export_call *call, const char *type, onnx_value *const *inputs, int input_count,
                 const onnx_attribute *attributes)
{
    onnx_value *output;
    emit_multi(call, type, inputs, input_count, attributes, &output, 1);
    return failed() ? NULL : output;
}

onnx_value *onnx_constant(export_call *call, wk_tensor *tensor)
{
    onnx_value *value = READY(tensor) ? new_onnx_value(call->lowering) : NULL;
    if (!value)
        return NULL;
    value->constant = arena_retain(call->lowering->memory, tensor);
    value->dtype = tensor->dtype;
    value->rank = tensor->rank;
    value->shape = fixed_extents(shape_of(tensor));
    memcpy(value->sizes, tensor->sizes, (size_t)tensor->rank * sizeof *tensor->sizes);
    return value->constant ? value : NULL;
}

void onnx_name_after(export_call *call, onnx_value *constant, const onnx_value *source)
{
    /* A weight that came through views or casts has the name of the first input of each. */
    while (source && !source->name && source->producer && source->producer->input_count > 0)
        source = source->producer->inputs[0];
    if (constant && source && source->name)
        constant->name = copy_text(call->lowering->memory, source->name);
}

onnx_value *onnx_scalar(export_call *call, double value, wk_dtype dtype)
{
    return onnx_constant(call, wk_to(wk_scalar(value), dtype));
}

onnx_value *onnx_int_scalar(export_call *call, int64_t value)
{
    return onnx_constant(call, wk_from_array(&value, WK_INT64, WK_NO_DIMS, NULL));
}

onnx_value *onnx_ints(export_call *call, wk_dims values)
{
    return onnx_constant(call, wk_from_array(values.items, WK_INT64, WK_DIMS(values.count), NULL));
}
