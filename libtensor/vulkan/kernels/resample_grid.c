#include "libtensor/ops/index.h"
#include "libtensor/ops/resample.h"
#include "libtensor/vulkan/kernels/boxes.h"
#include "libtensor/vulkan/kernels/product_launch.h"

static void describe_grid(gpu *device, const op_call *call, box_map *map)
{
    static const uint32_t paddings[] = {[WK_GRID_ZEROS] = GRID_ZEROS,
                                        [WK_GRID_BORDER] = GRID_BORDER,
                                        [WK_GRID_REFLECTION] = GRID_REFLECTION};
    const grid_attrs *attrs = call->attrs;
    wk_tensor grid = contiguous_as(device, call->inputs[1], call->inputs[1]->dtype);
    map->args.grid = address_of(device, &grid);
    map->args.grid_padding = paddings[attrs->padding];
    map->args.align_corners = attrs->align_corners;
    for (int axis = 0; axis < grid.rank - 2; axis++) {
        int own = other_axis(&grid, axis);
        grid_taps taps = grid_taps_of(attrs, own);
        grid_axis *along = &map->args.axes[axis].grid;
        *along = (grid_axis){taps.first, taps.count, .order = (int32_t)attrs->orders.items[own]};
        for (int i = 0; i < 4 * taps.count; i++)
            along->coefficients[i / 4][i % 4] = (float)taps.coefficients[i / 4][i % 4];
    }
}

static void run_grid_sample(gpu *device, const op_call *call)
{
    box_map map = start_box_map(device, BOX_GRID_SAMPLE, call->outputs[0], call->inputs[0]);
    describe_grid(device, call, &map);
    launch_boxes(device, &map);
}

static int64_t taps_of_point(const op_call *call)
{
    int64_t taps = 1;
    for (int axis = 0; axis < call->inputs[0]->rank - 2; axis++)
        taps *= grid_taps_of(call->attrs, axis).count;
    return taps;
}

/* Lists each tap's term and pixel, and leaves their sums to index_write_op. */
static void run_grid_scatter(gpu *device, const op_call *call)
{
    const wk_tensor *image = call->outputs[0];
    launch_fill(device, image, 0);
    if (call->inputs[0]->numel == 0)
        return;
    wk_tensor values = as_channels_last(device, call->inputs[0]);
    int64_t channels = image->sizes[1], count = values.numel / channels * taps_of_point(call);
    wk_tensor terms = scratch_tensor(device, image->dtype, WK_DIMS(count, channels));
    wk_tensor pixels = scratch_tensor(device, WK_INT64, WK_DIMS(count));
    box_map map = start_box_map(device, BOX_GRID_SPREAD, &values, &values);
    map.args.to = address_of(device, &terms);
    map.args.positions = address_of(device, &pixels);
    for (int axis = 0; axis < image->rank - 2; axis++)
        map.args.axes[axis].from_size = (int32_t)image->sizes[2 + other_axis(image, axis)];
    describe_grid(device, call, &map);
    launch_boxes(device, &map);

    wk_tensor rows = matrix_in(image, 0, image->numel / channels, channels, channels, 1);
    launch_op(device, &(op_call){&index_write_op, &(index_attrs){0, true},
                                 (wk_tensor *[]){&rows, &pixels, &terms}, (wk_tensor *[]){&rows}, 3,
                                 .output_count = 1});
}

static const char *decline_grid_scatter(const gpu *device, const op_call *call)
{
    (void)device;
    return call->inputs[0]->numel * taps_of_point(call) > INT32_MAX ? "it has 2^31 terms or more"
                                                                    : NULL;
}

const gpu_kernel resample_grid_gpu_kernels[] = {
    {&grid_sample_op, .run = run_grid_sample},
    {&grid_scatter_op, run_grid_scatter, .decline = decline_grid_scatter},
    {0},
};
