/* These draw from the thread's generator, which wk_seed restarts. A node's `seed` is not used,
 * since ONNX does not say which values it gives. */
#include "onnx_import/run/operator.h"

enum {
    DRAWS_UNIFORM,
    DRAWS_NORMAL
};

static wk_tensor *standard_draws(const import_call *call)
{
    bool normal = call->row->variant == DRAWS_NORMAL;
    wk_tensor *model = call->row->required_inputs > 0 ? call->inputs[0] : NULL;
    wk_dtype dtype =
        named_result_dtype(call, dtype_attribute(call, "dtype", model ? model->dtype : WK_FLOAT32));
    const wk_tensor_opts opts =
        *WK_OPTS(wk_tensor_opts, .dtype = dtype, .device = model ? model->device : WK_CPU);
    if (!model && !require_attribute(call, "shape"))
        return NULL;
    wk_tensor *shape = model ? wk_shape_tensor(model) : int_vector(ints_attribute(call, "shape"));
    return unplaced(normal ? wk_randn_dynamic(shape, &opts) : wk_rand_dynamic(shape, &opts));
}

static void import_random(import_call *call)
{
    bool normal = call->row->variant == DRAWS_NORMAL;
    double offset = real_attribute(call, normal ? "mean" : "low", 0);
    double scale =
        normal ? real_attribute(call, "scale", 1) : real_attribute(call, "high", 1) - offset;
    wk_tensor *draws = standard_draws(call);
    call->outputs[0] =
        offset == 0 && scale == 1 ? draws : wk_add_alpha(wk_scalar(offset), draws, scale);
}

static void import_bernoulli(import_call *call)
{
    wk_tensor *probabilities = call->inputs[0];
    wk_dtype dtype = named_result_dtype(call, dtype_attribute(call, "dtype", probabilities->dtype));
    call->outputs[0] = wk_to(wk_bernoulli(wk_detach(probabilities), NULL), dtype);
}

static void import_multinomial(import_call *call)
{
    wk_tensor *logits = call->inputs[0];
    if (!check_rank(logits, 2, 2, "the input"))
        return;
    wk_tensor *draws = wk_multinomial(wk_softmax(wk_detach(logits), 1),
                                      int_attribute(call, "sample_size", 1), true, NULL);
    call->outputs[0] = wk_to(draws, dtype_attribute(call, "dtype", WK_INT32));
}

const onnx_operator random_operators[] = {
    {"RandomUniform", 1, import_random, 0, .variant = DRAWS_UNIFORM},
    {"RandomUniformLike", 1, import_random, 1, .variant = DRAWS_UNIFORM},
    {"RandomNormal", 1, import_random, 0, .variant = DRAWS_NORMAL},
    {"RandomNormalLike", 1, import_random, 1, .variant = DRAWS_NORMAL},
    {"Bernoulli", 15, import_bernoulli, .required_inputs = 1},
    {"Multinomial", 7, import_multinomial, .required_inputs = 1},
    {0},
};
