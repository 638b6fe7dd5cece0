#include "libtensor/vulkan/gpu.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
};

/* The first choice, and the second. Tensors never spill into the host's memory. */
static const VkMemoryPropertyFlags wanted_kinds[][2] = {
    [FOR_TENSORS] = {LOCAL, LOCAL},
    [FOR_STAGING] = {MAPPED | CACHED, MAPPED},
    [FOR_ARGS] = {MAPPED | LOCAL, MAPPED},
};

static VkResult allocate_kind(gpu *self, VkMemoryPropertyFlags kind, allocation *made)
{
    VkMemoryRequirements needs;
    self->vk.GetBufferMemoryRequirements(self->device, made->buffer, &needs);
    VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkPhysicalDeviceMemoryProperties *kinds = &self->adapter.memory_kinds;
    for (uint32_t i = 0; i < kinds->memoryTypeCount; i++) {
        VkMemoryAllocateInfo request = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                        i};
        if (needs.memoryTypeBits >> i & 1 && (kinds->memoryTypes[i].propertyFlags & kind) == kind)
            return self->vk.AllocateMemory(self->device, &request, NULL, &made->memory);
    }
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static VkResult fill_allocation(gpu *self, memory_use use, size_t size, allocation *made)
{
    VkBufferCreateInfo request = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
                                  .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                           (use == FOR_ARGS ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
                                                            : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)};
    VkResult result = self->vk.CreateBuffer(self->device, &request, NULL, &made->buffer);
    if (result) {
        made->buffer = VK_NULL_HANDLE;
        return result;
    }
    if (allocate_kind(self, wanted_kinds[use][0], made))
        result = allocate_kind(self, wanted_kinds[use][1], made);
    if (result) {
        made->memory = VK_NULL_HANDLE;
        return result;
    }
    result = self->vk.BindBufferMemory(self->device, made->buffer, made->memory, 0);
    if (result || use == FOR_TENSORS)
        return result;
    return self->vk.MapMemory(self->device, made->memory, 0, VK_WHOLE_SIZE, 0,
                              (void **)&made->on_host);
}

VkResult make_allocation(gpu *self, memory_use use, size_t size, allocation *made)
{
    *made = (allocation){0};
    VkResult result = size > self->adapter.largest_allocation
                          ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                          : fill_allocation(self, use, size, made);
    if (result) {
        free_allocation(self, made);
        return result;
    }
    VkBufferDeviceAddressInfo query = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = made->buffer};
    made->on_device = self->vk.GetBufferDeviceAddress(self->device, &query);
    self->usage.allocations++;
    return VK_SUCCESS;
}

void free_allocation(gpu *self, allocation *made)
{
    self->vk.DestroyBuffer(self->device, made->buffer, NULL);
    self->vk.FreeMemory(self->device, made->memory, NULL);
    *made = (allocation){0};
}
