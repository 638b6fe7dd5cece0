/* A layer is one RNN, GRU or LSTM node, always with time first, since ONNX Runtime has no other
 * layout. */
#include "libtensor/ops/recurrent.h"

#include <math.h>
#include <wick/copy.h>
#include <wick/shape.h>

#include "libtensor/ops/creation.h"
#include "libtensor/ops/view.h"
#include "onnx_export/symbolics/pad_nodes.h"

/* The node's inputs. */
enum {
    NODE_X,
    NODE_W,
    NODE_R,
    NODE_B,
    NODE_LENGTHS,
    NODE_H,
    NODE_C,
    NODE_P,
    NODE_INPUT_COUNT
};

/* For each of ONNX's gates, its place in wick's order. */
typedef struct gate_order {
    int count;
    int64_t places[4];
} gate_order;

static const struct {
    const char *type;
    gate_order gates;
    int first_role, role_count;
} operators[] = {
    [CELL_RNN] = {"RNN", {1, {0}}, ROLE_CANDIDATE, 1},
    [CELL_GRU] = {"GRU", {3, {1, 0, 2}}, ROLE_GATE, 2},
    [CELL_LSTM] = {"LSTM", {4, {0, 3, 1, 2}}, ROLE_GATE, 3},
};

static const gate_order peephole_order = {3, {0, 2, 1}}, whole = {1, {0}};

static const struct {
    const char *name;
    bool has_alpha, has_beta;
} activations[] = {
    [WK_ACTIVATION_SIGMOID] = {"Sigmoid", false, false},
    [WK_ACTIVATION_TANH] = {"Tanh", false, false},
    [WK_ACTIVATION_RELU] = {"Relu", false, false},
    [WK_ACTIVATION_AFFINE] = {"Affine", true, true},
    [WK_ACTIVATION_LEAKY_RELU] = {"LeakyRelu", true, false},
    [WK_ACTIVATION_THRESHOLDED_RELU] = {"ThresholdedRelu", true, false},
    [WK_ACTIVATION_SCALED_TANH] = {"ScaledTanh", true, true},
    [WK_ACTIVATION_HARD_SIGMOID] = {"HardSigmoid", true, true},
    [WK_ACTIVATION_ELU] = {"Elu", true, false},
    [WK_ACTIVATION_SOFTSIGN] = {"Softsign", false, false},
    [WK_ACTIVATION_SOFTPLUS] = {"Softplus", false, false},
};

static int directions_of(const export_call *call)
{
    return direction_count(((const recurrent_attrs *)call->attrs)->direction);
}

/* Weights --------------------------------------------------------------------------------- */

/* Weights of one shape, to be joined with their gates in ONNX's order. NULL stands for zeros. */
typedef struct weight_list {
    onnx_value *items[4];
    int count;
    const onnx_value *model; /* the first that is present */
    gate_order gates;
} weight_list;

static int64_t rows_of_gate(export_call *call, const onnx_value *weight, gate_order gates)
{
    return fixed_size(call, weight->shape.items[0], "the hidden size") / gates.count;
}

static wk_tensor *zeros_like_model(export_call *call, const weight_list *list)
{
    wk_dims shape = fixed_sizes(call, list->model->shape, "the hidden size");
    return full_of(fixed_extents(shape), list->model->dtype, 0);
}

static onnx_value *join_now(export_call *call, const weight_list *list, extents shape)
{
    wk_tensor *parts[4 * COUNT_OF(list->items)];
    int64_t rows = rows_of_gate(call, list->model, list->gates), count = 0;
    for (int i = 0; i < list->count; i++) {
        wk_tensor *x = list->items[i] ? list->items[i]->constant : zeros_like_model(call, list);
        for (int g = 0; g < list->gates.count; g++)
            parts[count++] = wk_narrow(x, 0, list->gates.places[g] * rows, rows);
    }
    onnx_value *joined =
        onnx_constant(call, reshape_to(wk_cat((wk_tensors){parts, count}, 0), shape));
    onnx_name_after(call, joined, list->model);
    return joined;
}

