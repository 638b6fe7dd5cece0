/* Winograd's products for a small image, for conv_winograd.c alone. Storing a transformed weight
 * would cost more than its few uses, so it is made in a register and used at once. */
#ifndef LIBTENSOR_CPU_VECTOR_WINOGRAD_FEW_H
#define LIBTENSOR_CPU_VECTOR_WINOGRAD_FEW_H

#include "libtensor/cpu/vector/winograd.h"

/* The sums take 24 registers, so a multiply-add must be able to take its factor from memory. */
#define TRANSFORMS_IN_REGISTERS (VEC_BYTES == 64)

enum {
    TILE_GROUP = 4
};

/* One vector of output channels, of one group of tiles. */
typedef struct tile_group {
    const real *weights; /* of the first tap and input channel */
    int64_t tap_stride, width, channels;
    planes inputs, sums;
} tile_group;

typedef vec group_sums[6][TILE_GROUP];

ALWAYS_INLINE void add_channel(group_sums sums, const vec *taps, const real *inputs,
                               int64_t plane_stride)
{
#pragma GCC unroll 6
    for (int j = 0; j < 6; j++) {
        vec point = winograd_unscaled_point(taps, j);
#pragma GCC unroll 4
        for (int i = 0; i < TILE_GROUP; i++)
            sums[j][i] =
                vec_fma(vec_splat(inputs[j * plane_stride + i * CHUNK]), point, sums[j][i]);
    }
}

/* The first and the last row of points each take one row of the window as it is. The scales of G
 * are left to the end. */
ALWAYS_INLINE void add_row_of_points(const tile_group *group, int64_t row, bool is_edge,
                                     uintptr_t ahead)
{
    const int64_t tap_stride = group->tap_stride, plane_stride = group->inputs.plane_stride;
    const real *weights = group->weights + (row == 5 ? 6 * tap_stride : 0);
    const real *inputs = group->inputs.data + row * 6 * plane_stride;
    vec point = vec_splat(is_edge ? 0 : (real)(winograd_g[row][1] / winograd_g[row][0]));
    group_sums sums = {0};
    for (int64_t c = 0; c < group->channels; c++, weights += group->width) {
        for (int line = 0; line < 2; line++, ahead += VEC_BYTES)
            __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
        vec taps[3];
#pragma GCC unroll 3
        for (int j = 0; j < 3; j++) {
            const real *top = weights + j * tap_stride;
            taps[j] = vec_load(top);
            if (is_edge)
                continue;
            vec rest =
                vec_fma(vec_load(top + 6 * tap_stride), point, vec_load(top + 3 * tap_stride));
            taps[j] = vec_fma(rest, point, taps[j]);
        }
        add_channel(sums, taps, inputs + c, plane_stride);
    }
#pragma GCC unroll 6
    for (int j = 0; j < 6; j++) {
        real *to = group->sums.data + (row * 6 + j) * group->sums.plane_stride;
        double scale = winograd_scale(row) * winograd_scale(j);
#pragma GCC unroll 4
        for (int i = 0; i < TILE_GROUP; i++, to += group->width)
            vec_store(to, times_plus(scale, sums[j][i], vec_load(to)));
    }
}

/* Adds the products of the chunk at `channel` to `sums`. The planes hold whole groups of tiles, and
 * the rows of `inputs` are a whole chunk wide. */
static void winograd_add_chunk(const conv_problem *p, conv_panel panel, int64_t channel,
                               planes inputs, planes sums, int64_t tiles)
{
    const real *weights = (const real *)p->weights + panel.offset + channel * panel.width;
    tile_group group = {NULL,        p->depth * panel.width,
                        panel.width, min_int64(CHUNK, p->depth - channel),
                        inputs,      sums};
    for (int64_t tile = 0, fetched = 0; tile < tiles; tile += TILE_GROUP) {
        group.inputs.data = inputs.data + tile * CHUNK;
        for (int64_t j = 0; j < panel.width; j += VEC_WIDTH) {
            group.weights = weights + j;
            group.sums.data = sums.data + tile * panel.width + j;
            for (int64_t row = 0; row < 6; row++, fetched += 2) {
                const void *next =
                    fetched < POINTS ? weights_ahead(p, panel, channel, fetched) : NULL;
                uintptr_t ahead = (uintptr_t)(next ? next : inputs.data);
                if (row == 0 || row == 5)
                    add_row_of_points(&group, row, true, ahead);
                else
                    add_row_of_points(&group, row, false, ahead);
            }
        }
    }
}

#endif
