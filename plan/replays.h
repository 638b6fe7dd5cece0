/* Work on a device that is the same each time but for a few addresses. It is recorded once for each
 * set of them, and replayed from then on. */
#ifndef PLAN_REPLAYS_H
#define PLAN_REPLAYS_H

#include <wick/tensor.h>

/* A handle. */
typedef struct replays replays;

replays *replays_new(wk_device device, size_t address_count);

/* The work has changed, as it does with a size. */
void forget_replays(replays *self);

/* Queues the kernels that `work` queues, and calls it only if they have not been recorded. It
 * returns whether they are now: work that waits or falls back on the CPU never is, nor is any while
 * a profile runs. */
bool queue_recorded(replays *self, void *const *addresses, void (*work)(void *context),
                    void *context);

#endif
