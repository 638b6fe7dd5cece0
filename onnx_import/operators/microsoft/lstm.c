/* DynamicQuantizeLSTM. It quantizes its hidden state anew at each step, so wk_lstm cannot serve. */
#include <math.h>
#include <strings.h>

#include "onnx_import/operators/microsoft/quantized_matmul.h"
#include "onnx_import/operators/tensors.h"

enum {
    SEQUENCE,
    INPUT_WEIGHTS,
    HIDDEN_WEIGHTS,
    BIASES,
    LENGTHS,
    INITIAL_H,
    INITIAL_C,
    PEEPHOLES,
    INPUT_SCALE,
    INPUT_ZERO,
    HIDDEN_SCALE,
    HIDDEN_ZERO
};

/* ONNX's order. The first three also have peepholes. */
enum {
    INPUT_GATE,
    OUTPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    GATE_COUNT
};

/* One direction. */
typedef struct lstm {
    int64_t size;
    double clip;
    bool couples_gates;
    quantization hidden_weights;
    wk_tensor *peepholes; /* or NULL */
    wk_tensor *lengths;   /* [batch, 1], or NULL */
} lstm;

static bool check_lstm(const import_call *call, int directions)
{
    static const char *const usual[] = {"Sigmoid", "Tanh", "Tanh"};
    string_list names = strings_attribute(call, "activations");
    for (int64_t i = 0; i < names.count && !failed(); i++) {
        if (strcasecmp(names.items[i], usual[i % 3]) != 0)
            refuse_node(call, "the activation \"%.100s\" in that place", names.items[i]);
    }
    for (int i = INPUT_SCALE; i <= HIDDEN_ZERO; i++) {
        if (!call->inputs[i])
            return fail(WK_ERROR_FORMAT, "input %d is omitted", i);
    }
    int64_t size = int_attribute(call, "hidden_size", 0);
    if (size < 1 || size > INT32_MAX)
        return fail(WK_ERROR_SHAPE, "hidden_size is %" PRId64 ", and must be from 1 to %d", size,
                    INT32_MAX);
    const wk_tensor *x = call->inputs[SEQUENCE];
    return !failed() && check_rank(x, 3, 3, "X") &&
           check_shape(call->inputs[INPUT_WEIGHTS],
                       WK_DIMS(directions, x->sizes[2], GATE_COUNT * size), "W") &&
           check_shape(call->inputs[HIDDEN_WEIGHTS], WK_DIMS(directions, size, GATE_COUNT * size),
                       "R");
}

static wk_tensor *part_for(const import_call *call, int input, int direction)
{
    return call->inputs[input] ? wk_select(call->inputs[input], 0, direction) : NULL;
}

static quantization weights_for(const import_call *call, int input, int scale, int direction)
{
    return (quantization){part_for(call, input, direction), part_for(call, scale, direction),
                          part_for(call, scale + 1, direction)};
}

static wk_tensor *gate_input(const lstm *self, wk_tensor *sums, int gate, wk_tensor *c)
{
    wk_tensor *x = wk_narrow(sums, 1, gate * self->size, self->size);
    if (self->peepholes && gate != CELL_GATE)
        x = wk_add(x, wk_mul(c, wk_narrow(self->peepholes, 0, gate * self->size, self->size)));
    return isinf(self->clip) ? x : wk_hardtanh(x, -self->clip, self->clip);
}

/* What a step takes. The first three are its state, and are [batch, size]. */
enum {
    LAST_H,
    LAST_C,
    LAST_OUTPUT,
    FROM_INPUT,
    STEP_NUMBER
};

/* Gives the next state, and the output. Samples that have ended give zeros, and keep h and c. */
static wk_tensors take_step(wk_tensors inputs, void *user)
{
    const lstm *self = user;
    wk_tensor *const *in = inputs.items;
    wk_tensor *sums =
        dequantized_product(quantize_to_fit(in[LAST_OUTPUT]), self->hidden_weights, in[FROM_INPUT]);
    wk_tensor *input = wk_sigmoid(gate_input(self, sums, INPUT_GATE, in[LAST_C]));
    wk_tensor *forget = self->couples_gates
                            ? wk_sub(wk_scalar(1), input)
                            : wk_sigmoid(gate_input(self, sums, FORGET_GATE, in[LAST_C]));
    wk_tensor *cell = wk_tanh(gate_input(self, sums, CELL_GATE, NULL));
    wk_tensor *c = wk_add(wk_mul(forget, in[LAST_C]), wk_mul(input, cell));
    wk_tensor *h = wk_mul(wk_sigmoid(gate_input(self, sums, OUTPUT_GATE, c)), wk_tanh(c));
    if (!self->lengths)
        return WK_TENSORS(h, c, h, h);
    wk_tensor *active = wk_gt(self->lengths, in[STEP_NUMBER]);
    wk_tensor *output = wk_where(active, h, wk_scalar(0));
    return WK_TENSORS(wk_where(active, h, in[LAST_H]), wk_where(active, c, in[LAST_C]), output,
                      output);
}

