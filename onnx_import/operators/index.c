#include "libtensor/ops/index.h"

#include "libtensor/dispatch/apply.h"
#include "onnx_import/import_graph.h"
#include "onnx_import/operators/tensors.h"

/* Indices along an axis of `x`, with the negative ones counted from the start. */
static wk_tensor *wrapped_indices(wk_tensor *indices, wk_tensor *x, int axis)
{
    indices = as_index(indices);
    return failed() ? NULL
                    : apply(&wrap_index_op, INPUTS(indices),
                            &(wrap_index_attrs){axis, extent_of(x, axis)});
}

/* One index that the file states gives a view. A computed one stays a tensor, for a trace to
 * follow. */
static void import_gather(import_call *call)
{
    wk_tensor *x = call->inputs[0], *indices = call->inputs[1];
    int axis = axis_attribute(call, "axis", 0, x->rank);
    if (indices->rank == 0 && !is_floating(indices->dtype) && call->node->inputs.items[1]->source)
        call->outputs[0] = wk_select(x, axis, wk_item_int(indices));
    else
        call->outputs[0] = select_at(x, axis, wrapped_indices(indices, x, axis));
}

static void import_gather_elements(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", 0, x->rank);
    if (check_rank(call->inputs[1], x->rank, x->rank, "the index"))
        call->outputs[0] = wk_gather(x, axis, wrapped_indices(call->inputs[1], x, axis));
}

static bool check_tuples(const wk_tensor *x, const wk_tensor *tuples, int64_t batch_dims)
{
    int64_t length = tuples->rank > 0 ? tuples->sizes[tuples->rank - 1] : 0;
    if (batch_dims >= 0 && batch_dims < tuples->rank && length >= 1 &&
        length <= x->rank - batch_dims && tuples->dtype != WK_BOOL &&
        dims_equal(dims_from(x->sizes, (int)batch_dims),
                   dims_from(tuples->sizes, (int)batch_dims))) {
        extents shape = extents_of(tuples);
        for (int d = 0; d < batch_dims; d++)
            shape.items[d] = extent_of(x, d);
        return check_extents(tuples, shape, "the list of indices");
    }
    return fail(WK_ERROR_SHAPE,
                "the %s indices %s with %" PRId64 " batch dimensions do not suit %s",
                wk_dtype_name(tuples->dtype), SHAPE_TEXT(tuples), batch_dims, SHAPE_TEXT(x));
}

/* The index for each leading dimension of the first input, from the tuples along the last dimension
 * of the second. The first `batch_dims` dimensions of the two go together. */
static wk_tensors coordinates_of(const import_call *call, int64_t batch_dims)
{
    wk_tensor *x = call->inputs[0], *tuples = call->inputs[1], *coordinates[WK_MAX_DIMS];
    int64_t length = check_tuples(x, tuples, batch_dims) ? wk_size(tuples, -1) : 0;
    if (failed())
        return (wk_tensors){0};
    for (int d = 0; d < batch_dims; d++)
        coordinates[d] = laid_along(positions_along(x, d), d, tuples->rank - 1);
    for (int i = 0; i < length; i++)
        coordinates[batch_dims + i] = wk_select(tuples, -1, i);
    return wk_tensor_list(coordinates, batch_dims + length);
}

static void import_gather_nd(import_call *call)
{
    call->outputs[0] =
        wk_index(call->inputs[0], coordinates_of(call, int_attribute(call, "batch_dims", 0)));
}

typedef enum scatter_reduction {
    SCATTER_REPLACES,
    SCATTER_ADDS,
    SCATTER_MULTIPLIES,
    SCATTER_KEEPS_MAX,
    SCATTER_KEEPS_MIN
} scatter_reduction;

static scatter_reduction reduction_attribute(const import_call *call)
{
    return (scatter_reduction)choice_attribute(call, "reduction",
                                               CHOICES("none", "add", "mul", "max", "min"));
}

static wk_tensor *combine(scatter_reduction reduction, wk_tensor *a, wk_tensor *b)
{
    if (reduction == SCATTER_MULTIPLIES)
        return wk_mul(a, b);
    return reduction == SCATTER_KEEPS_MAX ? wk_maximum(a, b) : wk_minimum(a, b);
}

/* The row-major place of each element of `x`, in its shape. */
static wk_tensor *places_in(wk_tensor *x)
{
    return reshape_to(positions_below(element_count_of(x)), extents_of(x));
}

/* Combines `updates` into `x` at row-major `places`. Sorted by place, the updates for one element
 * form a run. Steps that double in length gather each run into its last item, which is then
 * written; the other items go to a spare element. */