static onnx_value *join_by_nodes(export_call *call, const weight_list *list, extents shape)
{
    onnx_value *parts[4 * COUNT_OF(list->items)];
    int64_t rows = rows_of_gate(call, list->model, list->gates);
    int count = 0;
    for (int i = 0; i < list->count; i++) {
        onnx_value *x =
            list->items[i] ? list->items[i] : onnx_constant(call, zeros_like_model(call, list));
        for (int g = 0; g < list->gates.count; g++) {
            int64_t start = list->gates.places[g] * rows;
            parts[count++] =
                list->gates.count == 1 ? x : onnx_slice(call, x, 0, start, start + rows);
        }
    }
    return onnx_reshape(call, onnx_concat(call, parts, count, 0), shape);
}

/* The weights from `first` to `last` of each direction, as [directions, rows, ...], or NULL if all
 * are absent. Those that are known give a plain initializer. */
static onnx_value *joined_weights(export_call *call, recurrent_weight first, recurrent_weight last,
                                  gate_order gates)
{
    weight_list list = {.gates = gates};
    bool known = true;
    for (int d = 0; d < directions_of(call); d++) {
        for (recurrent_weight weight = first; weight <= last; weight++) {
            onnx_value *x = list.items[list.count++] = call->inputs[weight_input(d, weight)];
            list.model = list.model ? list.model : x;
            known &= !x || x->constant;
        }
    }
    if (!list.model)
        return NULL;
    extents shape = extents_with(list.model->shape, 0, fixed_extent(directions_of(call)));
    shape.items[1] = extent_times(shape.items[1], last - first + 1);
    onnx_value *joined = known ? join_now(call, &list, shape) : join_by_nodes(call, &list, shape);
    return onnx_cast(call, joined, list.model->dtype, working_dtype(call));
}

/* Attributes ------------------------------------------------------------------------------ */

typedef struct activation_lists {
    const char *names[2 * ROLE_COUNT];
    float alphas[2 * ROLE_COUNT], betas[2 * ROLE_COUNT];
    int count, alpha_count, beta_count;
    bool are_usual;
} activation_lists;

static activation_lists list_activations(const recurrent_attrs *attrs)
{
    activation_lists lists = {.are_usual = true};
    int first = operators[attrs->cell].first_role, end = first + operators[attrs->cell].role_count;
    for (int d = 0; d < direction_count(attrs->direction); d++) {
        for (int role = first; role < end; role++) {
            const wk_activation *a = &attrs->activations[d][role];
            lists.are_usual &= a->kind == usual_activation(role);
            lists.names[lists.count++] = activations[a->kind].name;
            if (activations[a->kind].has_alpha)
                lists.alphas[lists.alpha_count++] = (float)a->alpha;
            if (activations[a->kind].has_beta)
                lists.betas[lists.beta_count++] = (float)a->beta;
        }
    }
    /* ONNX gives values only to the activations that take one, but ONNX Runtime's RNN reads one of
     * each for every direction. Repeating the last suits both. */
    if (attrs->cell == CELL_RNN && lists.alpha_count > 0) {
        lists.alphas[1] = lists.alphas[lists.alpha_count - 1];
        lists.betas[1] = lists.betas[lists.beta_count > 1];
        lists.alpha_count = lists.beta_count = lists.count;
    }
    return lists;
}

