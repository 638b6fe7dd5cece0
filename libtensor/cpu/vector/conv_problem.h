/* What the convolution kernels share. conv.c brings the operands into one form, dense and
 * channels-last with three spatial axes, and chooses among the algorithms, which have a file each.
 */
#ifndef LIBTENSOR_CPU_VECTOR_CONV_PROBLEM_H
#define LIBTENSOR_CPU_VECTOR_CONV_PROBLEM_H

#include "libtensor/cpu/vector/gemm.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/conv_axis.h"

#define conv_phase_count PER_VARIANT(conv_phase_count)
#define conv_phase_at PER_VARIANT(conv_phase_at)
#define conv_locate PER_VARIANT(conv_locate)
#define conv_activate PER_VARIANT(conv_activate)
#define conv_share_out PER_VARIANT(conv_share_out)
#define conv_run_parts PER_VARIANT(conv_run_parts)
#define conv_pack PER_VARIANT(conv_pack)
#define conv_unpack PER_VARIANT(conv_unpack)
#define conv_direct PER_VARIANT(conv_direct)
#define conv_direct_grad PER_VARIANT(conv_direct_grad)
#define conv_depthwise PER_VARIANT(conv_depthwise)
#define conv_depthwise_grad PER_VARIANT(conv_depthwise_grad)
#define conv_depthwise_skew PER_VARIANT(conv_depthwise_skew)
#define conv_winograd_pays PER_VARIANT(conv_winograd_pays)
#define conv_winograd PER_VARIANT(conv_winograd)
#define conv_winograd_grad PER_VARIANT(conv_winograd_grad)

/* Packed weights, and sums for their gradient. Each group is a matrix with a column for each output
 * channel and, for each tap (a position in the window), a row for each of `depth` input channels.
 * It is stored as a run of panels, each of which is a B for gemm. */
typedef struct conv_layout {
    int64_t groups, taps, depth, columns, panel_columns;
} conv_layout;

typedef struct conv_problem {
    bool transposed, depthwise;
    bool sums_weights; /* it is the weight's gradient */
    bool sizes_vary;   /* as in the call */
    int64_t batch;
    conv_axis axes[CONV_AXES];
    int64_t depth; /* how many adjacent numbers of x a tap multiplies, in each group */
    conv_layout layout;

    const real *x;
    real *y; /* the result; the weight gradient reads the result's gradient here */
    int64_t x_channels, y_channels;
    const real *zeros; /* a pixel of padding, for x or y */
    const void *weights;
    wk_dtype weights_dtype; /* a plan keeps halves, except for a depthwise convolution */
    const real *bias, *residual;
    bool clamps;
    real lowest, highest;
    const bound_row *activation; /* or NULL; it follows the clamp */
    const real *kept;            /* for an activation's gradient */
} conv_problem;

/* An array of more numbers than this is not expected to stay in a core's caches. */
enum {
    CACHED_NUMBERS = 128 * 1024
};

/* ---- Windows ---- */

typedef struct conv_windows {
    const real *data;
    int64_t channels;
    window_axis axes[CONV_AXES];
} conv_windows;

/* Stores the address of each tap of `count` windows from number `first` on, or `outside` for a tap
 * in the padding. Windows and taps are numbered in row-major order, through the whole batch. */
void conv_locate(const conv_windows *windows, int64_t first, int64_t count, const real *outside,
                 const real **table);

/* An axis_phase of each axis. */
typedef struct conv_phase {
    conv_windows inputs, outputs; /* a window of outputs has one tap */
    int64_t pixels, taps;
    int64_t first_weight[CONV_AXES], weight_step[CONV_AXES]; /* its taps' places in the window */
} conv_phase;

int64_t conv_phase_count(const conv_problem *p);
conv_phase conv_phase_at(const conv_problem *p, int64_t index);

static inline int64_t conv_output_pixels(const conv_problem *p)
{
    return p->batch * p->axes[0].outputs * p->axes[1].outputs * p->axes[2].outputs;
}

