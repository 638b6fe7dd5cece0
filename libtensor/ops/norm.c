#include "libtensor/ops/norm.h"

#include <float.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/norm.h>
#include <wick/pool.h>
#include <wick/reduce.h>
#include <wick/scope.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/spatial.h"
#include "libtensor/ops/view.h"

static bool check_parameter(const wk_tensor *parameter, const wk_tensor *x, wk_dims shape,
                            const char *role)
{
    return !parameter ||
           (check_shape(parameter, shape, role) &&
            (parameter->dtype == widened_dtype(x->dtype) || check_same_dtype(parameter, x, role)));
}

static bool check_weight_and_bias(const op_call *call, wk_dims shape)
{
    const wk_tensor *x = call->inputs[NORM_X];
    return check_parameter(call->inputs[NORM_WEIGHT], x, shape, "the weight") &&
           check_parameter(call->inputs[NORM_BIAS], x, shape, "the bias");
}

static bool check_statistic(const wk_tensor *statistic, const wk_tensor *x, const char *role)
{
    return check_parameter(statistic, x, WK_DIMS(x->sizes[1]), role) &&
           check_extents(statistic, EXTENTS(extent_of(x, 1)), role);
}

static bool check_running_statistics(const wk_tensor *mean, const wk_tensor *variance,
                                     const wk_tensor *x)
{
    if (!mean != !variance)
        return fail(WK_ERROR_ARGUMENT, "the running mean and variance must be given together");
    return OPTIONAL(mean, variance) && check_statistic(mean, x, "the running mean") &&
           check_statistic(variance, x, "the running variance");
}

static bool describe_statistics(op_call *call, wk_dims shape)
{
    for (int i = NORM_MEAN; i < call->output_count; i++) {
        if (!describe_output(call, i, widened_dtype(call->inputs[NORM_X]->dtype), shape))
            return false;
    }
    return true;
}

static bool describe_channels_last(op_call *call)
{
    return describe_spatial_output(call, NORM_Y, call->inputs[NORM_X]->dtype, WK_NO_DIMS);
}

static bool infer_channel_norm(op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[NORM_X];
    int64_t channels = x->sizes[1], groups = attrs->groups.concrete;
    if (groups && channels % groups != 0)
        return fail(WK_ERROR_SHAPE,
                    "the %" PRId64 " channels of the input %s do not divide into %" PRId64
                    " groups",
                    channels, SHAPE_TEXT(x), groups);
    return check_weight_and_bias(call, WK_DIMS(channels)) && describe_channels_last(call) &&
           describe_statistics(call, groups ? WK_DIMS(x->sizes[0], groups) : WK_DIMS(channels));
}

static wk_dims normalized_sizes(const wk_tensor *x, int dims)
{
    return dims_from(x->sizes + x->rank - dims, dims);
}

static bool infer_layer_norm(op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[NORM_X];
    wk_dims kept = shape_of(x);
    for (int d = x->rank - attrs->dims; d < x->rank; d++)
        kept.items[d] = 1;
    return check_weight_and_bias(call, normalized_sizes(x, attrs->dims)) &&
           describe_output(call, NORM_Y, x->dtype, shape_of(x)) && describe_statistics(call, kept);
}

static bool infer_norm_backward(op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[NORM_X];
    wk_dims shape = attrs->dims ? normalized_sizes(x, attrs->dims) : WK_DIMS(x->sizes[1]);
    bool described = attrs->dims ? describe_output(call, NORM_X, x->dtype, shape_of(x)) != NULL
                                 : describe_channels_last(call);
    return described && describe_output(call, NORM_WEIGHT, widened_dtype(x->dtype), shape) &&
           describe_output(call, NORM_BIAS, widened_dtype(x->dtype), shape);
}

/* The shape of x, in which the sizes from dimension `first` on are those of any parameter too. */
static extents shape_by_parameters(const op_call *call, int first)
{
    extents shape = extents_of(call->inputs[NORM_X]);
    for (int i = NORM_WEIGHT; i < call->input_count && i < NORM_RESIDUAL; i++) {
        for (int d = 0; call->inputs[i] && d < call->inputs[i]->rank; d++)
            shape.items[first + d] =
                extent_of_equals(shape.items[first + d], extent_of(call->inputs[i], d));
    }
    return shape;
}

