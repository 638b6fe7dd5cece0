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

static bool check_split_sizes(int_list sizes, int parts, int64_t total)
{
    if (sizes.count != parts)
        return fail(WK_ERROR_SHAPE, "there are %" PRId64 " sizes for %d outputs", sizes.count,
                    parts);
    int64_t left = total;
    for (int i = 0; i < parts && left >= 0; i++)
        left = sizes.items[i] < 0 ? -1 : left - sizes.items[i];
    return left == 0 || fail(WK_ERROR_SHAPE, "the sizes do not add up to %" PRId64, total);
}

/* From opset 18 the last part may be shorter. */
static bool check_even_split(const import_call *call, int64_t total)
{
    int parts = call->output_count;
    if (parts == 0 || int_attribute(call, "num_outputs", parts) != parts)
        return fail(WK_ERROR_ARGUMENT, "num_outputs must be the number of outputs, and not 0");
    return call->opset >= 18 || total % parts == 0 ||
           fail(WK_ERROR_SHAPE, "a size of %" PRId64 " has no %d equal parts", total, parts);
}

static void import_split(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", 0, x->rank), parts = call->output_count;
    int_list sizes = call->inputs[1] ? ints_input(call, 1) : ints_attribute(call, "split");
    if (failed() || !(sizes.count > 0 ? check_split_sizes(sizes, parts, x->sizes[axis])
                                      : check_even_split(call, wk_size(x, axis))))
        return;
    int64_t start = 0;
    for (int i = 0; i < parts; i++) {
        int64_t end = start + (sizes.count > 0 ? sizes.items[i] : ceil_div(x->sizes[axis], parts));
        if (wants_output(call, i))
            call->outputs[i] = wk_slice(x, axis, start, i == parts - 1 ? WK_END : end, 1);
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
        call->outputs[0] = wk_repeat(call->inputs[0], dims_input(call, 1, WK_NO_DIMS));
}

static void import_trilu(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int64_t diagonal = int_input(call, 1, 0);
    call->outputs[0] =
        int_attribute(call, "upper", 1) ? wk_triu(x, diagonal) : wk_tril(x, diagonal);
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
    int64_t block = block_size_for_images(call);
    bool channels_first = choice_attribute(call, "mode", CHOICES("DCR", "CRD"));
    wk_dims shape = wk_shape(x);
    const int64_t *size = shape.items;
    if (channels_first) {
        call->outputs[0] = wk_pixel_shuffle(x, block);
        return;
    }
    x = wk_reshape(x, WK_DIMS(size[0], block, block, size[1] / (block * block), size[2], size[3]));
    x = wk_contiguous(wk_permute(x, WK_DIMS(0, 3, 4, 1, 5, 2)));
    call->outputs[0] = wk_flatten(wk_flatten(x, 4, 5), 2, 3);
}

static void import_space_to_depth(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int64_t block = block_size_for_images(call);
    wk_dims shape = wk_shape(x);
    const int64_t *size = shape.items;
    x = wk_reshape(x, WK_DIMS(size[0], size[1], size[2] / block, block, size[3] / block, block));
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
        !check_shape(call->inputs[1], WK_DIMS(x->sizes[batch]), "the list of lengths"))
        return;
    wk_tensor *lengths =
        laid_along(widened_integers(call->inputs[1], "the list of lengths"), batch, x->rank);
    wk_tensor *steps = laid_along(count_up_to(size_as_tensor(x, time)), time, x->rank);
    wk_tensor *mirrored = wk_sub(wk_sub(lengths, wk_scalar_int(1)), steps);
    wk_tensor *sources = wk_where(wk_lt(steps, lengths), mirrored, steps);
    call->outputs[0] = wk_gather(x, time, wk_expand_dynamic(sources, wk_shape_tensor(x)));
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
