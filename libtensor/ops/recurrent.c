/* The op for one recurrent layer. recurrent_stack.c builds the public functions from it. */
#include "libtensor/ops/recurrent.h"

recurrent_sizes recurrent_sizes_of(wk_tensor *const *inputs, const recurrent_attrs *attrs)
{
    const wk_tensor *x = inputs[RECURRENT_X], *weight_hh = inputs[weight_input(0, WEIGHT_HH)];
    const wk_tensor *weight_hr = inputs[weight_input(0, WEIGHT_HR)];
    recurrent_sizes n = {.directions = direction_count(attrs->direction),
                         .steps = x->sizes[0],
                         .batch = x->sizes[1],
                         .features = x->sizes[2],
                         .hidden = weight_hr ? weight_hr->sizes[1] : weight_hh->sizes[1],
                         .state = weight_hh->sizes[1],
                         .sums = weight_hh->sizes[0],
                         .projects = weight_hr};
    n.old_h = n.sums;
    n.memory = n.old_h + n.state;
    n.unprojected = n.memory + (attrs->cell == CELL_RNN ? 0 : n.hidden);
    n.record = n.unprojected + (n.projects ? n.hidden : 0);
    return n;
}

extent hidden_extent(wk_tensor *const *inputs)
{
    const wk_tensor *weight_hr = inputs[weight_input(0, WEIGHT_HR)];
    return extent_of(weight_hr ? weight_hr : inputs[weight_input(0, WEIGHT_HH)], 1);
}

static bool check_operand(const op_call *call, int index, wk_dims shape, const char *role)
{
    return check_shape(call->inputs[index], shape, role) &&
           check_same_dtype(call->inputs[index], call->inputs[RECURRENT_X], role);
}

static bool check_direction(const op_call *call, const recurrent_sizes *n, int d)
{
    const recurrent_attrs *attrs = call->attrs;
    const wk_tensor *weight_ih = call->inputs[weight_input(d, WEIGHT_IH)];
    bool projects = call->inputs[weight_input(d, WEIGHT_HR)];
    if (attrs->cell != CELL_LSTM && (projects || call->inputs[weight_input(d, PEEPHOLE)]))
        return fail(WK_ERROR_ARGUMENT, "only an LSTM takes weight_hr or peephole");
    if (projects != n->projects)
        return fail(WK_ERROR_ARGUMENT, "only one direction has a weight_hr");
    if (weight_ih->rank == 2 && weight_ih->sizes[1] != n->features)
        return fail(WK_ERROR_SHAPE,
                    "the input has %" PRId64 " features, and weight_ih %s expects %" PRId64,
                    n->features, SHAPE_TEXT(weight_ih), weight_ih->sizes[1]);
    int64_t rows = gate_count(attrs->cell) * n->hidden;
    return check_operand(call, weight_input(d, WEIGHT_HH), WK_DIMS(rows, n->state), "weight_hh") &&
           check_operand(call, weight_input(d, WEIGHT_IH), WK_DIMS(rows, n->features),
                         "weight_ih") &&
           check_operand(call, weight_input(d, BIAS_IH), WK_DIMS(rows), "bias_ih") &&
           check_operand(call, weight_input(d, BIAS_HH), WK_DIMS(rows), "bias_hh") &&
           check_operand(call, weight_input(d, WEIGHT_HR), WK_DIMS(n->state, n->hidden),
                         "weight_hr") &&
           check_operand(call, weight_input(d, PEEPHOLE), WK_DIMS(3 * n->hidden), "peephole");
}

static bool check_layer(const op_call *call, const recurrent_sizes *n)
{
    if (n->steps == 0)
        return fail(WK_ERROR_SHAPE, "the input has no steps");
    if (n->hidden == 0 || n->sums == 0 || n->state == 0)
        return fail(WK_ERROR_SHAPE, "the hidden size is 0");
    for (int d = 0; d < n->directions; d++) {
        if (!check_direction(call, n, d))
            return false;
    }
    const wk_tensor *lengths = call->inputs[RECURRENT_LENGTHS];
    if (lengths && lengths->dtype != WK_INT64 && lengths->dtype != WK_INT32)
        return fail(WK_ERROR_DTYPE, "the lengths are %s, and must be int64 or int32",
                    wk_dtype_name(lengths->dtype));
    return check_shape(lengths, WK_DIMS(n->batch), "the vector of lengths") &&
           check_operand(call, RECURRENT_H0, WK_DIMS(n->directions, n->batch, n->state),
                         "a layer's h") &&
           check_operand(call, RECURRENT_C0, WK_DIMS(n->directions, n->batch, n->hidden),
                         "a layer's c");
}

