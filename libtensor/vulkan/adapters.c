#include "libtensor/vulkan/adapters.h"

#include <stdio.h>
#include <string.h>

#include "libtensor/os/system_library.h"
#include "libtensor/vulkan/matrices.h"

const char *start_vulkan(vulkan *vk)
{
    *vk = (vulkan){.GetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)find_vulkan_loader()};
    if (!vk->GetInstanceProcAddr)
        return "the Vulkan loader is not installed; install it (Debian's libvulkan1) and your "
               "GPU's driver";
    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)vk->GetInstanceProcAddr(NULL, "vkCreateInstance");
    VkApplicationInfo program = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "wick",
                                 .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo request = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &program};
    if (!create || create(&request, NULL, &vk->instance) != VK_SUCCESS) {
        vk->instance = VK_NULL_HANDLE;
        return "the Vulkan loader found no driver that starts; install your GPU's Vulkan driver";
    }
#define FUNCTION(name) vk->name = (PFN_vk##name)vk->GetInstanceProcAddr(vk->instance, "vk" #name);
#include "libtensor/vulkan/functions.def"
#undef FUNCTION
    return NULL;
}

void stop_vulkan(vulkan *vk)
{
    if (vk->instance)
        vk->DestroyInstance(vk->instance, NULL);
    vk->instance = VK_NULL_HANDLE;
}

typedef struct features {
    VkPhysicalDeviceFeatures2 v10;
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
} features;

static void link_features(features *all)
{
    *all = (features){{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &all->v11},
                      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &all->v12},
                      {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = NULL}};
}

static const struct {
    const char *name;
    size_t offset;
} needed_features[] = {
    {"the feature shaderInt64", offsetof(features, v10.features.shaderInt64)},
    {"the feature storageBuffer16BitAccess", offsetof(features, v11.storageBuffer16BitAccess)},
    {"the feature storageBuffer8BitAccess", offsetof(features, v12.storageBuffer8BitAccess)},
    {"the feature bufferDeviceAddress", offsetof(features, v12.bufferDeviceAddress)},
    {"the feature scalarBlockLayout", offsetof(features, v12.scalarBlockLayout)},
    {"the feature uniformBufferStandardLayout",
     offsetof(features, v12.uniformBufferStandardLayout)},
    {"the feature shaderSubgroupExtendedTypes",
     offsetof(features, v12.shaderSubgroupExtendedTypes)},
};

static VkBool32 *needed_feature(features *all, int index)
{
    return (VkBool32 *)((char *)all + needed_features[index].offset);
}

typedef struct properties {
    VkPhysicalDeviceProperties2 v10;
    VkPhysicalDeviceVulkan11Properties v11;
    VkPhysicalDeviceVulkan12Properties v12;
} properties;

static const char *find_lack(features *offered, const properties *facts)
{
    const VkSubgroupFeatureFlags subgroups = VK_SUBGROUP_FEATURE_BASIC_BIT |
                                             VK_SUBGROUP_FEATURE_ARITHMETIC_BIT |
                                             VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    const VkPhysicalDeviceLimits *limits = &facts->v10.properties.limits;
    for (int i = 0; i < COUNT_OF(needed_features); i++) {
        if (!*needed_feature(offered, i))
            return needed_features[i].name;
    }
    if ((facts->v11.subgroupSupportedOperations & subgroups) != subgroups)
        return "subgroup arithmetic and shuffles";
    if (!facts->v12.shaderSignedZeroInfNanPreserveFloat32)
        return "exact infinities and NaN in float32";
    if (limits->maxComputeWorkGroupInvocations < GROUP_SIZE ||
        limits->maxComputeWorkGroupSize[0] < GROUP_SIZE)
        return "work groups of 256";
    return limits->maxComputeSharedMemorySize < SHARED_BYTES ? "32 KB of shared memory" : NULL;
}

static bool find_compute_queue(const vulkan *vk, adapter *self)
{
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT_OF(families);
    vk->GetPhysicalDeviceQueueFamilyProperties(self->handle, &count, families);
    while (self->queue_family < count &&
           !(families[self->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        self->queue_family++;
    return self->queue_family < count;
}

static void examine_memory(const vulkan *vk, adapter *self)
{
    vk->GetPhysicalDeviceMemoryProperties(self->handle, &self->memory_kinds);
    for (uint32_t i = 0; i < self->memory_kinds.memoryHeapCount; i++) {
        const VkMemoryHeap *heap = &self->memory_kinds.memoryHeaps[i];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > self->memory)
            self->memory = heap->size;
    }
}

static void examine_features(const vulkan *vk, adapter *self)
{
    features offered;
    link_features(&offered);
    vk->GetPhysicalDeviceFeatures2(self->handle, &offered.v10);
    properties facts = {
        {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &facts.v11},
        {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &facts.v12},
        {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, .pNext = NULL}};
    vk->GetPhysicalDeviceProperties2(self->handle, &facts.v10);

    snprintf(self->driver, sizeof self->driver, "%s %s", facts.v12.driverName,
             facts.v12.driverInfo);
    self->lacks = find_compute_queue(vk, self) ? find_lack(&offered, &facts) : "a compute queue";
    self->args_alignment = (uint32_t)facts.v10.properties.limits.minUniformBufferOffsetAlignment;
    self->largest_allocation = facts.v11.maxMemoryAllocationSize;
    self->traits.subgroup_size = (int)facts.v11.subgroupSize;
    self->traits.has_float64 =
        offered.v10.features.shaderFloat64 && facts.v12.shaderSignedZeroInfNanPreserveFloat64;
}

static void examine(const vulkan *vk, VkPhysicalDevice handle, adapter *self)
{
    VkPhysicalDeviceProperties facts;
    vk->GetPhysicalDeviceProperties(handle, &facts);
    *self = (adapter){.handle = handle, .type = facts.deviceType, .lacks = "Vulkan 1.2"};
    memcpy(self->model, facts.deviceName, sizeof self->model);
    examine_memory(vk, self);
    if (facts.apiVersion >= VK_API_VERSION_1_2)
        examine_features(vk, self);
    if (facts.apiVersion >= VK_API_VERSION_1_3 && !self->lacks)
        examine_matrices(vk, self);
}

int list_adapters(const vulkan *vk, adapter *list)
{
    static const VkPhysicalDeviceType order[] = {
        VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU};
    VkPhysicalDevice handles[ADAPTER_LIMIT];
    uint32_t found = ADAPTER_LIMIT;
    if (vk->EnumeratePhysicalDevices(vk->instance, &found, handles) < VK_SUCCESS)
        return 0;
    int count = 0;
    for (int place = 0; place < COUNT_OF(order); place++) {
        for (uint32_t i = 0; i < found; i++) {
            VkPhysicalDeviceProperties facts;
            vk->GetPhysicalDeviceProperties(handles[i], &facts);
            if (facts.deviceType == order[place])
                examine(vk, handles[i], &list[count++]);
        }
    }
    return count;
}

VkResult create_device(const vulkan *vk, const adapter *chosen, VkDevice *device)
{
    features wanted;
    link_features(&wanted);
    for (int i = 0; i < COUNT_OF(needed_features); i++)
        *needed_feature(&wanted, i) = VK_TRUE;
    wanted.v10.features.shaderFloat64 = chosen->traits.has_float64;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = chosen->queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo request = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &wanted.v10,
                                  .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    matrix_request matrices;
    if (chosen->traits.has_matrices)
        request_matrices(&request, &wanted.v12, &matrices);
    return vk->CreateDevice(chosen->handle, &request, NULL, device);
}