/* Stores up to `count` sums that include the bias at y[at], with the residual and the clamp. */
ALWAYS_INLINE void conv_store(const conv_problem *p, int64_t at, vec sums, int64_t count)
{
    if (p->residual)
        sums += vec_load_up_to(p->residual + at, count);
    if (p->clamps)
        sums = vec_min(vec_splat(p->highest), vec_max(vec_splat(p->lowest), sums));
    vec_store_up_to(p->y + at, sums, count);
}

/* ---- Weights ---- */

typedef struct conv_panel {
    int64_t group, channel; /* of its first column, counted through all groups */
    int64_t columns, width; /* the width of its rows is a whole number of vectors */
    int64_t offset;
} conv_panel;

static inline int64_t conv_panel_count(const conv_layout *layout)
{
    return layout->groups * ceil_div(layout->columns, layout->panel_columns);
}

static inline conv_panel conv_panel_at(const conv_layout *layout, int64_t index)
{
    int64_t in_group = ceil_div(layout->columns, layout->panel_columns);
    int64_t group = index / in_group, column = index % in_group * layout->panel_columns;
    int64_t columns = min_int64(layout->panel_columns, layout->columns - column);
    int64_t columns_before = group * round_up_to_vectors(layout->columns) + column;
    return (conv_panel){group, group * layout->columns + column, columns,
                        round_up_to_vectors(columns),
                        columns_before * layout->taps * layout->depth};
}

static inline int64_t conv_layout_count(const conv_layout *layout)
{
    return layout->groups * round_up_to_vectors(layout->columns) * layout->taps * layout->depth;
}

/* Packs the taps phase by phase, each in the order of its windows. `places` is room for a number a
 * tap. */
void conv_pack(const conv_problem *p, const wk_tensor *weight, int64_t *places, real *packed);

/* Adds up `parts` arrays in this layout, which follow each other, into a contiguous weight. */
void conv_unpack(const conv_layout *layout, real *sums, int64_t parts, const wk_tensor *weight);

/* ---- Threads ---- */

/* Rows, which are pixels or tiles of them, and panels, divided into a rectangle for each thread. */
typedef struct conv_share {
    int64_t rows, panels;
    int64_t row_parts, panel_parts;
} conv_share;

typedef struct conv_part {
    int64_t index; /* below parallel_workers(), for a part of the scratch memory */
    int64_t row_part, first_row, end_row, first_panel, end_panel;
} conv_part;

/* Each row meets `taps` taps. No part is empty. */
conv_share conv_share_out(const conv_problem *p, int64_t rows, int64_t taps);
void conv_run_parts(conv_share share, void (*task)(void *job, conv_part part), void *job);

/* Applies the activation, if any, to a part's channels of `count` pixels of y. Those that are
 * p->zeros are left out. */
void conv_activate(const conv_problem *p, conv_part part, const real *const *pixels, int64_t count);

/* The size of the fewest even blocks, of at most `limit` rows, that make up a part. */
static inline int64_t conv_block_rows(conv_part part, int64_t limit)
{
    int64_t rows = part.end_row - part.first_row;
    int64_t even = ceil_div(rows, ceil_div(rows, limit));
    return min_int64(ceil_div(even, TILE_ROWS) * TILE_ROWS, limit);
}

/* ---- Algorithms ----
 *
 * Each takes its scratch memory from `space`, and does no more than that while `space` has none.
 * The batch is not empty. A gradient is stored in `grad`, a contiguous weight. */

void conv_direct(const conv_problem *p, workspace *space);
void conv_direct_grad(const conv_problem *p, workspace *space, const wk_tensor *grad);

void conv_depthwise(const conv_problem *p, workspace *space);
void conv_depthwise_grad(const conv_problem *p, workspace *space, const wk_tensor *grad);

/* Brings packed weights into the order that conv_depthwise reads. */
void conv_depthwise_skew(const conv_problem *p, real *packed);

/* Winograd's transforms would spread an infinity or a NaN over a whole tile. These two return false
 * if they met one, and also when they only take memory; the direct algorithm then runs too. */
bool conv_winograd_pays(const conv_problem *p);
bool conv_winograd(const conv_problem *p, workspace *space);
bool conv_winograd_grad(const conv_problem *p, workspace *space, const wk_tensor *grad);

#endif
