/* Sequences and optionals. */
#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/tensors.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/run.h"

static wk_tensor **room_for_items(int64_t count)
{
    return failed() ? NULL : scope_allocate((size_t)count + 1, sizeof(wk_tensor *));
}

static void import_sequence_construct(import_call *call)
{
    call->outputs[0] = new_sequence((wk_tensors){call->inputs, call->input_count});
}

static void import_sequence_empty(import_call *call)
{
    call->outputs[0] = new_sequence((wk_tensors){0});
}

static void import_sequence_length(import_call *call)
{
    call->outputs[0] = typed_scalar((double)sequence_items(call->inputs[0]).count, WK_INT64);
}

/* The position in input `index`, from 0 to `last`, which is also the default. */
static int64_t position_input(const import_call *call, int index, wk_tensors items, int64_t last)
{
    int64_t position = int_input(call, index, last);
    if (!failed() && (position < -items.count || position > last || last < 0))
        record_error(WK_ERROR_INDEX,
                     "the position %" PRId64 " is outside a sequence of %" PRId64 " items",
                     position, items.count);
    return position < 0 ? position + items.count : position;
}

static void import_sequence_at(import_call *call)
{
    wk_tensors items = sequence_items(call->inputs[0]);
    call->outputs[0] = wk_tensor_at(items, position_input(call, 1, items, items.count - 1));
}

/* A sequence of `items` in which `added`, unless it is NULL, replaces `removed` from `place` on. */
static wk_tensor *spliced(wk_tensors items, int64_t place, int64_t removed, wk_tensor *added)
{
    wk_tensor **result = room_for_items(items.count);
    int64_t count = 0;
    for (int64_t i = 0; result && i < items.count; i++) {
        if (i == place && added)
            result[count++] = added;
        if (i < place || i >= place + removed)
            result[count++] = items.items[i];
    }
    return new_sequence((wk_tensors){result, count});
}

static void import_sequence_insert(import_call *call)
{
    wk_tensors items = sequence_items(call->inputs[0]);
    int64_t place = position_input(call, 2, items, items.count);
    call->outputs[0] = place == items.count ? sequence_with(call->inputs[0], call->inputs[1])
                                            : spliced(items, place, 0, call->inputs[1]);
}

static void import_sequence_erase(import_call *call)
{
    wk_tensors items = sequence_items(call->inputs[0]);
    call->outputs[0] = spliced(items, position_input(call, 1, items, items.count - 1), 1, NULL);
}

static void import_concat_from_sequence(import_call *call)
{
    wk_tensors items = sequence_items(call->inputs[0]);
    if (!failed() && items.count == 0)
        record_error(WK_ERROR_SHAPE, "the sequence is empty");
    if (failed() || !require_attribute(call, "axis"))
        return;
    bool stacks = int_attribute(call, "new_axis", 0) != 0;
    int axis = axis_attribute(call, "axis", 0, wk_dim(items.items[0]) + stacks);
    call->outputs[0] = stacks ? wk_stack(items, axis) : wk_cat(items, axis);
}

/* `sum` has the lengths' sum, and the axis. */
static bool check_lengths(wk_dims x, wk_dims sum, const char *role)
{
    return sum.items[0] == x.items[sum.items[1]] ||
           fail(WK_ERROR_SHAPE, "%s add up to %" PRId64 ", not to axis %" PRId64 " of %s", role,
                sum.items[0], sum.items[1], DIMS_TEXT(x));
}

static wk_tensors split_by_lengths(wk_tensor *x, int axis, extent_list lengths)
{
    wk_tensor **parts = room_for_items(lengths.count);
    extent start = fixed_extent(0);
    for (int64_t i = 0; parts && i < lengths.count && !failed(); i++) {
        parts[i] = narrow_to(x, axis, start, lengths.items[i]);
        start = extent_add(start, lengths.items[i]);
    }
    return (wk_tensors){parts, !failed() && check_sizes_with(check_lengths, extents_of(x),
                                                             EXTENTS(start, fixed_extent(axis)),
                                                             "the lengths")
                                   ? lengths.count
                                   : 0};
}