static void channel_norm_sizes(const op_call *call, extents *outputs)
{
    const norm_attrs *attrs = call->attrs;
    extents shape = outputs[NORM_Y] = shape_by_parameters(call, 1);
    for (int i = NORM_MEAN; i < call->output_count; i++)
        outputs[i] =
            has_groups(attrs) ? EXTENTS(shape.items[0], attrs->groups) : EXTENTS(shape.items[1]);
}

static void layer_norm_sizes(const op_call *call, extents *outputs)
{
    const norm_attrs *attrs = call->attrs;
    int first = call->inputs[NORM_X]->rank - attrs->dims;
    extents kept = outputs[NORM_Y] = shape_by_parameters(call, first);
    for (int d = first; d < kept.count; d++)
        kept.items[d] = fixed_extent(1);
    for (int i = NORM_MEAN; i < call->output_count; i++)
        outputs[i] = kept;
}

static void norm_backward_sizes(const op_call *call, extents *outputs)
{
    int dims = ((const norm_attrs *)call->attrs)->dims;
    extents shape = outputs[NORM_X] = extents_of(call->inputs[NORM_X]);
    outputs[NORM_WEIGHT] = outputs[NORM_BIAS] =
        dims ? extents_part(shape, shape.count - dims, shape.count) : EXTENTS(shape.items[1]);
}

#define NORM_ATTRS                                                                                 \
    ATTRS(norm_attrs, ATTR(norm_attrs, eps), ATTR(norm_attrs, momentum), ATTR(norm_attrs, groups), \
          ATTR(norm_attrs, dims), ATTR(norm_attrs, centered), ATTR(norm_attrs, fixed))

const op_def batch_norm_op = {
    "batch_norm", .dtypes = DTYPES_FLOATING,   .spent_inputs = 1U << NORM_X,
    NORM_ATTRS,   .infer = infer_channel_norm, .size_rule = channel_norm_sizes};
const op_def batch_norm_training_op = {"batch_norm_training",
                                       .dtypes = DTYPES_FLOATING,
                                       .carried_inputs =
                                           1 << NORM_GIVEN_MEAN | 1 << NORM_GIVEN_VARIANCE,
                                       NORM_ATTRS,
                                       .infer = infer_channel_norm,
                                       .size_rule = channel_norm_sizes};
const op_def group_norm_op = {
    "group_norm", .dtypes = DTYPES_FLOATING,   .spent_inputs = 1U << NORM_X,
    NORM_ATTRS,   .infer = infer_channel_norm, .size_rule = channel_norm_sizes};
const op_def layer_norm_op = {"layer_norm", .dtypes = DTYPES_FLOATING, NORM_ATTRS,
                              .infer = infer_layer_norm, .size_rule = layer_norm_sizes};
const op_def rms_norm_op = {"rms_norm", .dtypes = DTYPES_FLOATING, NORM_ATTRS,
                            .infer = infer_layer_norm, .size_rule = layer_norm_sizes};
const op_def channel_norm_backward_op = {"channel_norm_backward",
                                         OP_UNOBSERVED,
                                         NORM_ATTRS,
                                         .spent_inputs = 1U << NORM_GRAD,
                                         .infer = infer_norm_backward,
                                         .size_rule = norm_backward_sizes};
const op_def layer_norm_backward_op = {"layer_norm_backward",
                                       OP_UNOBSERVED,
                                       NORM_ATTRS,
                                       .spent_inputs = 1U << NORM_GRAD,
                                       .infer = infer_norm_backward,
                                       .size_rule = norm_backward_sizes};

static bool check_channel_input(const wk_tensor *x, const wk_tensor *weight, const wk_tensor *bias)
{
    return READY(x) && OPTIONAL(weight, bias) && check_rank(x, 2, WK_MAX_DIMS, "the input");
}

/* Moves a running statistic towards one that is [channels] or [batch, channels], unless
 * that comes from a `count` of 0 values. */
