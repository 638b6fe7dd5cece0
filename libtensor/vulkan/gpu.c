/* Opening and closing a device, and the back end's table. */
#include <stdlib.h>

#include "libtensor/base/memory.h"
#include "libtensor/vulkan/gpu.h"

bool check_vulkan(gpu *self, VkResult result, const char *action)
{
    const char *name = wk_device_name(self->base.number);
    if (result == VK_SUCCESS)
        return true;
    if (result == VK_ERROR_DEVICE_LOST) {
        self->is_lost = true;
        return fail(WK_ERROR_DEVICE,
                    "%s was lost with its tensors, as happens when its driver resets it; release "
                    "them, call wk_device_close, open it again and resume from a checkpoint",
                    name);
    }
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        return fail(WK_ERROR_MEMORY, "%s cannot %s, since its %s is full; free some", name, action,
                    result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host's memory" : "memory");
    return fail(WK_ERROR_DEVICE, "%s cannot %s (VkResult %d); try a newer driver", name, action,
                (int)result);
}

static bool lock_gpu(gpu *self)
{
    return mutex_lock(&self->lock) ||
           fail(WK_ERROR_DEVICE,
                "%s was opened before this process was forked; open devices after the fork",
                wk_device_name(self->base.number));
}

static storage *allocate_on_gpu(open_device *base, size_t size)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return NULL;
    storage *memory = allocate_storage(self, size);
    mutex_unlock(&self->lock);
    return memory;
}

static const char *decline_on_gpu(open_device *base, const op_call *call)
{
    return decline_call((gpu *)base, call);
}

static void leave_gpu(open_device *base)
{
    gpu *self = (gpu *)base;
    self->depth--;
    mutex_unlock(&self->lock);
}

static bool enter_gpu(open_device *base)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return false;
    bool is_outermost = self->depth++ == 0;
    if (self->is_lost ? check_vulkan(self, VK_ERROR_DEVICE_LOST, NULL)
                      : !is_outermost || check_faults(self))
        return true;
    leave_gpu(base);
    return false;
}

static staging stage_for_gpu(open_device *base, size_t size)
{
    return take_staging((gpu *)base, size);
}

static bool run_on_gpu(open_device *base, const op_call *call)
{
    return queue_call((gpu *)base, call);
}

static bool wait_for_gpu(open_device *base)
{
    gpu *self = (gpu *)base;
    interrupt_recording(self);
    if (!finish_batches(self) || !check_faults(self))
        return false;
    note_queued_work(self, false);
    return true;
}

static bool start_on_gpu(open_device *base)
{
    return start_recording((gpu *)base);
}

static recording *end_on_gpu(open_device *base)
{
    return end_recording((gpu *)base);
}

static bool replay_on_gpu(open_device *base, recording *recorded)
{
    return replay((gpu *)base, recorded);
}

static void interrupt_on_gpu(open_device *base)
{
    interrupt_recording((gpu *)base);
}

static void drop_on_gpu(open_device *base, recording *recorded)
{
    gpu *self = (gpu *)base;
    if (!mutex_lock(&self->lock))
        return;
    drop_recording(self, recorded);
    mutex_unlock(&self->lock);
}

static void limit_gpu_memory(open_device *base, size_t bytes)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return;
    self->heap.limit = bytes;
    mutex_unlock(&self->lock);
}

static bool empty_gpu_cache(open_device *base)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return false;
    bool is_idle = finish_batches(self);
    if (is_idle) {
        free_dropped_recordings(self);
        free_idle_slabs(self);
    }
    mutex_unlock(&self->lock);
    return is_idle;
}

static wk_device_usage usage_of_gpu(open_device *base)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return (wk_device_usage){0};
    wk_device_usage usage = self->usage;
    mutex_unlock(&self->lock);
    return usage;
}

/* Kernels that were not submitted are dropped, since no tensor is left to show their results. */
static void destroy_gpu(gpu *self)
{
    if (self->device) {
        self->vk.DeviceWaitIdle(self->device);
        free_dropped_recordings(self);
        close_batches(self);
        free_idle_slabs(self);
        close_faults(self);
        close_pipelines(self);
        self->vk.DestroyDevice(self->device, NULL);
    }
    stop_vulkan(&self->vk);
    mutex_destroy(&self->lock);
    memory_free(self);
}

/* So that no bad value goes untold, though nothing has waited for its op. */
static bool hear_last_faults(gpu *self)
{
    return self->is_lost || failed() || wait_for_gpu(&self->base);
}

static bool close_gpu(open_device *base)
{
    gpu *self = (gpu *)base;
    if (!lock_gpu(self))
        return false;
    size_t used = self->usage.used;
    bool is_sound = hear_last_faults(self);
    mutex_unlock(&self->lock);
    if (!is_sound)
        return false;
    if (used > 0)
        return fail(WK_ERROR_DEVICE,
                    "%zu bytes of tensors and plans are still on %s; release them first", used,
                    wk_device_name(base->number));
    destroy_gpu(self);
    return true;
}

static const backend vulkan_backend = {
    allocate_on_gpu,  decline_on_gpu,  enter_gpu,    leave_gpu,     stage_for_gpu,    run_on_gpu,
    wait_for_gpu,     start_on_gpu,    end_on_gpu,   replay_on_gpu, interrupt_on_gpu, drop_on_gpu,
    limit_gpu_memory, empty_gpu_cache, usage_of_gpu, close_gpu};

/* A driver's own threads crash if they are at work while the process takes the driver apart. */
static void let_devices_finish(void)
{
    for (wk_device device = WK_CPU + 1; device < DEVICE_LIMIT; device++) {
        gpu *self = is_device_open(device) ? (gpu *)find_device(device) : NULL;
        if (self && mutex_lock(&self->lock)) {
            hear_last_faults(self);
            self->vk.DeviceWaitIdle(self->device);
            mutex_unlock(&self->lock);
        }
    }
}

static bool start_device(gpu *self)
{
    VkDevice device;
    if (!check_vulkan(self, create_device(&self->vk, &self->adapter, &device), "start"))
        return false;
    self->device = device;
    return open_pipelines(self) && open_batches(self) && open_faults(self);
}

bool open_gpu(vulkan *vk, const adapter *chosen, wk_device number)
{
    gpu *self = memory_zeroed(1, sizeof *self);
    if (!self)
        return false;
    self->base.backend = &vulkan_backend;
    self->base.number = number;
    self->vk = *vk;
    self->adapter = *chosen;
    vk->instance = VK_NULL_HANDLE;
    mutex_init(&self->lock);
    bool is_started = start_device(self);
    if (is_started && add_device(&self->base))
        atexit(let_devices_finish);
    else
        destroy_gpu(self);
    return is_started;
}
