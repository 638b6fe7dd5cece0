/* The gate arithmetic of one hidden unit of one sequence. A vec4 has an element for each gate: an
 * LSTM's i, f, g and o, or a GRU's r, z and n. The backward pass computes the gates again from
 * their sums. A step past a sequence's length leaves zeros wherever a weight's gradient reads. */
#include "elementary.glsl"
#include "recurrent_place.glsl"

CONSTANT(0, GATES);
CONSTANT(1, IS_PLAIN); /* it has the default activations, and no clip, peephole or coupling */
CONSTANT(2, RESETS_FIRST);

const bool IS_GRU = GATES == 3, IS_LSTM = GATES == 4;

/* The values of activation_role and of wk_activation_kind. */
const uint ROLE_GATE = 0, ROLE_CANDIDATE = 1, ROLE_OUTPUT = 2;
const uint SIGMOID = 1, TANH = 2, RELU = 3, AFFINE = 4, LEAKY_RELU = 5, THRESHOLDED_RELU = 6,
           SCALED_TANH = 7, HARD_SIGMOID = 8, ELU = 9, SOFTSIGN = 10, SOFTPLUS = 11;

struct activated {
    float value, slope;
};

activated with_sigmoid(const float x)
{
    float y = sigmoid_of(x);
    return activated(y, y * (1 - y));
}

activated with_tanh(const float x, const float alpha, const float beta)
{
    float y = tanh_of(beta * x);
    return activated(alpha * y, alpha * beta * (1 - y * y));
}

activated with_function(const gate_function f, const float x)
{
    float line = f.alpha * x + f.beta, y;
    switch (f.kind) {
    case SIGMOID:
        return with_sigmoid(x);
    case RELU:
    case THRESHOLDED_RELU:
        return x <= (f.kind == RELU ? 0 : f.alpha) ? activated(0, 0) : activated(x, 1);
    case AFFINE:
        return activated(line, f.alpha);
    case LEAKY_RELU:
        return x > 0 ? activated(x, 1) : activated(x * f.alpha, f.alpha);
    case HARD_SIGMOID:
        return activated(clamped(line, 0, 1), line >= 0 && line <= 1 ? f.alpha : 0);
    case ELU:
        y = f.alpha * expm1_of(x);
        return x > 0 ? activated(x, 1) : activated(y, y + f.alpha);
    case SOFTSIGN:
        y = 1 / (1 + abs(x));
        return activated(x * y, y * y);
    case SOFTPLUS:
        return activated(log1p_exp(x), sigmoid_of(x));
    default:
        return with_tanh(x, f.kind == TANH ? 1 : f.alpha, f.kind == TANH ? 1 : f.beta);
    }
}

activated activate(const uint role, const float x)
{
    if (IS_PLAIN != 0)
        return role == ROLE_GATE ? with_sigmoid(x) : with_tanh(x, 1, 1);
    float clip = role == ROLE_OUTPUT ? INFINITY : args.clip;
    activated y = with_function(way.activations[role], clamped(x, -clip, clip));
    return activated(y.value, abs(x) > clip ? 0 : y.slope);
}

vec4 load_gates(const address rows, const uint row, const uint count)
{
    vec4 gates = vec4(0);
    UNROLLED (g, count)
        gates[g] = load_unit(rows, row * count + g, args.hidden);
    return gates;
}

void store_gates(const address rows, const uint row, const uint count, const vec4 gates)
{
    UNROLLED (g, count)
        store_unit(rows, row * count + g, args.hidden, gates[g]);
}

vec4 input_bias, hidden_bias, peephole; /* the last for i, f and o */

bool peeps()
{
    return IS_LSTM && IS_PLAIN == 0 && way.peephole != 0;
}

bool is_coupled()
{
    return IS_PLAIN == 0 && args.is_coupled != 0;
}

void enter_cell()
{
    input_bias = way.bias_ih != 0 ? load_gates(way.bias_ih, 0, GATES) : vec4(0);
    hidden_bias = way.bias_hh != 0 ? load_gates(way.bias_hh, 0, GATES) : vec4(0);
    peephole = peeps() ? load_gates(way.peephole, 0, 3) : vec4(0);
}

float peep(const uint which, const float x, const float sum)
{
    return peeps() ? fma(peephole[which], x, sum) : sum;
}

/* ---- Forward ---- */

/* For a GRU that resets first: records and returns r * h. */
float reset_state(const int step, const float unbiased_sum, const float h)
{
    float r = activate(ROLE_GATE, unbiased_sum + input_bias.x + hidden_bias.x).value;
    float memory = is_running(step) ? r * h : 0;
    store_unit(way.memory, row_of(step), args.hidden, memory);
    return memory;
}

float advance_lstm(inout vec4 sums, inout float c)
{
    sums.xy = vec2(peep(0, c, sums.x), peep(1, c, sums.y));
    float i = activate(ROLE_GATE, sums.x).value;
    float f = is_coupled() ? 1 - i : activate(ROLE_GATE, sums.y).value;
    c = fma(f, c, i * activate(ROLE_CANDIDATE, sums.z).value);
    sums.w = peep(2, c, sums.w);
    return activate(ROLE_GATE, sums.w).value * activate(ROLE_OUTPUT, c).value;
}

/* Takes a step from the products with the input and with h, and records it. It returns the new h,
 * before any projection, or 0 past the sequence's length. */
