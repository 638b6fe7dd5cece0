/* The Vulkan loader, and the devices that it knows of. */
#ifndef LIBTENSOR_VULKAN_ADAPTERS_H
#define LIBTENSOR_VULKAN_ADAPTERS_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "libtensor/dispatch/backend.h"
#include "libtensor/vulkan/launch.h"

typedef struct vulkan {
    VkInstance instance;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
#define FUNCTION(name) PFN_vk##name name;
#include "libtensor/vulkan/functions.def"
#undef FUNCTION
} vulkan;

/* Makes an instance. It returns why it could not, with a cure, or NULL. */
const char *start_vulkan(vulkan *vk);
void stop_vulkan(vulkan *vk);

/* A device that need not be open. */
typedef struct adapter {
    VkPhysicalDevice handle;
    VkPhysicalDeviceType type;
    char model[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    char driver[VK_MAX_DRIVER_NAME_SIZE + VK_MAX_DRIVER_INFO_SIZE];
    const char *lacks; /* the first thing that wick needs and it has not, or NULL */
    gpu_traits traits;
    uint32_t queue_family;
    uint32_t args_alignment;
    uint64_t memory, largest_allocation; /* in bytes */
    VkPhysicalDeviceMemoryProperties memory_kinds;
} adapter;

enum {
    ADAPTER_LIMIT = DEVICE_LIMIT - 1
};

/* Stores up to ADAPTER_LIMIT of them, in the order of wk_devices, and returns their number. */
int list_adapters(const vulkan *vk, adapter *list);

/* Makes a device with one queue, and with the features that the adapter's traits promise. */
VkResult create_device(const vulkan *vk, const adapter *chosen, VkDevice *device);

#endif