static void update_running(wk_tensor *running, wk_tensor *current, extent count, double momentum)
{
    if (is_fixed_at(count, 0))
        return;
    if (current->rank == 2)
        current = wk_mean(current, WK_DIMS(0), false);
    current = wk_type_as(current, running);
    if (!surely_at_least(count, 1))
        current = wk_where(wk_gt(extent_tensor(count), wk_scalar_int(0)), current, running);
    wk_lerp_(running, current, wk_scalar(momentum));
}

typedef struct running_statistics {
    wk_tensor *mean, *variance;
} running_statistics;

/* Batch, group or instance norm with the statistics of `x` itself. */
static wk_tensor *normalize_channels(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                                     norm_attrs attrs, running_statistics running)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *results[NORM_OUTPUT_COUNT];
    attrs.centered = true;
    const op_def *op = has_groups(&attrs) ? &group_norm_op : &batch_norm_training_op;
    wk_tensor *inputs[] = {x, weight, bias, running.mean, running.variance};
    int input_count = has_groups(&attrs) ? NORM_GIVEN_MEAN : COUNT_OF(inputs);
    if (apply_multi(op, inputs, input_count, &attrs, results, NORM_OUTPUT_COUNT) && running.mean) {
        extent count = element_count_of(x);
        this_thread.grad_disabled = true; /* until the scope closes */
        update_running(running.mean, results[NORM_MEAN], count, attrs.momentum);
        update_running(running.variance, results[NORM_UNBIASED_VARIANCE], count, attrs.momentum);
    }
    return wk_scope_return(scope, failed() ? NULL : results[NORM_Y]);
}

static bool check_value_count(wk_dims x, wk_dims count, const char *role)
{
    return count.items[0] != 1 ||
           fail(WK_ERROR_SHAPE, "%s %s has one value for each statistic, and more are needed", role,
                DIMS_TEXT(x));
}

static bool check_several_values(const wk_tensor *x, extent count)
{
    return check_sizes_with(check_value_count, extents_of(x), EXTENTS(count), "the input");
}

static extent plane_size(const wk_tensor *x)
{
    return extents_product(extents_of(x), 2, x->rank);
}

/* Channels that do not divide are left for the op to report. */
static bool check_group_size(const wk_tensor *x, int64_t groups)
{
    if (groups < 1)
        return fail(WK_ERROR_ARGUMENT, "the number of groups %" PRId64 " is not positive", groups);
    return x->sizes[1] % groups != 0 ||
           check_several_values(x, extent_div(element_count_of(x), fixed_extent(groups)));
}

void wk_batch_norm_opts_init(wk_batch_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_batch_norm_opts, opts, size, .momentum = 0.1, .eps = 1e-5, .affine = true,
                 .track_running_stats = true);
}

wk_tensor *wk_batch_norm(wk_tensor *x, wk_tensor *running_mean, wk_tensor *running_var,
                         wk_tensor *weight, wk_tensor *bias, const wk_batch_norm_opts *opts)
{
    API_CALL;
    wk_batch_norm_opts options = READ_OPTS(wk_batch_norm_opts, opts);
    if (!check_channel_input(x, weight, bias) ||
        !check_running_statistics(running_mean, running_var, x))
        return NULL;
    if (!(options.training ? options.eps > 0 : options.eps >= 0))
        return fail_null(WK_ERROR_ARGUMENT, "eps is %g, and must be %s", options.eps,
                         options.training ? "positive in training" : "at least 0");
    if (!options.training) {
        norm_attrs attrs = {options.eps, .centered = true, .fixed = true};
        return PRESENT(running_mean)
                   ? apply(&batch_norm_op, INPUTS(x, weight, bias, running_mean, running_var),
                           &attrs)
                   : NULL;
    }
    if (!check_several_values(x, extent_mul(extent_of(x, 0), plane_size(x))))
        return NULL;
    return normalize_channels(x, weight, bias,
                              (norm_attrs){.eps = options.eps, .momentum = options.momentum},
                              (running_statistics){running_mean, running_var});
}

