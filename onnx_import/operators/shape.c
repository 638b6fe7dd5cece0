#include <limits.h>

#include "libtensor/ops/shape.h"
#include "onnx_import/operators/tensors.h"

static void import_concat(import_call *call)
{
    wk_tensor *first = call->inputs[0];
    if (call->opset >= 4 && !require_attribute(call, "axis"))
        return;
    for (int i = 1; i < call->input_count; i++)
        check_same_dtype(call->inputs[i], first, "another input");
    int axis = axis_attribute(call, "axis", 1, first->rank);
    call->outputs[0] = wk_cat((wk_tensors){call->inputs, call->input_count}, axis);
}

/* `parts` has their sum and the least of them. */
static bool check_sum(wk_dims parts, wk_dims total, const char *role)
{
    return (parts.items[0] == total.items[0] && parts.items[1] >= 0) || is_speculating() ||
           fail(WK_ERROR_SHAPE, "%s do not add up to %" PRId64, role, total.items[0]);
}

static bool check_split_sizes(extent_list sizes, int parts, extent total)
{
    if (sizes.count != parts)
        return fail(WK_ERROR_SHAPE, "there are %" PRId64 " sizes for %d outputs", sizes.count,
                    parts);
    extent sum = fixed_extent(0), least = sum;
    for (int i = 0; i < parts; i++) {
        sum = extent_add(sum, sizes.items[i]);
        least = extent_min(least, sizes.items[i]);
    }
    return check_sizes_with(check_sum, EXTENTS(sum, least), EXTENTS(total), "the sizes");
}

static bool check_equal_parts(wk_dims total, wk_dims parts, const char *role)
{
    return total.items[0] % parts.items[0] == 0 ||
           fail(WK_ERROR_SHAPE, "%s of %" PRId64 " has no %" PRId64 " equal parts", role,
                total.items[0], parts.items[0]);
}

/* From opset 18 the last part may be shorter. */
static bool check_even_split(const import_call *call, extent total)
{
    int parts = call->output_count;
    if (parts == 0 || int_attribute(call, "num_outputs", parts) != parts)
        return fail(WK_ERROR_ARGUMENT, "num_outputs must be the number of outputs, and not 0");
    return call->opset >= 18 || check_sizes_with(check_equal_parts, EXTENTS(total),
                                                 EXTENTS(fixed_extent(parts)), "a size");
}

static void import_split(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", 0, x->rank), parts = call->output_count;
    extent_list sizes = extents_attribute_or_input(call, "split", 1, call->inputs[1] ? 0 : INT_MAX);
    extent total = extent_along(x, axis), start = fixed_extent(0);
    if (failed() ||
        !(sizes.count > 0 ? check_split_sizes(sizes, parts, total) : check_even_split(call, total)))
        return;
    extent even = extent_ceil_div(total, fixed_extent(parts));
    for (int i = 0; i < parts && !failed(); i++) {
        extent end = extent_add(start, sizes.count > 0 ? sizes.items[i] : even);
        if (wants_output(call, i))
            call->outputs[i] = sizes.count > 0 ? narrow_to(x, axis, start, sizes.items[i])
                                               : slice_between(x, axis, start, end);
        start = end;
    }
}

static void import_tile_one_axis(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_dims repeats = {{1, 1, 1, 1, 1, 1, 1, 1}, x->rank};
    int axis = checked_axis(wk_item_int(call->inputs[2]), x->rank);
    repeats.items[axis] = wk_item_int(call->inputs[1]);
    call->outputs[0] = wk_repeat(x, repeats);
}

static void import_tile(import_call *call)
{
    if (check_shape(call->inputs[1], WK_DIMS(call->inputs[0]->rank), "the list of repeats"))
        call->outputs[0] = wk_repeat_dynamic(call->inputs[0], call->inputs[1]);
}

static void import_trilu(import_call *call)
{
    extent diagonal = extent_input(call, 1, fixed_extent(0));
    call->outputs[0] = triangle_of(call->inputs[0], diagonal, int_attribute(call, "upper", 1));
}

/* The block size, which is 1 after an error. */
static int64_t block_size_for_images(const import_call *call)
{
    int64_t block = int_attribute(call, "blocksize", 1);
    if (block < 1 || block > INT16_MAX)
        record_error(WK_ERROR_ARGUMENT, "the block size %" PRId64 " is out of range", block);
    require_attribute(call, "blocksize");
    check_rank(call->inputs[0], 4, 4, "the input");
    return failed() ? 1 : block;
}

static void import_depth_to_space(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int64_t size = block_size_for_images(call);
    if (choice_attribute(call, "mode", CHOICES("DCR", "CRD")) || failed()) {
        call->outputs[0] = wk_pixel_shuffle(x, size);
        return;
    }
    extent block = fixed_extent(size),
           depth = extent_div(extent_of(x, 1), fixed_extent(size * size));
    x = reshape_to(x,
                   EXTENTS(extent_of(x, 0), block, block, depth, extent_of(x, 2), extent_of(x, 3)));
    x = wk_contiguous(wk_permute(x, WK_DIMS(0, 3, 4, 1, 5, 2)));
    call->outputs[0] = wk_flatten(wk_flatten(x, 4, 5), 2, 3);
}

static void import_space_to_depth(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    extent block = fixed_extent(block_size_for_images(call));
    if (failed())
        return;
    extent rows = extent_div(extent_of(x, 2), block), columns = extent_div(extent_of(x, 3), block);
    x = reshape_to(x, EXTENTS(extent_of(x, 0), extent_of(x, 1), rows, block, columns, block));
    call->outputs[0] = wk_flatten(wk_permute(x, WK_DIMS(0, 3, 5, 1, 2, 4)), 1, 3);
}

static void import_reverse_sequence(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int time = axis_attribute(call, "time_axis", 0, 2),
        batch = axis_attribute(call, "batch_axis", 1, 2);
    if (time == batch)
        record_error(WK_ERROR_ARGUMENT, "the time and the batch are both axis %d", time);
    if (!check_rank(x, 2, WK_MAX_DIMS, "the input") ||
        !check_extents(call->inputs[1], EXTENTS(extent_of(x, batch)), "the list of lengths"))
        return;
    wk_tensor *lengths =
        laid_along(widened_integers(call->inputs[1], "the list of lengths"), batch, x->rank);
    wk_tensor *steps = laid_along(positions_along(x, time), time, x->rank);
    wk_tensor *mirrored = wk_sub(wk_sub(lengths, wk_scalar_int(1)), steps);
    wk_tensor *sources = wk_where(wk_lt(steps, lengths), mirrored, steps);
    call->outputs[0] = wk_gather(x, time, expand_to(sources, extents_of(x)));
}

const onnx_operator shape_operators[] = {
    {"Concat", 1, import_concat, VARIADIC, .passes_on = ALL_INPUTS},
    {"Split", 1, import_split, 1, .passes_on = INPUT(0)},
    {"Tile", 1, import_tile_one_axis, 3, .passes_on = INPUT(0)},
    {"Tile", 6, import_tile, 2, .passes_on = INPUT(0)},
    {"Trilu", 14, import_trilu, .required_inputs = 1},
    {"DepthToSpace", 1, import_depth_to_space, .required_inputs = 1},
    {"SpaceToDepth", 1, import_space_to_depth, .required_inputs = 1},
    {"ReverseSequence", 10, import_reverse_sequence, .required_inputs = 2},
    {0},
};
