/* Bad values that a kernel meets, such as an index out of range. The first one sets a flag on the
 * device, for guarded kernels to test, and fills a record in the host's memory, which the host can
 * poll without waiting. Each thread with work in the queue at that time gets the error. */
#ifndef LIBTENSOR_VULKAN_FAULTS_H
#define LIBTENSOR_VULKAN_FAULTS_H

#include "libtensor/base/map.h"
#include "libtensor/vulkan/allocation.h"

typedef struct faults {
    allocation flag, record;
    uint64_t first_era, era; /* an era ends with a fault */
    fault_record last;
    map origins; /* the texts that name_origin has given, by their hashes */
} faults;

bool open_faults(gpu *self);
void close_faults(gpu *self);

/* Whether the calling thread has no fault to hear of, and else its error. It waits only if a kernel
 * has reported one. */
bool check_faults(gpu *self);

/* The function and module that are queuing kernels now, as a text that lasts while the device is
 * open. NULL on failure. */
const char *name_origin(gpu *self);

/* Says whether the calling thread may have work in the queue from now on. */
void note_queued_work(gpu *self, bool has_some);

#endif