/* [steps, 1, 1]: the number of each step. */
static wk_tensor *step_numbers(wk_tensor *x)
{
    return laid_along(positions_along(x, 0), 0, 3);
}

/* Reverses each sample's steps, and leaves its padding. `lengths` is NULL or [batch, 1]. */
static wk_tensor *reversed(wk_tensor *x, wk_tensor *lengths)
{
    if (!lengths)
        return wk_flip(x, WK_DIMS(0));
    wk_tensor *steps = step_numbers(x);
    wk_tensor *mirrored = wk_sub(wk_sub(lengths, steps), wk_scalar_int(1));
    wk_tensor *places = wk_where(wk_lt(steps, lengths), mirrored, steps);
    return wk_gather(x, 0, wk_expand_dynamic(places, wk_shape_tensor(x)));
}

/* What the inputs and the biases add to the gates, as [steps, batch, gates * size]. Steps after
 * the end of all samples have no say in the scale. */
static wk_tensor *input_terms(const import_call *call, int direction, wk_tensor *lengths)
{
    wk_tensor *x = call->inputs[SEQUENCE], *biases = part_for(call, BIASES, direction);
    if (lengths)
        x = wk_masked_fill(x, wk_ge(step_numbers(x), wk_max(lengths)), 0);
    if (biases)
        biases = wk_sum(wk_reshape(biases, WK_DIMS(2, -1)), WK_DIMS(0), false);
    return dequantized_product(quantize_to_fit(x),
                               weights_for(call, INPUT_WEIGHTS, INPUT_SCALE, direction), biases);
}

/* Stores the outputs, the last hidden state and the last cell state in `results`. */
static void run_direction(const import_call *call, int direction, bool backwards,
                          wk_tensor *results[3])
{
    wk_tensor *lengths = call->inputs[LENGTHS];
    lengths = lengths ? wk_unsqueeze(widened_integers(lengths, "sequence_lens"), 1) : NULL;
    wk_tensor *terms = input_terms(call, direction, lengths);
    lstm self = {int_attribute(call, "hidden_size", 0),
                 real_attribute(call, "clip", INFINITY),
                 int_attribute(call, "input_forget", 0) != 0,
                 weights_for(call, HIDDEN_WEIGHTS, HIDDEN_SCALE, direction),
                 part_for(call, PEEPHOLES, direction),
                 lengths};
    wk_tensor *zeros =
        full_of(EXTENTS(extent_along(terms, 1), fixed_extent(self.size)), WK_FLOAT32, 0);
    wk_tensor *h = call->inputs[INITIAL_H] ? part_for(call, INITIAL_H, direction) : zeros;
    wk_tensor *c = call->inputs[INITIAL_C] ? part_for(call, INITIAL_C, direction) : zeros;
    wk_tensor *steps = backwards ? reversed(terms, lengths) : terms;
    wk_tensors last = wk_scan(take_step, &self, WK_TENSORS(h, c, h),
                              WK_TENSORS(steps, positions_along(terms, 0)), NULL);
    wk_tensor *y = wk_tensor_at(last, last.count - 1);
    results[0] = backwards ? reversed(y, lengths) : y;
    results[1] = wk_tensor_at(last, LAST_H);
    results[2] = wk_tensor_at(last, LAST_C);
}

/* The activations that are allowed have no use for `activation_alpha` and `activation_beta`. */
static void import_dynamic_quantize_lstm(import_call *call)
{
    wk_direction way = (wk_direction)choice_attribute(
        call, "direction", CHOICES("forward", "reverse", "bidirectional"));
    int count = way == WK_BIDIRECTIONAL ? 2 : 1;
    if (!check_lstm(call, count))
        return;
    wk_tensor *results[2][3] = {0};
    for (int direction = 0; direction < count; direction++)
        run_direction(call, direction, direction == 1 || way == WK_REVERSE, results[direction]);
    for (int i = 0; i < 3; i++) {
        wk_tensor *both[] = {results[0][i], results[1][i]};
        call->outputs[i] = wk_stack((wk_tensors){both, count}, i == 0 ? 1 : 0);
    }
}

const onnx_operator microsoft_lstm_operators[] = {
    {"DynamicQuantizeLSTM", 1, import_dynamic_quantize_lstm, 3, .optional_inputs = 9,
     .weights = INPUT(BIASES) | INPUT(PEEPHOLES),
     .attributes = "activation_alpha activation_beta activations clip direction hidden_size "
                   "input_forget",
     .quantized = INPUT(1) | INPUT(2) | INPUTS_FROM(INPUT_SCALE)},
    {0},
};
