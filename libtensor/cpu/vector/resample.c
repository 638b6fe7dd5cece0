#include "libtensor/ops/resample.h"

#include "libtensor/cpu/nearest.h"
#include "libtensor/cpu/vector/spans.h"

typedef struct resize_plan {
    span_map map;
    real *weights[MAX_SPATIAL_AXES];  /* of all the spans of an axis */
    double *window[MAX_SPATIAL_AXES]; /* of one */
} resize_plan;

static resize_plan take_resize_plan(const op_call *call, workspace *space)
{
    const resize_attrs *attrs = call->attrs;
    wk_dims sizes = attrs->input_size.count ? concrete_dims(attrs->input_size)
                                            : spatial_sizes(shape_of(call->inputs[0]));
    resize_plan plan = {.map = take_span_map(call, space)};
    for (int axis = 0; axis < sizes.count; axis++) {
        int64_t limit = resize_window_limit(attrs, axis, sizes.items[axis]);
        plan.weights[axis] = workspace_take(space, attrs->output_size.items[axis].concrete,
                                            (size_t)limit * sizeof(real));
        plan.window[axis] = workspace_take(space, limit, sizeof(double));
    }
    return plan;
}

static void prepare_resize(op_call *call)
{
    if (takes_nearest(call)) {
        prepare_nearest(call);
        return;
    }
    workspace space = {0};
    take_resize_plan(call, &space);
    call->scratch_size = space.size;
}

static void fill_windows(span_axis *along, real *weights, double *found, const resize_attrs *attrs,
                         int axis)
{
    for (int64_t place = 0; place < along->to_size; place++) {
        axis_window window = resize_window(attrs, axis, along->from_size, place, found);
        along->spans[place] = (span){window.first, window.count, weights, 1};
        for (int64_t k = 0; k < window.count; k++)
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
            *weights++ = (real)(found[k] / window.divisor);
    }
}

/* For each item of the resize's input, the windows that hold it, which are neighbours. The first
 * walk counts them, and the second stores their weights. */
static void fill_transposed(span_axis *along, real *weights, double *found,
                            const resize_attrs *attrs, int axis)
{
    for (int64_t i = 0; i < along->to_size; i++)
        along->spans[i] = (span){0, 0, NULL, 1};
    for (int64_t place = 0; place < along->from_size; place++) {
        axis_window window = resize_window(attrs, axis, along->to_size, place, found);
        for (int64_t i = window.first; i < window.first + window.count; i++)
            along->spans[i].first = along->spans[i].count++ ? along->spans[i].first : place;
    }
    for (int64_t i = 0, taken = 0; i < along->to_size; taken += along->spans[i++].count)
        along->spans[i].weights = weights + taken;
    for (int64_t place = 0; place < along->from_size; place++) {
        axis_window window = resize_window(attrs, axis, along->to_size, place, found);
        for (int64_t k = 0; k < window.count; k++) {
            const span *holders = &along->spans[window.first + k];
            // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
            real weight = (real)(found[k] / window.divisor);
            weights[holders->weights - weights + place - holders->first] = weight;
        }
    }
}

static void run_resize(const op_call *call)
{
    if (takes_nearest(call)) {
        run_nearest(call);
        return;
    }
    const resize_attrs *attrs = call->attrs;
    resize_plan plan = take_resize_plan(call, &(workspace){call->scratch, 0});
    for (int axis = 0; axis < attrs->output_size.count; axis++)
        (attrs->input_size.count ? fill_transposed : fill_windows)(
            span_axis_at(&plan.map, call, axis), plan.weights[axis], plan.window[axis], attrs,
            axis);
    run_weighted_sums(&plan.map, call);
}

const kernel PER_VARIANT(resample_kernels)[] = {
    {&resize_op, run_resize, prepare_resize, TAKES_HALVES(first_operands)},
    {&resize_backward_op, run_resize, prepare_resize, TAKES_HALVES(first_operands)},
    {0},
};