static void emit_node(export_call *call, onnx_value *const *inputs, int64_t hidden,
                      onnx_value **outputs)
{
    static const char *const directions[] = {
        [WK_FORWARD] = "forward", [WK_REVERSE] = "reverse", [WK_BIDIRECTIONAL] = "bidirectional"};
    const recurrent_attrs *attrs = call->attrs;
    activation_lists lists = list_activations(attrs);
    onnx_attribute with[8] = {INT_ATTR("hidden_size", hidden),
                              STRING_ATTR("direction", directions[attrs->direction])};
    int count = 2;
    if (attrs->cell == CELL_GRU)
        with[count++] = (onnx_attribute)INT_ATTR("linear_before_reset", !attrs->resets_first);
    if (attrs->coupled)
        with[count++] = (onnx_attribute)INT_ATTR("input_forget", 1);
    if (!isinf(attrs->clip))
        with[count++] = (onnx_attribute)FLOAT_ATTR("clip", attrs->clip);
    if (!lists.are_usual)
        with[count++] = (onnx_attribute)STRINGS_ATTR("activations", lists.names, lists.count);
    if (lists.alpha_count > 0)
        with[count++] =
            (onnx_attribute)FLOATS_ATTR("activation_alpha", lists.alphas, lists.alpha_count);
    if (lists.beta_count > 0)
        with[count++] =
            (onnx_attribute)FLOATS_ATTR("activation_beta", lists.betas, lists.beta_count);
    emit_multi(call, operators[attrs->cell].type, inputs, NODE_INPUT_COUNT, with, outputs,
               attrs->cell == CELL_LSTM ? 3 : 2);
}

static onnx_value *with_one_more(export_call *call, onnx_value *x, wk_dtype dtype, int rank,
                                 int dim)
{
    pad_attrs attrs = no_padding(rank, WK_PAD_CONSTANT, 0);
    attrs.after.items[dim] = fixed_extent(1);
    return x ? term_cast(term_pad((term){call, x, dtype}, &attrs), dtype).value : NULL;
}

/* ONNX Runtime's GRU and LSTM end the process on an empty batch. One that the model itself may
 * empty gets one more sequence for the time. */
static void emit_layer(export_call *call, onnx_value **inputs, int64_t hidden, onnx_value **outputs)
{
    if (!may_vanish(call->inputs[RECURRENT_X]->shape.items[1])) {
        emit_node(call, inputs, hidden, outputs);
        return;
    }
    static const int batched[] = {NODE_X, NODE_H, NODE_C};
    for (int i = 0; i < COUNT_OF(batched); i++)
        inputs[batched[i]] = with_one_more(call, inputs[batched[i]], working_dtype(call), 3, 1);
    inputs[NODE_LENGTHS] = with_one_more(call, inputs[NODE_LENGTHS], WK_INT32, 1, 0);
    emit_node(call, inputs, hidden, outputs);
    for (int i = 0; i < RECURRENT_RECORDS && outputs[i]; i++)
        outputs[i] = onnx_slice(call, outputs[i], i == RECURRENT_Y ? 2 : 1, 0, -1);
}

/* Projections -----------------------------------------------------------------------------
 *
 * ONNX's LSTM has none, but weight_hh (weight_hr m) is (weight_hh weight_hr) m. So the node runs on
 * the unprojected m, and its results are projected. An initial h has no such m: it enters as
 * further features of the input, which are 0 except at a direction's first step, and meet
 * weight_hh. */

/* [time, batch or 1, 1]: 1 at each sequence's first step in a direction, and else 0. */
static onnx_value *first_steps(export_call *call, int direction)
{
    extent steps = call->inputs[RECURRENT_X]->shape.items[0];
    bool reverse = runs_in_reverse(call->attrs, direction);
    onnx_value *first = onnx_extent(call, reverse ? extent_plus(steps, -1) : fixed_extent(0));
    if (reverse && call->inputs[RECURRENT_LENGTHS]) {
        onnx_value *lengths =
            onnx_unsqueeze(call, onnx_input_as(call, RECURRENT_LENGTHS, WK_INT64), WK_DIMS(1));
        first = emit(call, "Sub", VALUES(lengths, onnx_int_scalar(call, 1)), NULL);
    }
    onnx_value *times = onnx_unsqueeze(call, onnx_range(call, steps), WK_DIMS(1, 2));
    return onnx_cast(call, emit(call, "Equal", VALUES(times, first), NULL), WK_BOOL,
                     working_dtype(call));
}

