/* What has changed from opset to opset in the operators on axes, shapes and parts of tensors. */
#include "onnx_import/write/adaptation.h"

/* Axes ---------------------------------------------------------------------------------------- */

static int64_t *from_start(adaptation *self, int_list axes, int64_t rank)
{
    int64_t *items =
        arena_copy(self->copier->memory, axes.items, (size_t)axes.count, sizeof *items);
    for (int64_t i = 0; items && i < axes.count; i++) {
        items[i] += items[i] < 0 && rank > 0 ? rank : 0;
        refuse_if(self, items[i] < 0);
    }
    return items;
}

static void count_axes_from_start(adaptation *self)
{
    if (!falls_below(self, FIRST_WITH_NEGATIVE_AXES))
        return;
    int64_t rank = rank_of(self, 0), axis = int_in(self, "axis", 0);
    int_list axes = ints_in(self, "axes");
    rank += rank >= 0 && type_is(self, "Unsqueeze") ? axes.count : 0;
    refuse_if(self, axis < 0 && axis < -rank);
    if (axis < 0 && !self->is_refused)
        set_int(self, "axis", axis + rank);
    if (!all_within(axes, 0, INT64_MAX))
        set_attribute(self, (onnx_attribute){"axes", ONNX_ATTR_INTS, (int)axes.count,
                                             .integers = from_start(self, axes, rank)});
}

static void adapt_squeeze(adaptation *self)
{
    move_operand(self, "axes", ONNX_ATTR_INTS, 1, 13, 0);
}

static void adapt_reduction(adaptation *self)
{
    int opset = type_is(self, "ReduceSum") ? 13 : 18;
    if (falls_below(self, opset) && constant_ints(self, 1).count == 0)
        set_input(self, 1, NULL);
    if (falls_below(self, opset) && input_of(self, 1))
        drop_attribute(self, "noop_with_empty_axes");
    move_operand(self, "axes", ONNX_ATTR_INTS, 1, opset, 0);
}

/* Before opset 13 they work on all axes from theirs on, taken as one. */
static void adapt_softmax(adaptation *self)
{
    int64_t rank = rank_of(self, 0), axis = int_in(self, "axis", self->from < 13 ? 1 : -1);
    if (!rises_to(self, 13) && !falls_below(self, 13))
        return;
    set_int(self, "axis", axis);
    if (axis == -1 || (rank > 0 && axis == rank - 1))
        return;
    onnx_value *x = input_of(self, 0), *y = divert_output(self, 0);
    if (self->to >= 13) {
        set_input(self, 0, add_helper(self, "Flatten", OPERANDS(x), WITH_INT("axis", axis), NULL));
        set_int(self, "axis", 1);
        place_node(self);
        onnx_value *shape = add_helper(self, "Shape", OPERANDS(x), NULL, NULL);
        add_helper(self, "Reshape", OPERANDS(y ? self->node->outputs[0] : NULL, shape),
                   self->to > 13 ? WITH_INT("allowzero", 1) : NULL, y);
        return;
    }
    int64_t *order = arena_allocate(self->copier->memory, WK_MAX_DIMS, sizeof *order);
    axis += axis < 0 && rank > 0 ? rank : 0;
    refuse_if(self, !y || !order || axis < 0 || axis >= rank || rank > WK_MAX_DIMS);
    if (self->is_refused)
        return;
    for (int d = 0; order && d < rank; d++)
        order[d] = d == axis ? rank - 1 : d == rank - 1 ? axis : d;
    const onnx_attribute swap[] = {{"perm", ONNX_ATTR_INTS, (int)rank, .integers = order}, {0}};
    set_input(self, 0, add_helper(self, "Transpose", OPERANDS(x), swap, NULL));
    set_int(self, "axis", rank - 1);
    place_node(self);
    add_helper(self, "Transpose", OPERANDS(self->node->outputs[0]), swap, y);
}

/* Shapes and parts ---------------------------------------------------------------------------- */

static onnx_value *int_value(adaptation *self, int64_t value)
{
    return ints_value(self, &value, 1);
}

static void adapt_reshape(adaptation *self)
{
    move_operand(self, "shape", ONNX_ATTR_INTS, 1, 5, 0);
    int_list shape = constant_ints(self, 1);
    bool may_have_zero = shape.count < 0;
    for (int64_t i = 0; i < shape.count; i++)
        may_have_zero |= shape.items[i] == 0;
    if (falls_below(self, 14) && !may_have_zero)
        drop_attribute(self, "allowzero");
}

static void adapt_shape(adaptation *self)
{
    int64_t start = int_in(self, "start", 0), end = int_in(self, "end", INT64_MAX);
    if (!falls_below(self, 15) || (start == 0 && end == INT64_MAX) || !has_output(self, 0))
        return;
    drop_attribute(self, "start");
    drop_attribute(self, "end");
    onnx_value *part = divert_output(self, 0);
    place_node(self);
    add_helper(self, "Slice",
               OPERANDS(self->node->outputs[0], int_value(self, start), int_value(self, end)), NULL,
               part);
}