void wk_instance_norm_opts_init(wk_instance_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_instance_norm_opts, opts, size, .use_input_stats = true, .momentum = 0.1,
                 .eps = 1e-5);
}

wk_tensor *wk_instance_norm(wk_tensor *x, wk_tensor *running_mean, wk_tensor *running_var,
                            wk_tensor *weight, wk_tensor *bias, const wk_instance_norm_opts *opts)
{
    API_CALL;
    wk_instance_norm_opts options = READ_OPTS(wk_instance_norm_opts, opts);
    if (!options.use_input_stats)
        return wk_batch_norm(x, running_mean, running_var, weight, bias,
                             WK_OPTS(wk_batch_norm_opts, .eps = options.eps));
    if (!check_channel_input(x, weight, bias) ||
        !check_running_statistics(running_mean, running_var, x) ||
        !check_several_values(x, plane_size(x)))
        return NULL;
    norm_attrs attrs = {.eps = options.eps,
                        .momentum = options.momentum,
                        .groups = extent_max(extent_of(x, 1), fixed_extent(1))};
    return normalize_channels(x, weight, bias, attrs,
                              (running_statistics){running_mean, running_var});
}

void wk_group_norm_opts_init(wk_group_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_group_norm_opts, opts, size, .eps = 1e-5, .affine = true);
}

wk_tensor *wk_group_norm(wk_tensor *x, int64_t num_groups, wk_tensor *weight, wk_tensor *bias,
                         const wk_group_norm_opts *opts)
{
    API_CALL;
    wk_group_norm_opts options = READ_OPTS(wk_group_norm_opts, opts);
    if (!check_channel_input(x, weight, bias) || !check_group_size(x, num_groups))
        return NULL;
    norm_attrs attrs = {.eps = options.eps, .groups = fixed_extent(num_groups)};
    return normalize_channels(x, weight, bias, attrs, (running_statistics){0});
}

static bool check_ends_in(wk_dims x, wk_dims shape, const char *role)
{
    return (shape.count <= x.count &&
            dims_equal(shape, dims_from(x.items + x.count - shape.count, shape.count))) ||
           fail(WK_ERROR_SHAPE, "%s %s does not end in the normalized shape %s", role, DIMS_TEXT(x),
                DIMS_TEXT(shape));
}

static bool check_normalized_shape(const wk_tensor *x, extents shape)
{
    if (!check_rank_limit(shape.count))
        return false;
    if (shape.count == 0)
        return fail(WK_ERROR_ARGUMENT, "the normalized shape must have a dimension");
    return check_sizes_with(check_ends_in, extents_of(x), shape, "the input");
}

static wk_tensor *normalize_rows(const op_def *op, wk_tensor *x, extents shape, wk_tensor *weight,
                                 wk_tensor *bias, double eps)
{
    if (!READY(x) || !OPTIONAL(weight, bias) || !check_normalized_shape(x, shape))
        return NULL;
    if (op == &rms_norm_op && eps < 0)
        eps = x->dtype == WK_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    norm_attrs attrs = {eps, .dims = shape.count, .centered = op == &layer_norm_op};
    wk_scope *scope = wk_scope_open();
    wk_tensor *results[NORM_INVERSE_STD + 1];
    apply_multi(op, INPUTS(x, weight, bias), &attrs, results, COUNT_OF(results));
    return wk_scope_return(scope, results[NORM_Y]);
}

void wk_layer_norm_opts_init(wk_layer_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_layer_norm_opts, opts, size, .eps = 1e-5, .elementwise_affine = true,
                 .bias = true);
}

wk_tensor *wk_layer_norm(wk_tensor *x, wk_dims normalized_shape, wk_tensor *weight, wk_tensor *bias,
                         const wk_layer_norm_opts *opts)
{
    API_CALL;
    double eps = READ_OPTS(wk_layer_norm_opts, opts).eps;
    return normalize_rows(&layer_norm_op, x, fixed_extents(normalized_shape), weight, bias, eps);
}

