/* Moving elements as they are: 16 bytes a thread where the layouts allow, and many copies a launch.
 */
#ifndef LIBTENSOR_VULKAN_KERNELS_MOVES_H
#define LIBTENSOR_VULKAN_KERNELS_MOVES_H

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/moves_args.h"

enum {
    LONGEST_RUN = 16 /* bytes */
};

/* How many neighbouring elements one aligned access can take: a power of two, up to `longest`.
 * `addresses` and `offsets` are the bits of all addresses, and of all sizes and strides. */
int run_length(int64_t size_of_element, int longest, address addresses, int64_t offsets);

/* Makes a walk one over such runs of its first two operands, and returns their length. Its other
 * operands repeat along a run. `offsets` has the bits of what else the shader adds to an offset. */
int walk_in_runs(walk *elements, int64_t size_of_element, int longest, int64_t offsets);

/* The same for shaders/lanes.glsl: runs of 4, or else the walk stays as it is. */
uint32_t walk_in_lanes(walk *elements, int64_t size_of_element, int64_t offsets);

/* Copies within one dtype, none of which reads or writes what another writes. */
typedef struct move_list {
    gpu *device;
    moves_args args;
    int64_t groups;
} move_list;

/* Copies `from` to the items of `to` that start at `first` along `dim`. */
void add_move_into(move_list *list, const wk_tensor *to, int dim, int64_t first,
                   const wk_tensor *from);
void add_move(move_list *list, const wk_tensor *to, const wk_tensor *from);

/* Launches what is left. */
void finish_moves(move_list *list);

/* Writes words of 32 bits that the host computed. They travel as arguments, which a plan records
 * with the rest, so it is for small tables. */
void launch_upload(gpu *device, address to, const void *from, size_t size);

#endif
