#include "samples/samples.h"

#define TRAINING WK_OPTS(wk_batch_norm_opts, .training = true, .momentum = 0.3)

SAMPLE_CALL(batch_norm,
            wk_batch_norm(x[0], x[1], x[2], x[3], x[4], WK_OPTS(wk_batch_norm_opts, .eps = 0.1)))
SAMPLE_CALL(batch_norm_frozen, wk_batch_norm(x[0], wk_to(x[1], wk_dtype_of(x[0])),
                                             wk_to(x[2], wk_dtype_of(x[0])), x[3], NULL, NULL))
SAMPLE_CALL(batch_norm_plain, wk_batch_norm(x[0], x[1], x[2], NULL, NULL, NULL))
SAMPLE_CALL(batch_norm_training, wk_batch_norm(x[0], NULL, NULL, x[1], x[2], TRAINING))
SAMPLE_CALL(batch_norm_training_plain, wk_batch_norm(x[0], NULL, NULL, NULL, NULL, TRAINING))
SAMPLE_CALL(instance_norm, wk_instance_norm(x[0], NULL, NULL, x[1], x[2], NULL))
SAMPLE_CALL(instance_norm_plain, wk_instance_norm(x[0], NULL, NULL, NULL, NULL, NULL))
SAMPLE_CALL(group_norm, wk_group_norm(x[0], 3, x[1], x[2], WK_OPTS(wk_group_norm_opts, .eps = 0.1)))
SAMPLE_CALL(group_norm_plain, wk_group_norm(x[0], 2, NULL, NULL, NULL))
SAMPLE_CALL(layer_norm, wk_layer_norm_dynamic(x[0], wk_shape_tensor(x[1]), x[1], x[2], NULL))
SAMPLE_CALL(layer_norm_plain, wk_layer_norm_dynamic(x[0], WK_SIZES(wk_size_of(x[0], -1)), NULL,
                                                    NULL, WK_OPTS(wk_layer_norm_opts, .eps = 0.1)))
SAMPLE_CALL(rms_norm, wk_rms_norm_dynamic(x[0], wk_shape_tensor(x[1]), x[1], NULL))
SAMPLE_CALL(rms_norm_plain,
            wk_rms_norm(x[0], WK_DIMS(5), NULL, WK_OPTS(wk_rms_norm_opts, .eps = 0.1)))
SAMPLE_CALL(local_response_norm,
            wk_local_response_norm(x[0], 4,
                                   WK_OPTS(wk_local_response_norm_opts, .alpha = 0.5, .k = 2)))
SAMPLE_CALL(normalize, wk_normalize(x[0], NULL))

static wk_tensor *batch_norm_running_statistics(wk_tensor *const *x)
{
    wk_tensor *mean = wk_clone(wk_detach(x[1])), *variance = wk_clone(wk_detach(x[2]));
    wk_batch_norm(x[0], mean, variance, NULL, NULL, TRAINING);
    return wk_mul(mean, variance);
}

static wk_tensor *instance_norm_running_statistics(wk_tensor *const *x)
{
    wk_tensor *mean = wk_clone(wk_detach(x[1])), *variance = wk_clone(wk_detach(x[2]));
    wk_instance_norm(x[0], mean, variance, NULL, NULL, NULL);
    return wk_mul(mean, variance);
}

SAMPLE_CALL(group_norm_gradient, sample_gradient(group_norm, x, 3, 0))

const sample norm_samples[] = {
    SAMPLE(batch_norm, "[n,3,m,2] [3] [3]:0.5..2 [3] [3]"),
    SAMPLE(batch_norm_frozen, "[n,19,2] int64[19] int64[19]:1..4 [19]"),
    SAMPLE(batch_norm_plain, "[n,5] [5] [5]:0.5..2"),
    SAMPLE(batch_norm_training, "[n,3,m,3] [3] [3]"),
    SAMPLE(batch_norm_training, "[m,19] [19] [19]"),
    SAMPLE(batch_norm_training_plain, "[n,2,50]"),
    SAMPLE_WITH(batch_norm_running_statistics, "[n,3,m,2] [3] [3]:0.5..2", SAMPLE_NO_GRADIENT),
    SAMPLE(instance_norm, "[n,3,m,3] [3] [3]"),
    SAMPLE(instance_norm_plain, "[n,2,7]"),
    SAMPLE_WITH(instance_norm_running_statistics, "[n,3,m,2] [3] [3]:0.5..2", SAMPLE_NO_GRADIENT),
    SAMPLE(instance_norm_plain, "[2,n,m,2]"),
    SAMPLE(batch_norm, "[2,n,m] [n] [n]:0.5..2 [n] [n]"),
    SAMPLE(group_norm, "[n,6,m,2] [6] [6]"),
    SAMPLE(group_norm_plain, "[n,18]"),
    SAMPLE(layer_norm, "[n,m,19] [19] [19]"),
    SAMPLE(layer_norm, "[n,2,5] [2,5] [2,5]"),
    SAMPLE(layer_norm_plain, "[n,m]"),
    SAMPLE(rms_norm, "[n,3,7] [3,7]"),
    SAMPLE(rms_norm, "[n,m] [m]"),
    SAMPLE(rms_norm_plain, "[n,m,5]"),
    SAMPLE(local_response_norm, "[n,5,m,2]"),
    SAMPLE(normalize, "[n,5]"),
    SAMPLE_WITH(group_norm_gradient, "[n,6,m,2] [6] [6]", SAMPLE_NO_GRADIENT),
    {0},
};
