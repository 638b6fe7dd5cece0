#include <string.h>

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/gpu.h"

enum {
    GRID_WIDTH = 65535 /* the most groups that every device has in each dimension */
};

const gpu_traits *traits_of(const gpu *device)
{
    return &device->adapter.traits;
}

static void write_dispatch(gpu *device, command_slot slot, int64_t count, const launch *work,
                           const char *origin)
{
    const vulkan *vk = &device->vk;
    VkPipelineLayout layout = device->pipelines.layout;
    launch_header header = {device->faults.flag.on_device,
                            device->faults.record.on_device,
                            (uintptr_t)work->faults,
                            (uintptr_t)origin,
                            (uint32_t)count,
                            device->guard};
    memcpy(slot.args->memory.on_host + slot.args_offset, work->args, work->args_size);
    vk->CmdBindDescriptorSets(slot.commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                              &slot.args->set, 1, &slot.args_offset);
    vk->CmdPushConstants(slot.commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof header,
                         &header);
    int64_t rows = groups_for(count, GRID_WIDTH);
    vk->CmdDispatch(slot.commands, (uint32_t)groups_for(count, rows), (uint32_t)rows, 1);
}

static bool check_launch(const gpu *device, int64_t count, const launch *work)
{
    return (count <= INT32_MAX && work->args_size <= ARGS_LIMIT) ||
           fail(WK_ERROR_UNSUPPORTED, "%s is too large for one kernel on %s; use a smaller batch",
                device->op->name, wk_device_name(device->base.number));
}

void launch_groups(gpu *device, int64_t count, const launch *work)
{
    if (count == 0 || device->has_failed)
        return;
    const char *origin = work->faults ? name_origin(device) : "";
    VkPipeline handle =
        origin && check_launch(device, count, work) ? find_pipeline(device, work) : NULL;
    command_slot slot = handle ? next_command(device, work->args_size) : (command_slot){0};
    bool is_recorded = device->recordings.open;
    device->has_failed = !slot.commands || (is_recorded && work->random_state &&
                                            !record_random_state(device, slot, work));
    if (device->has_failed)
        return;
    device->vk.CmdBindPipeline(slot.commands, VK_PIPELINE_BIND_POINT_COMPUTE, handle);
    write_dispatch(device, slot, count, work, origin);
    device->usage.kernels += !is_recorded;
}

void launch_threads(gpu *device, int64_t count, const launch *work)
{
    launch_groups(device, groups_for(count, work->group_size ? work->group_size : GROUP_SIZE),
                  work);
}

address address_of(const gpu *device, const wk_tensor *x)
{
    return x ? address_for(device, x->data) : 0;
}

address take_scratch(gpu *device, size_t size)
{
    piece *taken = device->has_failed ? NULL : take_piece(device, size);
    device->has_failed = !taken;
    if (!taken)
        return 0;
    taken->next = device->scratch;
    device->scratch = taken;
    return taken->start;
}

wk_tensor scratch_tensor(gpu *device, wk_dtype dtype, wk_dims shape)
{
    wk_tensor x = {.dtype = dtype,
                   .rank = shape.count,
                   .numel = 1,
                   .contiguous = true,
                   .device = (uint8_t)device->base.number};
    for (int d = shape.count - 1; d >= 0; d--) {
        x.sizes[d] = shape.items[d];
        x.strides[d] = x.numel;
        x.numel *= shape.items[d];
    }
    if (x.numel > INT32_MAX && !device->has_failed)
        device->has_failed = !check_launch(device, x.numel, &(launch){0});
    x.data = pointer_for(device, take_scratch(device, (size_t)(x.numel * element_size(&x))));
    return x;
}

wk_tensor contiguous_as(gpu *device, const wk_tensor *x, wk_dtype dtype)
{
    if (x->contiguous && x->dtype == dtype)
        return *x;
    wk_tensor copy = scratch_tensor(device, dtype, shape_of(x));
    launch_copy(device, &copy, x);
    return copy;
}
