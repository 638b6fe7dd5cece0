/* Pipelines, each made when it is first launched, and the one layout that all of them have. */
#ifndef LIBTENSOR_VULKAN_PIPELINES_H
#define LIBTENSOR_VULKAN_PIPELINES_H

#include "libtensor/base/map.h"
#include "libtensor/vulkan/allocation.h"

typedef struct pipelines {
    VkDescriptorSetLayout args_layout;
    VkPipelineLayout layout;
    map made; /* from the hash of a key to the pipelines that have it */
} pipelines;

bool open_pipelines(gpu *self);
void close_pipelines(gpu *self);

/* VK_NULL_HANDLE, with an error, on failure. */
VkPipeline find_pipeline(gpu *self, const launch *work);

/* Memory from which shaders read their arguments, at offsets below its size. */
typedef struct args_page {
    allocation memory;
    VkDescriptorPool pool;
    VkDescriptorSet set;
} args_page;

/* Start it zeroed, and close it after a failure too. */
bool open_args_page(gpu *self, size_t size, args_page *page);
void close_args_page(gpu *self, args_page *page);

#endif
