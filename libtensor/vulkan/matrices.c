#include "libtensor/vulkan/matrices.h"

#include <stdlib.h>
#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/vulkan/kernels/product_launch.h"

static const char *const extension_name = "VK_KHR_cooperative_matrix";

/* The extension's constants. */
enum {
    MATRIX_FEATURES_TYPE = 1000506000,
    MATRIX_KIND_TYPE = 1000506001,
    FLOAT16_COMPONENT = 0,
    FLOAT32_COMPONENT = 1,
    SUBGROUP_SCOPE = 3
};

enum {
    KIND_LIMIT = 128
};

/* VkCooperativeMatrixPropertiesKHR, in its order. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
typedef struct matrix_kind {
    VkStructureType type;
    void *next;
    uint32_t rows, columns, depth;
    uint32_t a_component, b_component, c_component, result_component;
    VkBool32 saturates;
    uint32_t scope;
} matrix_kind;

typedef VkResult(VKAPI_PTR *kind_lister)(VkPhysicalDevice, uint32_t *count, matrix_kind *);

static bool has_extension(const vulkan *vk, VkPhysicalDevice handle)
{
    uint32_t count = 0;
    vk->EnumerateDeviceExtensionProperties(handle, NULL, &count, NULL);
    VkExtensionProperties *list = memory_zeroed(count + 1, sizeof *list);
    if (!list || vk->EnumerateDeviceExtensionProperties(handle, NULL, &count, list) < VK_SUCCESS)
        count = 0;
    while (count > 0 && strcmp(list[count - 1].extensionName, extension_name) != 0)
        count--;
    memory_free(list);
    return count > 0;
}

static void link_matrix_features(VkPhysicalDeviceVulkan12Features *v12, matrix_request *room)
{
    *room = (matrix_request){
        {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = &room->extension},
        {.type = (VkStructureType)MATRIX_FEATURES_TYPE}};
    v12->pNext = &room->v13;
}

static bool has_features(const vulkan *vk, VkPhysicalDevice handle)
{
    VkPhysicalDeviceVulkan12Features v12 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &v12};
    matrix_request rest;
    link_matrix_features(&v12, &rest);
    vk->GetPhysicalDeviceFeatures2(handle, &all);
    return v12.shaderFloat16 && v12.vulkanMemoryModel && v12.vulkanMemoryModelDeviceScope &&
           rest.v13.computeFullSubgroups && rest.extension.has_matrices;
}

void request_matrices(VkDeviceCreateInfo *request, VkPhysicalDeviceVulkan12Features *v12,
                      matrix_request *room)
{
    link_matrix_features(v12, room);
    v12->shaderFloat16 = v12->vulkanMemoryModel = v12->vulkanMemoryModelDeviceScope = VK_TRUE;
    room->v13.computeFullSubgroups = room->extension.has_matrices = VK_TRUE;
    request->enabledExtensionCount = 1;
    request->ppEnabledExtensionNames = &extension_name;
}

static bool sums_float16_in_float32(const matrix_kind *kind)
{
    return kind->a_component == FLOAT16_COMPONENT && kind->b_component == FLOAT16_COMPONENT &&
           kind->c_component == FLOAT32_COMPONENT && kind->result_component == FLOAT32_COMPONENT &&
           !kind->saturates && kind->scope == SUBGROUP_SCOPE;
}

static int volume_of(block_shape shape)
{
    return shape.rows * shape.columns * shape.depth;
}

static void choose_matrix(const vulkan *vk, adapter *self)
{
    kind_lister list_kinds = (kind_lister)vk->GetInstanceProcAddr(
        vk->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    matrix_kind kinds[KIND_LIMIT];
    uint32_t count = KIND_LIMIT;
    for (uint32_t i = 0; i < count; i++)
        kinds[i] = (matrix_kind){.type = (VkStructureType)MATRIX_KIND_TYPE};
    if (!list_kinds || list_kinds(self->handle, &count, kinds) < VK_SUCCESS)
        return;
    gpu_traits *traits = &self->traits;
    for (const matrix_kind *kind = kinds; kind < kinds + count; kind++) {
        block_shape shape = {(int)kind->rows, (int)kind->columns, (int)kind->depth};
        if (sums_float16_in_float32(kind) && volume_of(shape) > volume_of(traits->matrix) &&
            can_multiply_with(shape, traits->subgroup_size)) {
            traits->matrix = shape;
            traits->has_matrices = true;
        }
    }
}

void examine_matrices(const vulkan *vk, adapter *self)
{
    const char *setting = getenv("WICK_MATRICES");
    if (setting && strcmp(setting, "0") == 0)
        return;
    if (has_extension(vk, self->handle) && has_features(vk, self->handle))
        choose_matrix(vk, self);
}