/* The number of items follows from a size, so that size has to be read. */
static void import_split_to_sequence(import_call *call)
{
    wk_tensor *x = call->inputs[0], *split = call->inputs[1];
    int axis = axis_attribute(call, "axis", 0, wk_dim(x));
    wk_tensors parts = {0};
    if (split && wk_dim(split) > 0)
        parts = split_by_lengths(x, axis, extents_attribute_or_input(call, "split", 1, 0));
    else if (wk_size(x, axis) != 0)
        parts = split || int_attribute(call, "keepdims", 1)
                    ? wk_split(x, int_input(call, 1, 1), axis)
                    : wk_unbind(x, axis);
    call->outputs[0] = new_sequence(parts);
}

static wk_tensor *argument_for_item(wk_tensor *input, int64_t item, int64_t count)
{
    if (!is_container(input))
        return input;
    wk_tensors items = sequence_items(input);
    if (!failed() && items.count != count)
        record_error(WK_ERROR_SHAPE, "the sequences have %" PRId64 " and %" PRId64 " items", count,
                     items.count);
    return failed() ? NULL : items.items[item];
}

static void import_sequence_map(import_call *call)
{
    const import_graph *body = graph_attribute(call, "body");
    int64_t count = sequence_items(call->inputs[0]).count;
    wk_tensor **inputs = room_for_items(call->input_count);
    wk_tensor **outputs = room_for_items(call->output_count);
    if (!inputs || !outputs || !check_subgraph(body, call->input_count, call->output_count))
        return;
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = new_sequence((wk_tensors){0});
    for (int64_t item = 0; item < count; item++) {
        for (int i = 0; i < call->input_count; i++)
            inputs[i] = argument_for_item(call->inputs[i], item, count);
        if (!take_loop_trip(call) || !run_subgraph(call, body, inputs, outputs))
            return;
        for (int i = 0; i < call->output_count; i++)
            call->outputs[i] = sequence_with(call->outputs[i], outputs[i]);
    }
}

static void import_optional(import_call *call)
{
    call->outputs[0] = call->inputs[0] ? call->inputs[0] : new_empty_optional();
}

static void import_optional_has_element(import_call *call)
{
    const wk_tensor *x = call->inputs[0];
    call->outputs[0] = typed_scalar(x && !is_empty_optional(x), WK_BOOL);
}

static void import_optional_get_element(import_call *call)
{
    if (is_empty_optional(call->inputs[0]))
        record_error(WK_ERROR_ARGUMENT, "the optional is empty");
    call->outputs[0] = call->inputs[0];
}

enum {
    FIRST = INPUT(0)
};

const onnx_operator sequence_operators[] = {
    {"SequenceConstruct", 11, import_sequence_construct, VARIADIC, .passes_on = ALL_INPUTS},
    {"SequenceEmpty", 11, import_sequence_empty, .required_inputs = 0},
    {"SequenceLength", 11, import_sequence_length, 1, .containers = FIRST},
    {"SequenceAt", 11, import_sequence_at, 2, .passes_on = FIRST, .containers = FIRST},
    {"SequenceInsert", 11, import_sequence_insert, 2, .passes_on = FIRST | INPUT(1),
     .containers = FIRST},
    {"SequenceErase", 11, import_sequence_erase, 1, .passes_on = FIRST, .containers = FIRST},
    {"ConcatFromSequence", 11, import_concat_from_sequence, 1, .passes_on = FIRST,
     .containers = FIRST},
    {"SplitToSequence", 11, import_split_to_sequence, 1, .passes_on = FIRST},
    {"SequenceMap", 17, import_sequence_map, VARIADIC, .containers = ALL_INPUTS},
    {"Optional", 15, import_optional, 0, .passes_on = FIRST, .containers = FIRST},
    {"OptionalHasElement", 15, import_optional_has_element, 0, .containers = FIRST},
    {"OptionalGetElement", 15, import_optional_get_element, 1, .passes_on = FIRST,
     .containers = FIRST},
    {0},
};
