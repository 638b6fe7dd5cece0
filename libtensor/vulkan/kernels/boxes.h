/* What pooling, resizing and sampling share: see shaders/boxes_args.h. */
#ifndef LIBTENSOR_VULKAN_KERNELS_BOXES_H
#define LIBTENSOR_VULKAN_KERNELS_BOXES_H

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/boxes_args.h"

/* With more taps, a thread would loop for too long. */
enum {
    LARGEST_BOX = 1 << 22
};

typedef struct box_map {
    uint32_t kind;
    const wk_tensor *to, *from;
    boxes_args args;
    int64_t taps[BOX_AXES]; /* the most along each axis, or 0 to give each box one thread */
} box_map;

/* It leaves what belongs to one kind to the caller. `to` is channels-last. */
box_map start_box_map(const gpu *device, uint32_t kind, const wk_tensor *to, const wk_tensor *from);

void launch_boxes(gpu *device, box_map *map);

/* The axis of ops/spatial.h that an axis of the shader is, and the reverse. */
static inline int other_axis(const wk_tensor *x, int axis)
{
    return x->rank - 3 - axis;
}

/* `x` if it is channels-last, and else such a copy in scratch memory. */
wk_tensor as_channels_last(gpu *device, const wk_tensor *x);

#endif
