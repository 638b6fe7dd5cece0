#include "libtensor/ops/random.h"

#include <float.h>
#include <math.h>

#include "onnx_export/positions.h"
#include "onnx_export/symbolics/sort_nodes.h"

/* From this opset on, Dropout is the only random operator that ONNX Runtime 1.26 has. */
enum {
    DROPOUT_ONLY_OPSET = 22
};

static term filled(export_call *call, extents shape, wk_dtype dtype, double value)
{
    return (term){call, onnx_expand(call, onnx_scalar(call, value, dtype), dtype, shape), dtype};
}

/* Returns the result and stores the mask. */
static term dropout_node(term x, double p, term *kept)
{
    export_call *call = x.call;
    onnx_value *outputs[2];
    emit_multi(call, "Dropout",
               VALUES(x.value, onnx_scalar(call, p, WK_FLOAT32), onnx_scalar(call, 1, WK_BOOL)),
               NULL, outputs, 2);
    *kept = (term){call, outputs[1], WK_BOOL};
    return (term){call, outputs[0], x.dtype};
}

/* Each binary digit of each number is one element of a mask. The lowest comes first, since the
 * first element of a mask hardly changes from run to run in ONNX Runtime. */
static term uniform_from_masks(export_call *call, extents shape, wk_dtype dtype)
{
    int digits = dtype == WK_FLOAT64 ? DBL_MANT_DIG : FLT_MANT_DIG;
    double worths[DBL_MANT_DIG];
    for (int i = 0; i < digits; i++)
        worths[i] = ldexp(1, i - digits);
    term worth = {call,
                  onnx_constant(call, wk_from_array(worths, WK_FLOAT64, WK_DIMS(digits),
                                                    WK_OPTS(wk_tensor_opts, .dtype = dtype))),
                  dtype};
    if (shape.count == WK_MAX_DIMS) {
        refuse(call, "it needs one more dimension than a tensor can have");
        return worth;
    }
    term kept;
    dropout_node(
        filled(call, extents_with(shape, shape.count, fixed_extent(digits)), WK_FLOAT32, 0), 0.5,
        &kept);
    term parts = term_mul(term_cast(kept, dtype), worth);
    /* ONNX Runtime ignores a negative axis of an empty tensor. */
    parts.value = onnx_reduce(call, "ReduceSum", parts.value, WK_DIMS(shape.count), false);
    return parts;
}

/* The Box-Muller transform. */
static term normal_from_masks(export_call *call, extents shape, wk_dtype dtype)
{
    term rest = term_plus(term_neg(uniform_from_masks(call, shape, dtype)), 1);
    term radius = term_unary("Sqrt", term_times(term_unary("Log", rest), -2));
    term angle = term_times(uniform_from_masks(call, shape, dtype), 2 * M_PI);
    return term_mul(radius, term_unary("Sin", angle));
}

/* Standard noise in the shape of an input or expected result. */
static term noise_like(export_call *call, bool normal, const onnx_value *model, wk_dtype dtype)
{
    dtype = dtype == WK_FLOAT64 ? dtype : WK_FLOAT32;
    extents shape = model->shape;
    if (call->opset >= DROPOUT_ONLY_OPSET)
        return (normal ? normal_from_masks : uniform_from_masks)(call, shape, dtype);
    if (shape.count == 0 || !are_fixed(shape))
        return term_unary(normal ? "RandomNormalLike" : "RandomUniformLike",
                          filled(call, shape, dtype, 0));
    wk_dims sizes = fixed_sizes(call, shape, "the shape");
    return (term){call,
                  emit(call, normal ? "RandomNormal" : "RandomUniform", NULL, 0,
                       WITH(INTS_ATTR("shape", sizes), INT_ATTR("dtype", onnx_dtype_code(dtype)))),
                  dtype};
}

static void write_noise(export_call *call)
{
    const noise_attrs *attrs = call->attrs;
    term noise = noise_like(call, call->op == &normal_op, call->expected[0], attrs->dtype);
    noise = term_times_attribute(noise, &attrs->scale);
    bool is_moved = varying_attribute(call, &attrs->offset) || attrs->offset != 0;
    set_output(is_moved ? term_add(noise, term_attribute(noise, &attrs->offset)) : noise);
}

/* How many integers there are to draw from, in float64. */
static term range_width(export_call *call)
{
    const randint_attrs *attrs = call->attrs;
    extent width = extent_sub(attrs->high, attrs->low);
    const int64_t widest = (int64_t)1 << 52;
    if (surely_at_least(width, widest + 1))
        refuse(call, "RandomUniform cannot tell more than %" PRId64 " values apart", widest);
    return term_cast(term_extent(call, width), WK_FLOAT64);
}

static void write_randint(export_call *call)
{
    const randint_attrs *attrs = call->attrs;
    term width = range_width(call);
    term noise = noise_like(call, false, call->expected[0], WK_FLOAT64);
    term steps = term_unary("Floor", term_mul(noise, width));
    set_output(term_add(term_cast(steps, WK_INT64), term_extent(call, attrs->low)));
}