static void feed_state_as_input(export_call *call, onnx_value **inputs)
{
    int directions = directions_of(call);
    onnx_value *features[3] = {inputs[NODE_X]}, *weights[3] = {inputs[NODE_W]};
    for (int d = 0; d < directions; d++) {
        onnx_value *h = onnx_slice(call, inputs[NODE_H], 0, d, d + 1);
        features[d + 1] = emit(call, "Mul", VALUES(first_steps(call, d), h), NULL);
        wk_tensor *own = wk_from_array((const double[]){d == 0, d == 1}, WK_FLOAT64,
                                       WK_DIMS(directions, 1, 1), NULL);
        weights[d + 1] = emit(
            call, "Mul",
            VALUES(inputs[NODE_R], onnx_constant(call, wk_to(own, working_dtype(call)))), NULL);
    }
    inputs[NODE_X] = onnx_concat(call, features, directions + 1, 2);
    inputs[NODE_W] = onnx_concat(call, weights, directions + 1, 2);
    inputs[NODE_H] = NULL;
}

static void emit_projected_layer(export_call *call, onnx_value **inputs, int64_t hidden,
                                 onnx_value **outputs)
{
    onnx_value *projection = joined_weights(call, WEIGHT_HR, WEIGHT_HR, whole);
    if (inputs[NODE_H])
        feed_state_as_input(call, inputs);
    inputs[NODE_R] = emit(call, "MatMul", VALUES(inputs[NODE_R], projection), NULL);
    emit_layer(call, inputs, hidden, outputs);
    projection = onnx_transpose(call, projection, WK_DIMS(0, 2, 1));
    for (int i = RECURRENT_Y; i <= RECURRENT_H; i++)
        outputs[i] = emit(call, "MatMul", VALUES(outputs[i], projection), NULL);
}

/* The layer ------------------------------------------------------------------------------- */

/* From [time, directions, batch, state]. */
static onnx_value *merge_directions(export_call *call, onnx_value *y)
{
    if (directions_of(call) == 1)
        return onnx_squeeze(call, y, WK_DIMS(1));
    return onnx_reshape(call, onnx_transpose(call, y, WK_DIMS(0, 2, 1, 3)),
                        call->expected[RECURRENT_Y]->shape);
}

static void write_recurrent(export_call *call)
{
    const recurrent_attrs *attrs = call->attrs;
    gate_order gates = operators[attrs->cell].gates;
    int64_t hidden = rows_of_gate(call, call->inputs[weight_input(0, WEIGHT_HH)], gates);
    onnx_value *inputs[NODE_INPUT_COUNT], *outputs[RECURRENT_RECORDS] = {0};
    inputs[NODE_X] = onnx_input_as(call, RECURRENT_X, working_dtype(call));
    inputs[NODE_W] = joined_weights(call, WEIGHT_IH, WEIGHT_IH, gates);
    inputs[NODE_R] = joined_weights(call, WEIGHT_HH, WEIGHT_HH, gates);
    inputs[NODE_B] = joined_weights(call, BIAS_IH, BIAS_HH, gates);
    inputs[NODE_LENGTHS] = onnx_input_as(call, RECURRENT_LENGTHS, WK_INT32);
    inputs[NODE_H] = onnx_input_as(call, RECURRENT_H0, working_dtype(call));
    inputs[NODE_C] = onnx_input_as(call, RECURRENT_C0, working_dtype(call));
    inputs[NODE_P] = joined_weights(call, PEEPHOLE, PEEPHOLE, peephole_order);
    if (call->inputs[weight_input(0, WEIGHT_HR)])
        emit_projected_layer(call, inputs, hidden, outputs);
    else
        emit_layer(call, inputs, hidden, outputs);

    for (int i = 0; i < RECURRENT_RECORDS; i++) {
        if (!call->expected[i])
            continue;
        onnx_value *result = i == RECURRENT_Y ? merge_directions(call, outputs[i]) : outputs[i];
        call->outputs[i] = onnx_cast(call, result, working_dtype(call), call->expected[i]->dtype);
    }
}

const symbolic recurrent_symbolics[] = {
    {&recurrent_op, 7, .write = write_recurrent},
    {0},
};
