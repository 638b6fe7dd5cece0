/* Kernels are written into a batch, which is submitted when it is full or when the host waits. The
 * batches form a ring, and so does the staging memory: the host stalls only if it gets a whole ring
 * ahead of the device. */
#ifndef LIBTENSOR_VULKAN_BATCHES_H
#define LIBTENSOR_VULKAN_BATCHES_H

#include "libtensor/vulkan/pipelines.h"

enum {
    BATCH_COUNT = 16,
    BATCH_LENGTH = 32, /* commands: the device should not wait long for its first */
    STAGING_PAGES = 4
};

typedef struct staging_page {
    allocation memory;
    uint64_t last_batch;
} staging_page;

typedef struct batches {
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands[BATCH_COUNT];
    VkFence fences[BATCH_COUNT];
    args_page args;

    /* Batches are numbered from 1, and the open one is `submitted` + 1. */
    uint64_t submitted, finished;
    int length; /* of the open one */

    staging_page pages[STAGING_PAGES];
    int page;
    size_t staged; /* bytes of that page */
} batches;

bool open_batches(gpu *self);
void close_batches(gpu *self);

/* A place for one command, which starts after all earlier ones are done. */
typedef struct command_slot {
    VkCommandBuffer commands; /* NULL, with an error, on failure */
    const args_page *args;
    uint32_t args_offset;
} command_slot;

command_slot next_command(gpu *self, size_t args_size);

/* Submits what is queued, and after it a secondary command buffer. */
bool submit_commands(gpu *self, VkCommandBuffer recorded);

/* check_vulkan for work that was queued. If that cannot run, tensors are left without their values,
 * as on a lost device. */
bool check_queue(gpu *self, VkResult result, const char *action);

/* Submits what is queued, and waits for all of it. It reports no fault. */
bool finish_batches(gpu *self);

/* The back end's `stage`. */
staging take_staging(gpu *self, size_t size);

#endif
