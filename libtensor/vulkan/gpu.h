/* An open Vulkan device. It has one queue, with a barrier between any two kernels, so memory can be
 * handed to the next op as soon as the last one that uses it is queued. The mutex guards it all. */
#ifndef LIBTENSOR_VULKAN_GPU_H
#define LIBTENSOR_VULKAN_GPU_H

#include "libtensor/base/map.h"
#include "libtensor/os/mutex.h"
#include "libtensor/vulkan/batches.h"
#include "libtensor/vulkan/faults.h"
#include "libtensor/vulkan/heap.h"
#include "libtensor/vulkan/pipelines.h"
#include "libtensor/vulkan/replay.h"

struct gpu {
    open_device base;
    vulkan vk;
    adapter adapter;
    VkDevice device;
    mutex lock;
    int depth; /* of the calls of `enter` */
    bool is_lost;

    heap heap;
    pipelines pipelines;
    batches batches;
    recordings recordings;
    faults faults;
    wk_device_usage usage;

    /* The op whose kernels are being queued. */
    const op_def *op;
    uint32_t guard;  /* as in launch_header */
    bool has_failed; /* so the rest of them are left out */
    piece *scratch;
};

/* Opens an adapter as the device `number`. It may take over the instance, which `vk` then lacks. */
bool open_gpu(vulkan *vk, const adapter *chosen, wk_device number);

/* True for VK_SUCCESS. All else is an error, in which `action` completes "cannot". */
bool check_vulkan(gpu *self, VkResult result, const char *action);

/* Between a device's address and a tensor's `data`, which the host cannot read by mistake. */
static inline char *pointer_for(const gpu *self, address place)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (char *)(uintptr_t)(place ^ (uint64_t)self->base.number << 50);
}

static inline address address_for(const gpu *self, const void *pointer)
{
    return (uintptr_t)pointer ^ (uint64_t)self->base.number << 50;
}

/* What the back end's `decline` and `run` do. */
const char *decline_call(const gpu *self, const op_call *call);
bool queue_call(gpu *self, const op_call *call);

#endif