static wk_tensor *scatter_combined(wk_tensor *x, wk_tensor *places, wk_tensor *updates,
                                   scatter_reduction reduction)
{
    int64_t count = wk_numel(updates);
    if (failed() || count == 0)
        return x;
    wk_values_indices sorted = wk_sort(elements_in_a_row(places), 0, false);
    wk_tensor *values = wk_index_select(elements_in_a_row(updates), 0, sorted.indices);
    const wk_pad_opts nowhere = *WK_OPTS(wk_pad_opts, .value = -1);
    places = sorted.values;
    for (int64_t step = 1; step < count; step *= 2) {
        wk_tensor *same_run = wk_eq(places, wk_pad(places, WK_DIMS(step, -step), &nowhere));
        wk_tensor *earlier = wk_pad(values, WK_DIMS(step, -step), NULL);
        values = wk_where(same_run, combine(reduction, earlier, values), values);
    }
    wk_tensor *ends_run = wk_ne(places, wk_pad(places, WK_DIMS(-1, 1), &nowhere));
    wk_tensor *targets = wk_where(ends_run, wk_add(places, wk_scalar_int(1)), wk_scalar_int(0));
    wk_tensor *flat = wk_pad(elements_in_a_row(x), WK_DIMS(1, 0), NULL);
    values = combine(reduction, wk_index_select(flat, 0, targets), values);
    flat = wk_slice(wk_scatter(flat, 0, targets, values), 0, 1, WK_END, 1);
    return reshape_to(flat, extents_of(x));
}

static void import_scatter_elements(import_call *call)
{
    wk_tensor *x = call->inputs[0], *updates = call->inputs[2];
    int axis = axis_attribute(call, "axis", 0, x->rank);
    scatter_reduction reduction = reduction_attribute(call);
    if (!check_rank(call->inputs[1], x->rank, x->rank, "the index") ||
        !check_same_dtype(updates, x, "the update") ||
        !check_same_extents(updates, call->inputs[1], "the update"))
        return;
    wk_tensor *indices = wrapped_indices(call->inputs[1], x, axis);
    if (reduction == SCATTER_REPLACES)
        call->outputs[0] = wk_scatter(x, axis, indices, updates);
    else if (reduction == SCATTER_ADDS)
        call->outputs[0] = wk_scatter_add(x, axis, indices, updates);
    else
        call->outputs[0] =
            scatter_combined(x, wk_gather(places_in(x), axis, indices), updates, reduction);
}

static void import_scatter_nd(import_call *call)
{
    wk_tensor *x = call->inputs[0], *updates = call->inputs[2];
    wk_tensors coordinates = coordinates_of(call, 0);
    scatter_reduction reduction = reduction_attribute(call);
    if (reduction == SCATTER_REPLACES || reduction == SCATTER_ADDS) {
        call->outputs[0] = wk_index_put(x, coordinates, updates, reduction == SCATTER_ADDS);
        return;
    }
    wk_tensor *places = wk_index(places_in(x), coordinates);
    if (places && check_same_dtype(updates, x, "the update") &&
        check_same_extents(updates, places, "the update"))
        call->outputs[0] = scatter_combined(x, places, updates, reduction);
}

static void import_tensor_scatter(import_call *call)
{
    wk_tensor *cache = call->inputs[0], *update = call->inputs[1], *starts = call->inputs[2];
    int axis = axis_attribute(call, "axis", -2, cache->rank);
    if (axis == 0)
        record_error(WK_ERROR_ARGUMENT, "the sequence cannot lie along the batch axis");
    if (failed() || !check_rank(update, cache->rank, cache->rank, "the update") ||
        !check_extents(starts, EXTENTS(extent_of(cache, 0)), "the list of write indices"))
        return;
    wk_tensor *places = laid_along(positions_along(update, axis), axis, cache->rank);
    if (starts)
        places = wk_add(places, extended_to_rank(as_index(starts), cache->rank));
    if (choice_attribute(call, "mode", CHOICES("linear", "circular")))
        places = wk_remainder(places, wk_size_of(cache, axis));
    call->outputs[0] = wk_scatter(cache, axis, expand_to(places, extents_of(update)), update);
}

static void import_compress(import_call *call)
{
    wk_tensor *x = call->inputs[0], *condition = call->inputs[1];
    bool has_axis = has_attribute(call, "axis");
    int axis = has_axis ? axis_attribute(call, "axis", 0, x->rank) : 0;
    if (check_rank(condition, 1, 1, "the condition"))
        call->outputs[0] = select_at(has_axis ? x : elements_in_a_row(x), axis,
                                     wk_select(wk_nonzero(condition), 1, 0));
}

static wk_tensor *nonzero_by_dimension(wk_tensor *x)
{
    return wk_t(wk_nonzero(x));
}

const onnx_operator index_operators[] = {
    {"Gather", 1, import_gather, 2, .weights = INPUT(0)},
    {"GatherElements", 11, import_gather_elements, 2, .passes_on = INPUT(0)},
    {"GatherND", 11, import_gather_nd, 2, .passes_on = INPUT(0)},
    {"Scatter", 9, import_scatter_elements, .required_inputs = 3},
    {"ScatterElements", 11, import_scatter_elements, .required_inputs = 3},
    {"ScatterND", 11, import_scatter_nd, .required_inputs = 3},
    {"TensorScatter", 24, import_tensor_scatter, .required_inputs = 2},
    {"Compress", 9, import_compress, .required_inputs = 2},
    {"NonZero", 9, import_unary, 1, .unary = nonzero_by_dimension},
    {0},
};