float advance(const int step, vec4 from_x, vec4 from_h, const float h, inout float c)
{
    from_x += input_bias;
    from_h += hidden_bias;
    vec4 sums = from_x + from_h;
    float memory = IS_LSTM ? c : from_h.z, new_c = c, new_h;
    if (IS_LSTM) {
        new_h = advance_lstm(sums, new_c);
    } else if (IS_GRU) {
        if (RESETS_FIRST == 0)
            sums.z = fma(activate(ROLE_GATE, sums.x).value, from_h.z, from_x.z);
        float n = activate(ROLE_CANDIDATE, sums.z).value;
        new_h = fma(activate(ROLE_GATE, sums.y).value, h - n, n);
    } else {
        new_h = activate(ROLE_CANDIDATE, sums.x).value;
    }
    store_gates(way.sums, row_of(step), GATES, sums);
    if (GATES > 1 && RESETS_FIRST == 0)
        store_unit(way.memory, row_of(step), args.hidden, memory);
    c = is_running(step) ? new_c : c;
    return is_running(step) ? new_h : 0;
}

/* Records the old h, writes the output, and returns the state that follows. */
float emit(const int step, const float old_h, const float new_h)
{
    store_unit(way.old_h, row_of(step), args.state, is_running(step) ? old_h : 0);
    store(args.y, place_in_y(step), WK_FLOAT32, is_running(step) ? new_h : 0);
    return is_running(step) ? new_h : old_h;
}

/* ---- Backward ---- */

struct record {
    vec4 sums;
    float old_h, memory;
};

record load_record(const int step)
{
    uint row = row_of(step);
    return record(load_gates(way.sums, row, GATES),
                  IS_GRU ? load_unit(way.old_h, row, args.state) : 0,
                  GATES > 1 ? load_unit(way.memory, row, args.hidden) : 0);
}

float load_y_grad(const int step)
{
    return args.y != 0 && is_running(step) ? load(args.y, place_in_y(step), WK_FLOAT32) : 0;
}

vec4 retreat_lstm(const record past, const float dh, inout float dc, out vec4 peephole_grad)
{
    activated i = activate(ROLE_GATE, past.sums.x), g = activate(ROLE_CANDIDATE, past.sums.z);
    activated f = is_coupled() ? activated(1 - i.value, 0) : activate(ROLE_GATE, past.sums.y);
    activated o = activate(ROLE_GATE, past.sums.w);
    float old_c = past.memory, c = fma(f.value, old_c, i.value * g.value);
    activated k = activate(ROLE_OUTPUT, c);
    float d_o = dh * k.value * o.slope;
    dc = peep(2, d_o, dc + dh * o.value * k.slope);
    vec4 grads = vec4(dc * (is_coupled() ? g.value - old_c : g.value) * i.slope,
                      dc * old_c * f.slope, dc * i.value * g.slope, d_o);
    dc = peep(0, grads.x, peep(1, grads.y, dc * f.value));
    peephole_grad = vec4(grads.xy * old_c, d_o * c, 0);
    return grads;
}

/* For a GRU that resets first, it leaves out the reset gate. */
vec4 retreat_gru(const record past, inout float dh, out vec4 product_grad)
{
    activated z = activate(ROLE_GATE, past.sums.y), n = activate(ROLE_CANDIDATE, past.sums.z);
    vec4 grads = vec4(0, dh * (past.old_h - n.value) * z.slope, dh * (1 - z.value) * n.slope, 0);
    dh *= z.value;
    activated r = RESETS_FIRST != 0 ? activated(1, 0) : activate(ROLE_GATE, past.sums.x);
    grads.x = RESETS_FIRST != 0 ? 0 : grads.z * past.memory * r.slope;
    product_grad = vec4(grads.xy, grads.z * r.value, 0);
    return grads;
}

/* Turns the gradients of the new states into those of the old ones, less what reaches h through
 * its product. It stores those of the sums, and returns that of the product. */
vec4 retreat(const int step, const record past, inout float dh, inout float dc)
{
    vec4 grads = vec4(0), product_grad = vec4(0), peephole_grad = vec4(0);
    if (is_running(step) && IS_GRU) {
        grads = retreat_gru(past, dh, product_grad);
    } else if (is_running(step)) {
        grads = IS_LSTM ? retreat_lstm(past, dh, dc, peephole_grad)
                        : vec4(dh * activate(ROLE_CANDIDATE, past.sums.x).slope);
        product_grad = grads;
        dh = 0;
    }
    store_gates(way.sums_grad, row_of(step), GATES, grads);
    if (IS_GRU && RESETS_FIRST == 0)
        store_gates(way.product_grad, row_of(step), GATES, product_grad);
    if (peeps())
        store_gates(way.peephole_grad, row_of(step), 3, peephole_grad);
    return product_grad;
}

/* The reset gate's turn, given the gradient of r * h. It returns that of the gate's sum. */
float retreat_reset(const int step, const record past, const float reset_grad, inout float dh)
{
    if (!is_running(step))
        return 0;
    activated r = activate(ROLE_GATE, past.sums.x);
    float grad = reset_grad * past.old_h * r.slope;
    dh += reset_grad * r.value;
    store_unit(way.sums_grad, row_of(step) * GATES, args.hidden, grad);
    return grad;
}
