#include "samples/samples.h"

SAMPLE_CALL(elementwise_lerp, wk_lerp(x[0], x[1], x[2]))
SAMPLE_CALL(elementwise_masked, wk_where(wk_gt(x[0], wk_scalar(0)), x[0], x[1]))
SAMPLE_CALL(elementwise_gelu, wk_gelu(x[0]))
SAMPLE_CALL(elementwise_transposed, wk_contiguous(wk_permute(x[0], WK_DIMS(0, 2, 3, 1))))
SAMPLE_CALL(elementwise_transposed_cast, wk_copy_(wk_clone(x[0]), wk_t(x[1])))

/* These show where a driver's own functions would be off. */
SAMPLE_CALL(elementwise_far_sine, wk_sin(x[0]))
SAMPLE_CALL(elementwise_power_of_negative, wk_pow(x[0], wk_floor(x[1])))

static wk_tensor *elementwise_whole_quotients(wk_tensor *const *x)
{
    wk_tensor *n = wk_to(x[0], WK_FLOAT32), *square = wk_square(n);
    return wk_to(wk_add(wk_div(square, n), wk_sqrt(square)), WK_INT32);
}

static wk_tensor *elementwise_near_zero(wk_tensor *const *x)
{
    wk_tensor *tiny = wk_mul(wk_detach(x[0]), wk_scalar(1e-7));
    return wk_div(wk_tanh(wk_expm1(wk_log1p(tiny))), tiny);
}

/* Its quotients have zeros of both signs, infinities and NaN. */
static wk_tensor *elementwise_special_values(wk_tensor *const *x)
{
    wk_tensor *a = wk_div(x[0], x[1]), *b = wk_div(x[1], x[0]);
    return wk_stack(WK_TENSORS(wk_maximum(a, b), wk_pow(a, b), wk_relu(a), wk_exp(a), wk_log(a),
                               wk_sqrt(a), wk_tanh(a), wk_sigmoid(a), wk_erf(a)),
                    0);
}

/* Two steps from x[0], for the gradient x[1] times the parameter. The result is the move. */
static wk_tensor *two_steps(wk_tensor *const *x, wk_optimizer *(*make)(wk_tensors parameters))
{
    wk_tensor *start = wk_detach(x[0]), *p = wk_requires_grad_(wk_clone(start), true);
    wk_optimizer *optimizer = make(WK_TENSORS(p));
    for (int step = 0; step < 2; step++) {
        wk_zero_grad(optimizer);
        wk_backward(wk_sum(wk_mul(wk_square(p), wk_detach(x[1])), WK_NO_DIMS, false));
        wk_step(optimizer);
    }
    return wk_sub(wk_detach(p), start);
}

#define UPDATE_SAMPLE(name, kind, ...)                                                    \
    static wk_optimizer *make_##name(wk_tensors parameters)                               \
    {                                                                                     \
        return wk_##kind(parameters, WK_OPTS(wk_##kind##_opts, .lr = 0.25, __VA_ARGS__)); \
    }                                                                                     \
    SAMPLE_CALL(name, two_steps(x, make_##name))

UPDATE_SAMPLE(update_sgd, sgd, .momentum = 0)
UPDATE_SAMPLE(update_sgd_dampened, sgd, .momentum = 0.9, .dampening = 0.3, .maximize = true)
UPDATE_SAMPLE(update_sgd_nesterov, sgd, .momentum = 0.9, .nesterov = true, .weight_decay = 0.2)
UPDATE_SAMPLE(update_adam, adam, .weight_decay = 0.2, .eps = 0.1)
UPDATE_SAMPLE(update_adamw_amsgrad, adamw, .weight_decay = 0.2, .beta2 = 0.5, .amsgrad = true)
UPDATE_SAMPLE(update_rmsprop, rmsprop, .alpha = 0.7, .eps = 0.1)
UPDATE_SAMPLE(update_rmsprop_centered, rmsprop, .alpha = 0.7, .momentum = 0.5, .centered = true)
UPDATE_SAMPLE(update_adagrad, adagrad, .initial_accumulator_value = 0.3, .lr_decay = 0.1)

#define UPDATE_INPUTS "[7,149]:1..2 [149]:0.2..0.6"

const sample large_elementwise_samples[] = {
    SAMPLE_WITH(elementwise_lerp, "[5,3,76] [76] [5,3,1]:0..1", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(elementwise_masked, "[3,401] [3,401]", SAMPLE_EVERY_FORM),
    SAMPLE(elementwise_gelu, "[70001]:-6..6"),
    SAMPLE_WITH(elementwise_transposed, "[2,40,5,13]", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(elementwise_transposed_cast, "[35,67] int16[67,35]:-99..99", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(elementwise_far_sine, "[999]:-1e9..1e9", SAMPLE_FIXED_DTYPE),
    SAMPLE(elementwise_power_of_negative, "[999]:-2..-0.5 [999]:-3..4"),
    SAMPLE_WITH(elementwise_whole_quotients, "int32[999]:1..4000", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(elementwise_near_zero, "[999]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(elementwise_special_values, "int32[999]:-2..2 int32[999]:-1..1",
                SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(update_sgd, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(update_sgd_dampened, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    SAMPLE(update_sgd_nesterov, UPDATE_INPUTS),
    SAMPLE_WITH(update_adam, UPDATE_INPUTS, SAMPLE_EVERY_FORM),
    SAMPLE_WITH(update_adamw_amsgrad, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(update_rmsprop, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(update_rmsprop_centered, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(update_adagrad, UPDATE_INPUTS, SAMPLE_FIXED_DTYPE),
    {0},
};
