/* Rules that replace a composition by the one op that computes it. */
#include <float.h>
#include <math.h>

#include "libtensor/ops/activation.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/math.h"
#include "libtensor/ops/norm.h"
#include "libtensor/ops/reduce.h"
#include "trace/passes/rewrite.h"

/* Takes apart the result of a commutative op, one of whose inputs is a number. */
static with_number split_number(const trace_value *value, const op_def *op)
{
    const trace_node *node = made_by(value, op);
    for (int i = 0; node && i < 2; i++) {
        double number = fixed_number(node->inputs[i]);
        if (isfinite(number) && same_sizes(node->inputs[1 - i], value))
            return (with_number){node->inputs[1 - i], number};
    }
    return (with_number){0};
}

with_number split_factor(const trace_value *value)
{
    const trace_node *quotient = made_by(value, &div_op);
    if (!quotient)
        return split_number(value, &mul_op);
    double factor = 1 / fixed_number(quotient->inputs[1]);
    bool fits = isfinite(factor) && same_sizes(quotient->inputs[0], value);
    return (with_number){fits ? quotient->inputs[0] : NULL, factor};
}

static trace_value *argument_of(const trace_value *value, const op_def *op)
{
    const trace_node *node = made_by(value, op);
    return node ? node->inputs[0] : NULL;
}

/* ---- Layer and RMS norm ---- */

/* How many of the last dimensions a mean is over, which it keeps, or 0 for any other value. */
static int trailing_mean_dims(const trace_value *value)
{
    const trace_node *mean = value ? made_by(value, &mean_op) : NULL;
    const reduce_attrs *attrs = mean ? mean->attrs : NULL;
    if (!attrs || !attrs->keepdim)
        return 0;
    int rank = value->shape.count, count = __builtin_popcount(attrs->dims);
    return attrs->dims == (1U << rank) - (1U << (rank - count)) ? count : 0;
}

static bool is_square_of(const trace_value *value, const trace_value *x)
{
    const trace_node *power = made_by(value, &pow_op), *product = made_by(value, &mul_op);
    if (power)
        return power->inputs[0] == x && fixed_number(power->inputs[1]) == 2 && same_sizes(value, x);
    return product && product->inputs[0] == x && product->inputs[1] == x;
}

/* `node` divides x by the root of `radicand`. */
static void try_norm(wk_trace *trace, trace_node *node, trace_value *x, const trace_value *radicand)
{
    with_number sum = split_number(radicand, &add_op);
    norm_attrs attrs = {sum.number, .dims = trailing_mean_dims(sum.value)};
    if (!sum.value || attrs.dims == 0 || attrs.eps < 0 ||
        !is_square_of(argument_of(sum.value, &mean_op), x))
        return;
    const trace_node *difference = made_by(x, &sub_op);
    attrs.centered = difference && trailing_mean_dims(difference->inputs[1]) == attrs.dims &&
                     argument_of(difference->inputs[1], &mean_op) == difference->inputs[0];
    trace_value *mean = trace_new_value(trace, widened_dtype(x->dtype), sum.value->sizes);
    trace_value *inverse_std = trace_new_value(trace, widened_dtype(x->dtype), sum.value->sizes);
    trace_value **outputs = arena_copy(
        trace->memory, TRACE_VALUES(node->outputs[0], mean, inverse_std), sizeof(trace_value *));
    node_become(trace, node, attrs.centered ? &layer_norm_op : &rms_norm_op,
                TRACE_VALUES(attrs.centered ? difference->inputs[0] : x, NULL, NULL), &attrs);
    if (failed())
        return;
    mean->producer = inverse_std->producer = node;
    node->outputs = outputs;
    node->output_count = NORM_INVERSE_STD + 1;
}

