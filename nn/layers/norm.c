#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/norm_layers.h>
#include <wick/view.h>

#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/view.h"
#include "nn/layer.h"

/* Each kind uses the fields that it has. */
typedef struct norm_layer {
    wk_dims shape; /* of the parameters and statistics */
    double eps, momentum;
    int spatial_rank;
    int64_t groups;
    wk_tensor *weight, *bias, *running_mean, *running_var, *batch_count;
} norm_layer;

static wk_module *norm_new(const char *type_name, layer_forward *forward, norm_layer settings,
                           bool weight, bool bias)
{
    if (!check_rank_limit(settings.shape.count))
        return NULL;
    for (int d = 0; d < settings.shape.count; d++)
        check_at_least(settings.shape.items[d], 0, "the number of features");
    wk_module *self = LAYER(type_name, forward, settings);
    if (!self)
        return NULL;
    norm_layer *s = layer_state(self);
    if (weight)
        wk_register_parameter(self, "weight", &s->weight, wk_ones(s->shape, NULL));
    if (bias)
        wk_register_parameter(self, "bias", &s->bias, wk_zeros(s->shape, NULL));
    return layer_finish(self);
}

static wk_module *with_statistics(wk_module *self, bool wanted)
{
    if (!self || !wanted)
        return self;
    norm_layer *s = layer_state(self);
    wk_register_buffer(self, "running_mean", &s->running_mean, wk_zeros(s->shape, NULL), true);
    wk_register_buffer(self, "running_var", &s->running_var, wk_ones(s->shape, NULL), true);
    wk_register_buffer(self, "num_batches_tracked", &s->batch_count,
                       wk_zeros(WK_NO_DIMS, WK_OPTS(wk_tensor_opts, .dtype = WK_INT64)), true);
    return layer_finish(self);
}

/* The share of each batch in a cumulative average is a tensor here, so that a plan can follow it,
 * and nothing waits for a device. */
static wk_tensor *normalize_and_average(const norm_layer *s, wk_tensor *x)
{
    wk_tensor *mean = wk_clone(s->running_mean), *variance = wk_clone(s->running_var);
    wk_tensor *y =
        wk_batch_norm(x, mean, variance, s->weight, s->bias,
                      WK_OPTS(wk_batch_norm_opts, .training = true, .momentum = 1, .eps = s->eps));
    wk_tensor *count = wk_to(wk_add_(s->batch_count, wk_scalar_int(1)),
                             mean ? widened_dtype(mean->dtype) : WK_FLOAT32);
    wk_tensor *share = wk_type_as(wk_reciprocal(count), mean);
    wk_lerp_(s->running_mean, mean, share);
    wk_lerp_(s->running_var, variance, share);
    return y;
}

static wk_tensor *batch_norm_forward(wk_module *self, wk_tensor *x)
{
    const norm_layer *s = layer_state(self);
    int rank = s->spatial_rank + 2;
    if (!check_rank(x, rank == 3 ? 2 : rank, rank, "the input"))
        return NULL;
    bool tracks = self->training && s->batch_count;
    double momentum = s->momentum;
    if (momentum < 0 && tracks && (is_tracing_training() || s->batch_count->device != WK_CPU))
        return normalize_and_average(s, x);
    if (momentum < 0)
        momentum = tracks ? 1 / (wk_item(s->batch_count) + 1) : 0;
    wk_tensor *y =
        wk_batch_norm(x, s->running_mean, s->running_var, s->weight, s->bias,
                      WK_OPTS(wk_batch_norm_opts, .training = self->training || !s->running_mean,
                              .momentum = momentum, .eps = s->eps));
    if (tracks)
        wk_add_(s->batch_count, wk_scalar_int(1));
    return y;
}

static wk_module *batch_norm_new(const char *type_name, int spatial_rank, int64_t features,
                                 const wk_batch_norm_opts *opts)
{
    wk_batch_norm_opts o = READ_OPTS(wk_batch_norm_opts, opts);
    norm_layer s = {WK_DIMS(features), o.eps, o.momentum, .spatial_rank = spatial_rank};
    return with_statistics(norm_new(type_name, batch_norm_forward, s, o.affine, o.affine),
                           o.track_running_stats);
}

wk_module *wk_nn_batch_norm1d(int64_t num_features, const wk_batch_norm_opts *opts)
{
    API_CALL;
    return batch_norm_new("BatchNorm1d", 1, num_features, opts);
}

wk_module *wk_nn_batch_norm2d(int64_t num_features, const wk_batch_norm_opts *opts)
{
    API_CALL;
    return batch_norm_new("BatchNorm2d", 2, num_features, opts);
}