/* If the batch is outermost in the input's memory, it is so in the output's. */
static bool describe_sequence(op_call *call, int index, int64_t width)
{
    const wk_tensor *x = call->inputs[RECURRENT_X];
    wk_tensor *output =
        describe_output(call, index, x->dtype, WK_DIMS(x->sizes[0], x->sizes[1], width));
    if (output && x->strides[1] > x->strides[0])
        tensor_order_as(output, (const int[]){1, 0, 2});
    return output;
}

static bool infer_recurrent(op_call *call)
{
    const recurrent_attrs *attrs = call->attrs;
    if (!check_rank(call->inputs[RECURRENT_X], 3, 3, "the input") ||
        !check_rank(call->inputs[weight_input(0, WEIGHT_HH)], 2, 2, "weight_hh") ||
        !check_rank(call->inputs[weight_input(0, WEIGHT_HR)], 2, 2, "weight_hr"))
        return false;
    recurrent_sizes n = recurrent_sizes_of(call->inputs, attrs);
    if (!check_layer(call, &n) || !describe_sequence(call, RECURRENT_Y, n.directions * n.state))
        return false;
    wk_dtype dtype = call->inputs[RECURRENT_X]->dtype;
    describe_output(call, RECURRENT_H, dtype, WK_DIMS(n.directions, n.batch, n.state));
    if (attrs->cell == CELL_LSTM)
        describe_output(call, RECURRENT_C, dtype, WK_DIMS(n.directions, n.batch, n.hidden));
    if (call->output_count > RECURRENT_RECORDS)
        describe_output(call, RECURRENT_RECORDS, widened_dtype(dtype),
                        WK_DIMS(n.directions, n.steps, n.batch, n.record));
    return !failed();
}

static void recurrent_result_sizes(const op_call *call, extents *outputs)
{
    const recurrent_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[RECURRENT_X];
    extent directions = fixed_extent(direction_count(attrs->direction)), batch = extent_of(x, 1);
    extent state = extent_of(call->inputs[weight_input(0, WEIGHT_HH)], 1);
    outputs[RECURRENT_Y] = EXTENTS(extent_of(x, 0), batch, extent_mul(directions, state));
    outputs[RECURRENT_H] = EXTENTS(directions, batch, state);
    if (attrs->cell == CELL_LSTM)
        outputs[RECURRENT_C] = EXTENTS(directions, batch, hidden_extent(call->inputs));
    if (call->output_count > RECURRENT_RECORDS)
        outputs[RECURRENT_RECORDS] = EXTENTS(directions, extent_of(x, 0), batch,
                                             extent_of(call->outputs[RECURRENT_RECORDS], 3));
}

static bool infer_recurrent_backward(op_call *call)
{
    const recurrent_attrs *attrs = call->attrs;
    for (int i = 0; i < RECURRENT_INPUT_COUNT; i++) {
        const wk_tensor *input = call->inputs[i];
        if (!(attrs->wanted_grads >> i & 1))
            continue;
        if (i == RECURRENT_X)
            describe_sequence(call, i, input->sizes[2]);
        else
            describe_output(call, i, input->dtype, shape_of(input));
    }
    return !failed();
}

static void recurrent_backward_sizes(const op_call *call, extents *outputs)
{
    for (int i = 0; i < RECURRENT_INPUT_COUNT; i++) {
        if (call->outputs[i])
            outputs[i] = extents_of(call->inputs[i]);
    }
}

#define FIELD(name) ATTR(recurrent_attrs, name)
#define ACTIVATION(d, role)                                              \
    FIELD(activations[d][role].kind), FIELD(activations[d][role].alpha), \
        FIELD(activations[d][role].beta)
#define RECURRENT_ATTRS                                                                        \
    ATTRS(recurrent_attrs, FIELD(cell), FIELD(direction), FIELD(resets_first), FIELD(coupled), \
          FIELD(clip), ACTIVATION(0, 0), ACTIVATION(0, 1), ACTIVATION(0, 2), ACTIVATION(1, 0), \
          ACTIVATION(1, 1), ACTIVATION(1, 2), FIELD(wanted_grads))

const op_def recurrent_op = {
    "recurrent",     OP_AUTOCAST_HALF,         .dtypes = DTYPES_FLOATING,
    RECURRENT_ATTRS, .infer = infer_recurrent, .size_rule = recurrent_result_sizes};
const op_def recurrent_backward_op = {"recurrent_backward", OP_UNOBSERVED, RECURRENT_ATTRS,
                                      .infer = infer_recurrent_backward,
                                      .size_rule = recurrent_backward_sizes};