/* x, if `value` is 1 / sqrt(x). ONNX has no one operator for that. */
static const trace_value *inverse_root_argument(const trace_value *value)
{
    const trace_node *quotient = made_by(value, &div_op);
    const trace_value *root = argument_of(value, &reciprocal_op);
    if (quotient && fixed_number(quotient->inputs[0]) == 1 &&
        same_sizes(quotient->inputs[1], value))
        root = quotient->inputs[1];
    return root ? argument_of(root, &sqrt_op) : argument_of(value, &rsqrt_op);
}

void recognize_norm(wk_trace *trace, trace_node *node)
{
    if (!is_floating_value(node->outputs[0]))
        return;
    if (node->op == &div_op)
        try_norm(trace, node, node->inputs[0], argument_of(node->inputs[1], &sqrt_op));
    for (int i = 0; i < 2 && node->op == &mul_op; i++)
        try_norm(trace, node, node->inputs[i], inverse_root_argument(node->inputs[1 - i]));
}

/* The norm takes over a product or a sum that follows it, and that node is left to be pruned. */
void recognize_norm_affine(wk_trace *trace, trace_node *node)
{
    (void)trace;
    int role = node->op == &mul_op ? NORM_WEIGHT : NORM_BIAS;
    for (int i = 0; i < 2 && (node->op == &mul_op || node->op == &add_op); i++) {
        trace_value *y = node->inputs[i], *parameter = node->inputs[1 - i];
        trace_node *norm = made_only_for(y, &layer_norm_op);
        if (!norm && role == NORM_WEIGHT)
            norm = made_only_for(y, &rms_norm_op);
        if (!norm || norm->inputs[role] || norm->inputs[NORM_BIAS] || !fixed_tensor(parameter))
            continue;
        int dims = ((const norm_attrs *)norm->attrs)->dims;
        if (!extents_same(parameter->sizes,
                          extents_part(y->sizes, y->sizes.count - dims, y->sizes.count)))
            continue;
        norm->inputs[role] = parameter;
        node->outputs[0]->replacement = y;
        y->uses = node->outputs[0]->uses;
        return;
    }
}

/* ---- GELU and SiLU ---- */

/* Whether `value` is 1 + erf(x / sqrt(2)), with the root rounded to x's dtype. */
static bool is_twice_normal_cdf(const trace_value *value, const trace_value *x)
{
    with_number sum = split_number(value, &add_op);
    with_number scaled = split_factor(argument_of(sum.value, &erf_op));
    double tolerance = is_half(x->dtype)        ? 0x1p-12
                       : x->dtype == WK_FLOAT64 ? DBL_EPSILON
                                                : FLT_EPSILON;
    return sum.number == 1 && scaled.value == x && fabs(scaled.number - sqrt(0.5)) <= tolerance;
}

/* x, if the three factors are x, twice the normal distribution function and a half, in any order.
 */
static trace_value *gelu_argument(trace_value *const *factors)
{
    for (int x = 0; x < 3; x++) {
        for (int half = 0; half < 3; half++) {
            if (half != x && fixed_number(factors[half]) == 0.5 &&
                is_twice_normal_cdf(factors[3 - x - half], factors[x]))
                return factors[x];
        }
    }
    return NULL;
}

void recognize_activation(wk_trace *trace, trace_node *node)
{
    for (int i = 0; i < 2 && node->op == &mul_op && is_floating_value(node->outputs[0]); i++) {
        trace_value *other = node->inputs[1 - i];
        const trace_node *inner = made_by(node->inputs[i], &mul_op);
        trace_value *x =
            inner
                ? gelu_argument(WK_ARRAY(trace_value *, inner->inputs[0], inner->inputs[1], other))
                : NULL;
        if (x && same_sizes(x, node->outputs[0]))
            node_become(trace, node, &gelu_op, TRACE_VALUES(x), NULL);
        else if (argument_of(node->inputs[i], &sigmoid_op) == other)
            node_become(trace, node, &silu_op, TRACE_VALUES(other), NULL);
    }
}
