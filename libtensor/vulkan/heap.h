/* The caching allocator. Sizes are rounded up to classes, four to each doubling. A slab is one
 * allocation of the driver's, cut into pieces of one class, and goes back only when memory is short
 * or the user asks. So a loop that repeats its sizes soon stops calling the driver. */
#ifndef LIBTENSOR_VULKAN_HEAP_H
#define LIBTENSOR_VULKAN_HEAP_H

#include "libtensor/vulkan/allocation.h"

typedef struct piece {
    struct piece *next; /* among the free ones, or its holder's */
    struct slab *slab;
    address start;
} piece;

enum {
    SIZE_CLASSES = 4 * 64
};

typedef struct heap {
    struct slab *slabs;
    piece *free_pieces[SIZE_CLASSES];
    int piece_counts[SIZE_CLASSES];
    size_t limit; /* the user's, or 0 */

    /* The open recording's list. Returned pieces go there and stay in use, since replays will write
     * to them, and it takes them again first. */
    piece **kept;
} heap;

/* At least `size` bytes, at a multiple of 64, or NULL with an error. */
piece *take_piece(gpu *self, size_t size);

/* The kernels that use it need only be queued. */
void return_piece(gpu *self, piece *taken);

/* Gives the driver each slab with no piece in use. No kernel may be unfinished. */
void free_idle_slabs(gpu *self);

/* The back end's `allocate`, for a caller that holds the lock. */
storage *allocate_storage(gpu *self, size_t size);

#endif
