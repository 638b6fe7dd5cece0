/* Memory from the driver, with a buffer over all of it. */
#ifndef LIBTENSOR_VULKAN_ALLOCATION_H
#define LIBTENSOR_VULKAN_ALLOCATION_H

#include "libtensor/vulkan/adapters.h"

typedef enum memory_use {
    FOR_TENSORS,
    FOR_STAGING, /* the host writes and reads it */
    FOR_ARGS,    /* the host only writes it */
} memory_use;

typedef struct allocation {
    VkBuffer buffer;
    VkDeviceMemory memory;
    address on_device;
    char *on_host; /* NULL for tensors */
} allocation;

/* It records no error, and leaves `made` zeroed on failure. */
VkResult make_allocation(gpu *self, memory_use use, size_t size, allocation *made);

/* No kernel that is queued may use it. A zeroed one is fine. */
void free_allocation(gpu *self, allocation *made);

#endif
