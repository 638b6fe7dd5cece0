/* VK_KHR_cooperative_matrix, which a device or a build may lack. */
#ifndef LIBTENSOR_VULKAN_MATRICES_H
#define LIBTENSOR_VULKAN_MATRICES_H

#include "libtensor/vulkan/adapters.h"

/* Sets the traits, if an adapter that has the rest of them has matrices that wick can use.
 * WICK_MATRICES=0 in the environment leaves them unused. */
void examine_matrices(const vulkan *vk, adapter *self);

/* The extension's structures are declared here, since older headers lack them. */
typedef struct matrix_features {
    VkStructureType type;
    void *next;
    VkBool32 has_matrices, is_robust;
} matrix_features;

typedef struct matrix_request {
    VkPhysicalDeviceVulkan13Features v13;
    matrix_features extension;
} matrix_request;

/* Adds what matrices need to the request for a device, whose features end with `v12`. */
void request_matrices(VkDeviceCreateInfo *request, VkPhysicalDeviceVulkan12Features *v12,
                      matrix_request *room);

#endif
