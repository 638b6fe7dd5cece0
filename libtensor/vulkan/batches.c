#include "libtensor/base/memory.h"
#include "libtensor/vulkan/gpu.h"

static VkResult make_commands(gpu *self)
{
    batches *all = &self->batches;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    self->adapter.queue_family};
    VkResult result = self->vk.CreateCommandPool(self->device, &pool, NULL, &all->pool);
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                            all->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                            BATCH_COUNT};
    if (!result)
        result = self->vk.AllocateCommandBuffers(self->device, &commands, all->commands);
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = 0};
    for (int i = 0; i < BATCH_COUNT && !result; i++)
        result = self->vk.CreateFence(self->device, &fence, NULL, &all->fences[i]);
    for (int i = 0; i < STAGING_PAGES && !result; i++)
        result = make_allocation(self, FOR_STAGING, STAGING_LIMIT, &all->pages[i].memory);
    return result;
}

bool open_batches(gpu *self)
{
    batches *all = &self->batches;
    self->vk.GetDeviceQueue(self->device, self->adapter.queue_family, 0, &all->queue);
    return check_vulkan(self, make_commands(self), "set up its queue") &&
           open_args_page(self, (size_t)BATCH_COUNT * BATCH_LENGTH * ARGS_LIMIT, &all->args);
}

void close_batches(gpu *self)
{
    batches *all = &self->batches;
    self->vk.DestroyCommandPool(self->device, all->pool, NULL);
    for (int i = 0; i < BATCH_COUNT; i++)
        self->vk.DestroyFence(self->device, all->fences[i], NULL);
    for (int i = 0; i < STAGING_PAGES; i++)
        free_allocation(self, &all->pages[i].memory);
    close_args_page(self, &all->args);
}

bool check_queue(gpu *self, VkResult result, const char *action)
{
    self->is_lost |= result != VK_SUCCESS;
    return check_vulkan(self, result, action);
}

enum {
    WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
    WORK_WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT
};

static void add_barrier(gpu *self, VkCommandBuffer commands, VkPipelineStageFlags later_stages,
                        VkAccessFlags later_accesses)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, WORK_WRITES, later_accesses};
    self->vk.CmdPipelineBarrier(commands, WORK_STAGES, later_stages, 0, 1, &barrier, 0, NULL, 0,
                                NULL);
}

static int open_index(const batches *all)
{
    return (int)((all->submitted + 1) % BATCH_COUNT);
}

static bool submit_batch(gpu *self)
{
    batches *all = &self->batches;
    VkCommandBuffer commands = all->commands[open_index(all)];
    add_barrier(self, commands, VK_PIPELINE_STAGE_HOST_BIT,
                VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    VkSubmitInfo work = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    VkResult result = self->vk.EndCommandBuffer(commands);
    if (!result)
        result = self->vk.QueueSubmit(all->queue, 1, &work, all->fences[open_index(all)]);
    all->submitted += result == VK_SUCCESS;
    all->length = 0;
    return check_queue(self, result, "take work");
}

static bool wait_for_batch(gpu *self, uint64_t number)
{
    batches *all = &self->batches;
    if (self->is_lost)
        return check_vulkan(self, VK_ERROR_DEVICE_LOST, NULL);
    if (number > all->submitted && all->length > 0 && !submit_batch(self))
        return false;
    for (; all->finished < number && all->finished < all->submitted; all->finished++) {
        VkFence *fence = &all->fences[(all->finished + 1) % BATCH_COUNT];
        VkResult result = self->vk.WaitForFences(self->device, 1, fence, VK_TRUE, UINT64_MAX);
        if (!check_queue(self, result ? result : self->vk.ResetFences(self->device, 1, fence),
                         "finish its work"))
            return false;
    }
    return true;
}

bool finish_batches(gpu *self)
{
    self->usage.waits++;
    return wait_for_batch(self, UINT64_MAX);
}

static bool begin_batch(gpu *self)
{
    batches *all = &self->batches;
    uint64_t number = all->submitted + 1;
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    return wait_for_batch(self, number > BATCH_COUNT ? number - BATCH_COUNT : 0) &&
           check_vulkan(self, self->vk.BeginCommandBuffer(all->commands[open_index(all)], &begin),
                        "take work");
}

static command_slot slot_in_batch(gpu *self)
{
    batches *all = &self->batches;
    if ((all->length == BATCH_LENGTH && !submit_batch(self)) ||
        (all->length == 0 && !begin_batch(self)))
        return (command_slot){0};
    int index = open_index(all);
    return (command_slot){all->commands[index], &all->args,
                          (uint32_t)(index * BATCH_LENGTH + all->length++) * ARGS_LIMIT};
}

command_slot next_command(gpu *self, size_t args_size)
{
    command_slot slot =
        self->recordings.open ? recorded_slot(self, args_size) : slot_in_batch(self);
    if (slot.commands)
        add_barrier(self, slot.commands, WORK_STAGES, WORK_WRITES | VK_ACCESS_SHADER_READ_BIT);
    return slot;
}

/* Each of those commands has its barrier. This one is for arguments that the device has renewed. */
bool submit_commands(gpu *self, VkCommandBuffer recorded)
{
    VkCommandBuffer commands = slot_in_batch(self).commands;
    if (!commands)
        return false;
    add_barrier(self, commands, WORK_STAGES, VK_ACCESS_UNIFORM_READ_BIT);
    self->vk.CmdExecuteCommands(commands, 1, &recorded);
    return submit_batch(self);
}

static bool turn_staging_page(gpu *self)
{
    batches *all = &self->batches;
    int next = (all->page + 1) % STAGING_PAGES;
    all->pages[all->page].last_batch = all->submitted + 1;
    /* The device empties this page while the host fills the next. */
    if ((all->length > 0 && !submit_batch(self)) ||
        !wait_for_batch(self, all->pages[next].last_batch))
        return false;
    all->page = next;
    all->staged = 0;
    return true;
}

staging take_staging(gpu *self, size_t size)
{
    batches *all = &self->batches;
    if (self->recordings.open)
        return recorded_staging(self, size);
    if (all->staged + size > STAGING_LIMIT && !turn_staging_page(self))
        return (staging){0};
    const allocation *page = &all->pages[all->page].memory;
    staging taken = {page->on_host + all->staged, pointer_for(self, page->on_device + all->staged)};
    all->staged += align_size(size);
    return taken;
}

const void *host_view_of(const gpu *device, const wk_tensor *x)
{
    if (device->recordings.open)
        return recorded_host_view(device, address_of(device, x));
    const allocation *page = &device->batches.pages[device->batches.page].memory;
    address offset = address_of(device, x) - page->on_device;
    return offset < STAGING_LIMIT ? page->on_host + offset : NULL;
}
