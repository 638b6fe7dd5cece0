#include "libtensor/vulkan/kernels/boxes.h"

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/moves.h"

extern const shader boxes_shader;

/* A box is shared among threads until they fill the device, or each has few taps left. */
enum {
    ENOUGH_THREADS = 1 << 16,
    FEW_TAPS = 16,
    MOST_TAPS = 1024
};

box_map start_box_map(const gpu *device, uint32_t kind, const wk_tensor *to, const wk_tensor *from)
{
    box_map map = {kind, to, from,
                   .args = {address_of(device, to), address_of(device, from),
                            .image_stride = (int32_t)from->strides[0],
                            .channel_stride = (int32_t)from->strides[1]}};
    for (int axis = 0; axis < BOX_AXES; axis++) {
        int dim = 2 + other_axis(to, axis);
        box_axis *along = &map.args.axes[axis];
        along->to_size = divisor_of(dim < 2 ? 1 : to->sizes[dim]);
        along->from_size = dim < 2 ? 1 : (int32_t)from->sizes[dim];
        along->from_stride = along->from_size > 1 ? (int32_t)from->strides[dim] : 0;
    }
    return map;
}

wk_tensor as_channels_last(gpu *device, const wk_tensor *x)
{
    if (is_channels_last(x))
        return *x;
    wk_tensor copy = scratch_tensor(device, x->dtype, shape_of(x));
    tensor_order_channels_last(&copy);
    launch_copy(device, &copy, x);
    return copy;
}

static bool can_read_lanes(const box_map *map)
{
    const wk_tensor *x = map->from;
    int64_t offsets = 0;
    for (int d = 0; d < x->rank; d++)
        offsets |= d != 1 && x->sizes[d] > 1 ? x->strides[d] : 0;
    return x->strides[1] == 1 && run_length(element_size(x), 4, map->args.from, offsets) == 4;
}

static bool can_write_lanes(const box_map *map)
{
    const wk_tensor *y = map->to;
    return is_floating(y->dtype) && map->args.positions % LONGEST_RUN == 0 &&
           run_length(element_size(y), 4, map->args.to, y->sizes[1]) == 4 &&
           (map->kind != BOX_GRID_SPREAD || can_read_lanes(map));
}

/* Neighbouring threads read neighbouring elements: of one box, unless the channels lie together. */
static void form_teams(box_map *map)
{
    boxes_args *args = &map->args;
    uint32_t shift = 0;
    for (; 1 << shift < GROUP_SIZE; shift++) {
        int64_t taps = 1, most = 0;
        int widest = 0;
        for (int axis = 0; axis < BOX_AXES; axis++) {
            int64_t own = ceil_div(max_int64(map->taps[axis], 1), 1 << args->axes[axis].team_shift);
            widest = own > most ? axis : widest;
            most = max_int64(most, own);
            taps *= own;
        }
        if (taps <= ((int64_t)args->count << shift < ENOUGH_THREADS ? FEW_TAPS : MOST_TAPS))
            break;
        args->axes[widest].team_shift++;
    }
    args->team_size = 1U << shift;
    if (args->channel_stride == 1)
        args->member_shift = divisor_of(GROUP_SIZE >> shift).shift;
    else
        args->slot_shift = shift;
}

void launch_boxes(gpu *device, box_map *map)
{
    const wk_tensor *y = map->to;
    if (map->from->numel == 0) {
        launch_fill(device, y, 0);
        return;
    }
    boxes_args *args = &map->args;
    uint32_t lanes = can_write_lanes(map) ? 4 : 1;
    args->channels = divisor_of(y->sizes[1] / lanes);
    args->count = (uint32_t)(y->numel / lanes);
    form_teams(map);
    launch_threads(device, (int64_t)args->count * args->team_size,
                   &(launch){&boxes_shader, y->dtype,
                             .constants = {map->kind, y->dtype, (uint32_t)y->rank - 2, lanes,
                                           lanes == 4 && can_read_lanes(map), args->team_size > 1},
                             ARGS(*args)});
}