wk_module *wk_nn_batch_norm3d(int64_t num_features, const wk_batch_norm_opts *opts)
{
    API_CALL;
    return batch_norm_new("BatchNorm3d", 3, num_features, opts);
}

static wk_tensor *instance_norm_forward(wk_module *self, wk_tensor *x)
{
    const norm_layer *s = layer_state(self);
    if (!check_rank(x, s->spatial_rank + 1, s->spatial_rank + 2, "the input"))
        return NULL;
    bool batched = x->rank == s->spatial_rank + 2;
    wk_tensor *y = wk_instance_norm(
        batched ? x : wk_unsqueeze(x, 0), s->running_mean, s->running_var, s->weight, s->bias,
        WK_OPTS(wk_instance_norm_opts, .use_input_stats = self->training || !s->running_mean,
                .momentum = s->momentum, .eps = s->eps));
    return batched ? y : drop_dims(y, 1);
}

static wk_module *instance_norm_new(const char *type_name, int spatial_rank, int64_t features,
                                    const wk_instance_norm_opts *opts)
{
    wk_instance_norm_opts o = READ_OPTS(wk_instance_norm_opts, opts);
    norm_layer s = {WK_DIMS(features), o.eps, o.momentum, .spatial_rank = spatial_rank};
    return with_statistics(norm_new(type_name, instance_norm_forward, s, o.affine, o.affine),
                           o.track_running_stats);
}

wk_module *wk_nn_instance_norm1d(int64_t num_features, const wk_instance_norm_opts *opts)
{
    API_CALL;
    return instance_norm_new("InstanceNorm1d", 1, num_features, opts);
}

wk_module *wk_nn_instance_norm2d(int64_t num_features, const wk_instance_norm_opts *opts)
{
    API_CALL;
    return instance_norm_new("InstanceNorm2d", 2, num_features, opts);
}

wk_module *wk_nn_instance_norm3d(int64_t num_features, const wk_instance_norm_opts *opts)
{
    API_CALL;
    return instance_norm_new("InstanceNorm3d", 3, num_features, opts);
}

FORWARD(group_norm_forward, norm_layer,
        wk_group_norm(x, s->groups, s->weight, s->bias, WK_OPTS(wk_group_norm_opts, .eps = s->eps)))

wk_module *wk_nn_group_norm(int64_t num_groups, int64_t num_channels,
                            const wk_group_norm_opts *opts)
{
    API_CALL;
    wk_group_norm_opts o = READ_OPTS(wk_group_norm_opts, opts);
    if (!check_divides(num_groups, "num_groups", num_channels, "num_channels"))
        return NULL;
    norm_layer s = {WK_DIMS(num_channels), o.eps, .groups = num_groups};
    return norm_new("GroupNorm", group_norm_forward, s, o.affine, o.affine);
}

FORWARD(layer_norm_forward, norm_layer,
        wk_layer_norm(x, s->shape, s->weight, s->bias, WK_OPTS(wk_layer_norm_opts, .eps = s->eps)))

wk_module *wk_nn_layer_norm(wk_dims normalized_shape, const wk_layer_norm_opts *opts)
{
    API_CALL;
    wk_layer_norm_opts o = READ_OPTS(wk_layer_norm_opts, opts);
    norm_layer s = {normalized_shape, .eps = o.eps};
    return norm_new("LayerNorm", layer_norm_forward, s, o.elementwise_affine,
                    o.elementwise_affine && o.bias);
}

FORWARD(rms_norm_forward, norm_layer,
        wk_rms_norm(x, s->shape, s->weight, WK_OPTS(wk_rms_norm_opts, .eps = s->eps)))

wk_module *wk_nn_rms_norm(wk_dims normalized_shape, const wk_rms_norm_opts *opts)
{
    API_CALL;
    wk_rms_norm_opts o = READ_OPTS(wk_rms_norm_opts, opts);
    norm_layer s = {normalized_shape, .eps = o.eps};
    return norm_new("RMSNorm", rms_norm_forward, s, o.elementwise_affine, false);
}

typedef struct response_layer {
    int64_t size;
    wk_local_response_norm_opts opts;
} response_layer;

FORWARD(response_forward, response_layer, wk_local_response_norm(x, s->size, &s->opts))

wk_module *wk_nn_local_response_norm(int64_t size, const wk_local_response_norm_opts *opts)
{
    API_CALL;
    response_layer s = {size, READ_OPTS(wk_local_response_norm_opts, opts)};
    return LAYER("LocalResponseNorm", response_forward, s);
}