/* Where the `count` largest keys are along the last dimension, largest first. */
static onnx_value *largest_keys(term keys, extents shape, extent count)
{
    onnx_value *outputs[2];
    emit_topk(keys, shape, &(topk_attrs){count, shape.count - 1, true}, outputs);
    return outputs[1];
}

static void write_randperm(export_call *call)
{
    const onnx_value *result = call->expected[0];
    if (is_fixed_at(result->shape.items[0], 0))
        call->outputs[0] = onnx_ints(call, WK_NO_DIMS);
    else
        call->outputs[0] = largest_keys(noise_like(call, false, result, WK_FLOAT64), result->shape,
                                        result->shape.items[0]);
}

static void write_bernoulli(export_call *call)
{
    term p = term_widened(input_term(call, 0));
    set_output(term_less(noise_like(call, false, call->inputs[0], p.dtype), p));
}

/* Each sample is the number of running sums of the weights that a uniform point has passed. */
static onnx_value *samples_from_noise(export_call *call)
{
    term weights = term_cast(input_term(call, 0), WK_FLOAT64);
    term sums = term_binary("CumSum", weights, term_integer(call, 1));
    term totals = {call, onnx_slice(call, sums.value, 1, -1, INT64_MAX), WK_FLOAT64};
    term points = term_mul(noise_like(call, false, call->expected[0], WK_FLOAT64), totals);
    sums.value = onnx_unsqueeze(call, sums.value, WK_DIMS(1));
    points.value = onnx_unsqueeze(call, points.value, WK_DIMS(2));
    term passed = term_cast(term_at_most(sums, points), WK_INT64);
    return onnx_reduce(call, "ReduceSum", passed.value, WK_DIMS(2), false);
}

/* Without replacement: the order of log-weights plus Gumbel noise is that of repeated draws. */
static void write_multinomial(export_call *call)
{
    const multinomial_attrs *attrs = call->attrs;
    /* Multinomial takes its count as an attribute, and ONNX Runtime's needs a row. */
    bool suits_operator = is_fixed(attrs->count) && !may_vanish(call->inputs[0]->shape.items[0]);
    if (attrs->replacement && call->opset >= (suits_operator ? DROPOUT_ONLY_OPSET : 11)) {
        call->outputs[0] = samples_from_noise(call);
        return;
    }
    term logs = term_cast(term_unary("Log", term_widened(input_term(call, 0))), WK_FLOAT32);
    if (attrs->replacement) {
        int64_t count = fixed_size(call, attrs->count, "without CumSum, the number of samples");
        call->outputs[0] = emit(
            call, "Multinomial", VALUES(logs.value),
            WITH(INT_ATTR("dtype", onnx_dtype_code(WK_INT64)), INT_ATTR("sample_size", count)));
        return;
    }
    term noise = noise_like(call, false, call->inputs[0], WK_FLOAT32);
    term gumbel = term_neg(term_unary("Log", term_neg(term_unary("Log", noise))));
    call->outputs[0] = largest_keys(term_add(logs, gumbel), call->inputs[0]->shape, attrs->count);
}

/* Sets dropout's second output, and returns it in the dtype of `x`. */
static term set_factors(term x, term kept)
{
    const dropout_attrs *attrs = x.call->attrs;
    term factors = term_times(term_cast(kept, x.dtype), dropout_scale(attrs->p));
    x.call->outputs[1] = term_cast(factors, x.call->inputs[0]->dtype).value;
    return factors;
}

/* Before opset 12 a runtime treats Dropout as doing nothing. */
static void write_dropout_from_noise(export_call *call)
{
    const dropout_attrs *attrs = call->attrs;
    term x = term_widened(input_term(call, 0));
    term kept = term_not(term_below(noise_like(call, false, call->inputs[0], x.dtype), attrs->p));
    x = term_cast(term_mul(x, set_factors(x, kept)), call->inputs[0]->dtype);
    call->outputs[0] = x.value;
}

static void write_dropout(export_call *call)
{
    const dropout_attrs *attrs = call->attrs;
    if ((float)attrs->p == 1) {
        write_dropout_from_noise(call);
        return;
    }
    term kept;
    term result = dropout_node(term_for_node(input_term(call, 0)), attrs->p, &kept);
    set_factors(result, kept);
    call->outputs[0] = term_cast(result, call->inputs[0]->dtype).value;
}

const symbolic random_symbolics[] = {
    {&uniform_op, 7, .write = write_noise},
    {&normal_op, 7, .write = write_noise},
    {&randint_op, 7, .write = write_randint},
    {&randperm_op, 7, .write = write_randperm},
    {&bernoulli_op, 7, .write = write_bernoulli},
    {&multinomial_op, 7, .write = write_multinomial},
    {&dropout_op, 7, .write = write_dropout_from_noise},
    {&dropout_op, 12, .write = write_dropout},
    {0},
};
