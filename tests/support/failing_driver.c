#include "tests/support/failing_driver.h"

#include <string.h>

#include "libtensor/os/system_library.h"
#include "libtensor/vulkan/adapters.h"

struct driver_flaws driver_flaws;

static vulkan real;
static PFN_vkCreateInstance real_create_instance;

static VkResult create_instance(const VkInstanceCreateInfo *request,
                                const VkAllocationCallbacks *memory, VkInstance *made)
{
    return driver_flaws.has_no_driver ? VK_ERROR_INCOMPATIBLE_DRIVER
                                      : real_create_instance(request, memory, made);
}

static VkResult stand_in_EnumeratePhysicalDevices(VkInstance instance, uint32_t *count,
                                                  VkPhysicalDevice *found)
{
    VkResult result = real.EnumeratePhysicalDevices(instance, count, found);
    *count = driver_flaws.has_no_gpu ? 0 : *count;
    return result;
}

static void stand_in_GetPhysicalDeviceProperties(VkPhysicalDevice handle,
                                                 VkPhysicalDeviceProperties *facts)
{
    real.GetPhysicalDeviceProperties(handle, facts);
    if (driver_flaws.is_software || driver_flaws.is_hardware)
        facts->deviceType = driver_flaws.is_software ? VK_PHYSICAL_DEVICE_TYPE_CPU
                                                     : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void stand_in_GetPhysicalDeviceFeatures2(VkPhysicalDevice handle,
                                                VkPhysicalDeviceFeatures2 *offered)
{
    real.GetPhysicalDeviceFeatures2(handle, offered);
    offered->features.shaderInt64 &= !driver_flaws.lacks_int64;
    offered->features.shaderFloat64 &= !driver_flaws.lacks_float64;
}

static VkResult stand_in_QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                                     VkFence fence)
{
    return driver_flaws.is_lost ? VK_ERROR_DEVICE_LOST
                                : real.QueueSubmit(queue, count, work, fence);
}

static bool fails_now(void)
{
    return driver_flaws.calls_until_failure > 0 && --driver_flaws.calls_until_failure == 0;
}

#define MAKER(name, request_type, made_type)                                      \
    static VkResult stand_in_##name(VkDevice device, const request_type *request, \
                                    const VkAllocationCallbacks *memory,          \
                                    __typeof__(made_type) *made)                  \
    {                                                                             \
        return fails_now() ? VK_ERROR_OUT_OF_DEVICE_MEMORY                        \
                           : real.name(device, request, memory, made);            \
    }

MAKER(AllocateMemory, VkMemoryAllocateInfo, VkDeviceMemory)
MAKER(CreateBuffer, VkBufferCreateInfo, VkBuffer)
MAKER(CreateCommandPool, VkCommandPoolCreateInfo, VkCommandPool)
MAKER(CreateDescriptorPool, VkDescriptorPoolCreateInfo, VkDescriptorPool)
MAKER(CreateFence, VkFenceCreateInfo, VkFence)
MAKER(CreatePipelineLayout, VkPipelineLayoutCreateInfo, VkPipelineLayout)
MAKER(CreateShaderModule, VkShaderModuleCreateInfo, VkShaderModule)

#define STAND_IN(name)                                              \
    {                                                               \
        "vk" #name, &real.name, (PFN_vkVoidFunction)stand_in_##name \
    }

static PFN_vkVoidFunction find_function(VkInstance instance, const char *name)
{
    const struct {
        const char *name;
        void *real;
        PFN_vkVoidFunction stand_in;
    } rows[] = {
        {"vkCreateInstance", &real_create_instance, (PFN_vkVoidFunction)create_instance},
        STAND_IN(EnumeratePhysicalDevices),
        STAND_IN(GetPhysicalDeviceProperties),
        STAND_IN(GetPhysicalDeviceFeatures2),
        STAND_IN(QueueSubmit),
        STAND_IN(AllocateMemory),
        STAND_IN(CreateBuffer),
        STAND_IN(CreateCommandPool),
        STAND_IN(CreateDescriptorPool),
        STAND_IN(CreateFence),
        STAND_IN(CreatePipelineLayout),
        STAND_IN(CreateShaderModule),
    };
    PFN_vkVoidFunction function = real.GetInstanceProcAddr(instance, name);
    for (int i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(name, rows[i].name) == 0) {
            memcpy(rows[i].real, &function, sizeof function);
            return rows[i].stand_in;
        }
    }
    return function;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
any_function __real_find_vulkan_loader(void);
any_function __wrap_find_vulkan_loader(void);

any_function __wrap_find_vulkan_loader(void)
{
    real.GetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)__real_find_vulkan_loader();
    return driver_flaws.has_no_loader || !real.GetInstanceProcAddr ? NULL
                                                                   : (any_function)find_function;
}
// NOLINTEND(bugprone-reserved-identifier)
