/* While a recording is open, commands go into it and not into a batch. It keeps all that they need
 * but the operands: their arguments, what was staged for them, and their scratch memory. */
#ifndef LIBTENSOR_VULKAN_REPLAY_H
#define LIBTENSOR_VULKAN_REPLAY_H

#include "libtensor/vulkan/batches.h"

typedef struct recordings {
    recording *open;
    recording *dropped; /* whose command buffers and pages serve again, once they have run */
} recordings;

/* The back end's functions of these names, for a caller that holds the lock. */
bool start_recording(gpu *self);
recording *end_recording(gpu *self);
void interrupt_recording(gpu *self);
bool replay(gpu *self, recording *recorded);
void drop_recording(gpu *self, recording *recorded);

/* No kernel may be unfinished. */
void free_dropped_recordings(gpu *self);

/* What next_command, take_staging and host_view_of give while one is open. */
command_slot recorded_slot(gpu *self, size_t args_size);
staging recorded_staging(gpu *self, size_t size);
const void *recorded_host_view(const gpu *self, address place);

/* The open one is about to get a random op, and then a launch that has a `random_state`. */
void note_random_op(gpu *self);
bool record_random_state(gpu *self, command_slot slot, const launch *work);

#endif