wk_tensor *wk_layer_norm_dynamic(wk_tensor *x, wk_tensor *normalized_shape, wk_tensor *weight,
                                 wk_tensor *bias, const wk_layer_norm_opts *opts)
{
    API_CALL;
    double eps = READ_OPTS(wk_layer_norm_opts, opts).eps;
    extents shape;
    if (!READY(x, normalized_shape) ||
        !extents_in(normalized_shape, "the normalized shape", &shape))
        return NULL;
    return normalize_rows(&layer_norm_op, x, shape, weight, bias, eps);
}

void wk_rms_norm_opts_init(wk_rms_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_rms_norm_opts, opts, size, .eps = -1, .elementwise_affine = true);
}

wk_tensor *wk_rms_norm(wk_tensor *x, wk_dims normalized_shape, wk_tensor *weight,
                       const wk_rms_norm_opts *opts)
{
    API_CALL;
    double eps = READ_OPTS(wk_rms_norm_opts, opts).eps;
    return normalize_rows(&rms_norm_op, x, fixed_extents(normalized_shape), weight, NULL, eps);
}

wk_tensor *wk_rms_norm_dynamic(wk_tensor *x, wk_tensor *normalized_shape, wk_tensor *weight,
                               const wk_rms_norm_opts *opts)
{
    API_CALL;
    double eps = READ_OPTS(wk_rms_norm_opts, opts).eps;
    extents shape;
    if (!READY(x, normalized_shape) ||
        !extents_in(normalized_shape, "the normalized shape", &shape))
        return NULL;
    return normalize_rows(&rms_norm_op, x, shape, weight, NULL, eps);
}

void wk_local_response_norm_opts_init(wk_local_response_norm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_local_response_norm_opts, opts, size, .alpha = 1e-4, .beta = 0.75, .k = 1);
}

/* Along the last dimension of [batch, places, channels]. */
static wk_tensor *neighbour_means(wk_tensor *x, int64_t size)
{
    if (!READY(x))
        return NULL;
    /* Of a pooling's input only the batch may be empty. */
    extents shape = extents_of(x);
    bool has_places = surely_at_least(shape.items[1], 1);
    wk_tensor *means =
        wk_avg_pool1d(has_places ? x : wk_unsqueeze(wk_flatten(x, 0, 1), 1), WK_DIMS(size),
                      WK_OPTS(wk_avg_pool_opts, .stride = WK_DIMS(1), .padding = WK_DIMS(size / 2),
                              .padding_end = WK_DIMS(size / 2 - (size % 2 == 0))));
    return has_places ? means : reshape_to(means, shape);
}

wk_tensor *wk_local_response_norm(wk_tensor *x, int64_t size,
                                  const wk_local_response_norm_opts *opts)
{
    API_CALL;
    wk_local_response_norm_opts options = READ_OPTS(wk_local_response_norm_opts, opts);
    if (!READY(x) || !check_rank(x, 3, WK_MAX_DIMS, "the input"))
        return NULL;
    if (is_fixed_at(element_count_of(x), 0))
        return wk_clone(x);
    wk_scope *scope = wk_scope_open();
    wk_tensor *squares = wk_transpose(wk_flatten(wk_square(x), 2, -1), 1, 2);
    wk_tensor *means =
        reshape_to(wk_transpose(neighbour_means(squares, size), 1, 2), extents_of(x));
    wk_tensor *base = wk_add(wk_mul(means, wk_scalar(options.alpha)), wk_scalar(options.k));
    return wk_scope_return(scope, wk_div(x, wk_pow(base, wk_scalar(options.beta))));
}

void wk_normalize_opts_init(wk_normalize_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_normalize_opts, opts, size, .p = 2, .dim = 1, .eps = 1e-12);
}

wk_tensor *wk_normalize(wk_tensor *x, const wk_normalize_opts *opts)
{
    API_CALL;
    wk_normalize_opts options = READ_OPTS(wk_normalize_opts, opts);
    wk_scope *scope = wk_scope_open();
    wk_tensor *norm = wk_norm(x, options.p, WK_DIMS(options.dim), true);
    return wk_scope_return(scope, wk_div(x, wk_clamp(norm, wk_scalar(options.eps), NULL)));
}
