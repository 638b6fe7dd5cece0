#include "samples/samples.h"

#define TRAINING WK_OPTS(wk_batch_norm_opts, .training = true, .momentum = 0.9)

static wk_tensor *channels_last(wk_tensor *x)
{
    return wk_transpose(x, 1, 2);
}

SAMPLE_CALL(batch_norm_of_pixels,
            wk_batch_norm(channels_last(x[0]), NULL, NULL, x[1], x[2], TRAINING))
SAMPLE_CALL(batch_norm_of_planes, wk_batch_norm(x[0], NULL, NULL, x[1], x[2], TRAINING))
SAMPLE_CALL(batch_norm_as_given,
            wk_batch_norm(channels_last(x[0]), wk_detach(x[1]), wk_detach(x[2]), x[3], x[4], NULL))
SAMPLE_CALL(group_norm_of_pixels, wk_group_norm(channels_last(x[0]), 4, x[1], x[2], NULL))
SAMPLE_CALL(layer_norm_of_rows, wk_layer_norm(x[0], wk_shape(x[1]), x[1], x[2], NULL))
SAMPLE_CALL(rms_norm_of_rows, wk_rms_norm(x[0], wk_shape(x[1]), x[1], NULL))

/* The mean dwarfs the spread. */
static wk_tensor *batch_norm_variance(wk_tensor *const *x)
{
    wk_tensor *mean = wk_zeros_like(x[1], NULL), *variance = wk_clone(x[1]);
    wk_batch_norm(x[0], mean, variance, NULL, NULL, TRAINING);
    return variance;
}

const sample large_norm_samples[] = {
    SAMPLE_WITH(batch_norm_of_pixels, "[3,50,40] [40] [40]", SAMPLE_EVERY_FORM),
    SAMPLE(batch_norm_of_pixels, "[3,1400,12]:3..5 [12] [12]"),
    SAMPLE_WITH(batch_norm_of_planes, "[5,2,1700] [2] [2]", SAMPLE_EVERY_FORM),
    SAMPLE(batch_norm_as_given, "[2,2200,8] [8] [8]:0.5..2 [8] [8]"),
    SAMPLE(batch_norm_variance, "float32[9000,5]:9999..10001 float32[5]:0.5..2"),
    SAMPLE(batch_norm_variance, "float32[300,8]:9999..10001 float32[8]:0.5..2"),
    SAMPLE(group_norm_of_pixels, "[2,4200,8]:3..5 [8] [8]"),
    SAMPLE(group_norm_of_pixels, "[3,10,280] [280] [280]"),
    SAMPLE_WITH(layer_norm_of_rows, "[70,128] [128] [128]", SAMPLE_EVERY_FORM),
    SAMPLE(layer_norm_of_rows, "[4200,8] [8] [8]"),
    SAMPLE(layer_norm_of_rows, "[3,2501]:9..11 [2501] [2501]"),
    SAMPLE(rms_norm_of_rows, "[5,1300] [1300]"),
    {0},
};