static void adapt_slice(adaptation *self)
{
    if (falls_below(self, 10) && all_within(constant_ints(self, 4), 1, 1))
        set_input(self, 4, NULL);
    move_operand(self, "starts", ONNX_ATTR_INTS, 1, 10, 0);
    move_operand(self, "ends", ONNX_ATTR_INTS, 2, 10, 0);
    move_operand(self, "axes", ONNX_ATTR_INTS, 3, 10, 0);
    int_list axes = constant_ints(self, 3);
    if (!falls_below(self, FIRST_WITH_NEGATIVE_AXES) || !input_of(self, 3) ||
        all_within(axes, 0, INT64_MAX))
        return;
    refuse_if(self, axes.count < 0);
    if (axes.count > 0)
        set_input(self, 3, ints_value(self, from_start(self, axes, rank_of(self, 0)), axes.count));
}

/* The sizes that `num_outputs` stands for: rounded up, with the rest in the last part. */
static onnx_value *sizes_of_parts(adaptation *self, int count)
{
    int64_t axis = int_in(self, "axis", 0);
    int64_t size = known_size(input_of(self, 0),
                              axis < 0 && rank_of(self, 0) > 0 ? axis + rank_of(self, 0) : axis);
    int64_t *items = arena_allocate(self->copier->memory, (size_t)count, sizeof *items);
    if (size >= 0) {
        int64_t part = size / count + (size % count != 0);
        for (int i = 0; items && i < count; i++, size -= min_int64(part, size))
            items[i] = min_int64(part, size);
        return ints_value(self, items, count);
    }
    onnx_value *shape = add_helper(self, "Shape", OPERANDS(input_of(self, 0)), NULL, NULL);
    onnx_value *whole =
        add_helper(self, "Gather", OPERANDS(shape, int_value(self, axis)), NULL, NULL);
    onnx_value *padded =
        add_helper(self, "Add", OPERANDS(whole, int_value(self, count - 1)), NULL, NULL);
    onnx_value *part =
        add_helper(self, "Div", OPERANDS(padded, int_value(self, count)), NULL, NULL);
    onnx_value *taken =
        add_helper(self, "Mul", OPERANDS(part, int_value(self, count - 1)), NULL, NULL);
    onnx_value *rest = add_helper(self, "Sub", OPERANDS(whole, taken), NULL, NULL);
    onnx_value *parts =
        add_helper(self, "Tile", OPERANDS(part, int_value(self, count - 1)), NULL, NULL);
    return add_helper(self, "Concat", OPERANDS(parts, rest), WITH_INT("axis", 0), NULL);
}

static void adapt_split(adaptation *self)
{
    int count = self->node->output_count;
    refuse_if(self, count == 0 || !input_of(self, 0) || (self->from < 2 && input_of(self, 1)));
    if (falls_below(self, 18) && !self->is_refused && int_in(self, "num_outputs", 0) == count) {
        drop_attribute(self, "num_outputs");
        set_input(self, 1, count > 1 ? sizes_of_parts(self, count) : NULL);
    }
    move_operand(self, "split", ONNX_ATTR_INTS, 1, 13, 0);
    if (rises_to(self, 18) && !input_of(self, 1))
        set_int(self, "num_outputs", count);
}

static void adapt_concat(adaptation *self)
{
    if (rises_to(self, 4))
        set_int(self, "axis", int_in(self, "axis", 1));
}

static void adapt_pad(adaptation *self)
{
    refuse_if(self, falls_below(self, 19) && string_is(self, "mode", "constant", "wrap"));
    move_operand(self, "pads", ONNX_ATTR_INTS, 1, 11, 0);
    move_operand(self, "value", ONNX_ATTR_FLOAT, 2, 11, type_of(self, 0));
}

static void adapt_top_k(adaptation *self)
{
    move_operand(self, "k", ONNX_ATTR_INT, 1, 10, 0);
    if (falls_below(self, 11)) {
        drop_attribute(self, "sorted");
        refuse_if(self, int_in(self, "axis", -1) < -1);
    }
}

/* Negative indices came with negative axes. */
static void adapt_gather(adaptation *self)
{
    if (falls_below(self, FIRST_WITH_NEGATIVE_AXES))
        refuse_if(self,
                  !all_within(constant_ints(self, type_is(self, "OneHot") ? 0 : 1), 0, INT64_MAX) ||
                      (type_is(self, "OneHot") && int_in(self, "axis", -1) < -1));
}

static void adapt_scatter(adaptation *self)
{
    refuse_if(self, falls_below(self, 18) && string_is(self, "reduction", "none", "max min"));
    if (type_is(self, "Scatter") && self->to >= 11) {
        self->node->type = "ScatterElements";
        self->from = 11;
    }
}

#define REDUCTIONS                                                                              \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd " \
    "ReduceSum ReduceSumSquare"

const adapter tensor_adapters[] = {
    {"Concat", adapt_concat},
    {"Gather OneHot", adapt_gather},
    {"Hardmax LogSoftmax Softmax", adapt_softmax},
    {"Pad", adapt_pad},
    {REDUCTIONS, adapt_reduction},
    {"Reshape", adapt_reshape},
    {"Scatter ScatterElements ScatterND", adapt_scatter},
    {"Shape", adapt_shape},
    {"Slice", adapt_slice},
    {"Split", adapt_split},
    {"Squeeze Unsqueeze", adapt_squeeze},
    {"TopK", adapt_top_k},
    {"ArgMax ArgMin Compress Concat Flatten Gather Hardmax LogSoftmax Slice Softmax Split Squeeze "
     "Unsqueeze " REDUCTIONS,
     count_axes_from_start},
    {0},
};
