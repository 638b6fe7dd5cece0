/* Proving that a graph keeps the samples along an axis apart.
 *
 * The graph runs once at the size that the file declares, which gives each value's shape. For each
 * node that the axis reaches, a rule of its operator then says where the axis lies in the outputs,
 * or that it can't. Rules look at shapes, attributes and constants, and never at the data. */
#ifndef ONNX_IMPORT_ANALYSE_SAMPLE_AXIS_H
#define ONNX_IMPORT_ANALYSE_SAMPLE_AXIS_H

#include "onnx_import/load/loader.h"

enum {
    NO_DIM = -1
};

/* How a value depends on the axis. With NO_DIM and no multiples, it doesn't. */
typedef struct axis_place {
    int dim;              /* that holds the samples, perhaps merged with other axes */
    int64_t outer;        /* the size of those that come before it within that dimension */
    wk_tensor *multiples; /* for sizes: 1 for each element that grows with the axis, else 0 */
} axis_place;

/* A node that has just run. */
typedef struct sample_step {
    loader *loader;
    import_call call;
    int64_t axis_size;
    bool has_other_axes;      /* that are free, or will be */
    const axis_place *inputs; /* at least OPERATOR_SLOTS */
    axis_place *outputs;      /* likewise */
    bool is_stuck;            /* a constant repeats the axis's size, and cannot follow it */
} sample_step;

/* Each sets the places of the outputs, and is false if the node may mix the samples. */
typedef bool sample_rule(sample_step *step);

/* sample_rules.c: for any node. */
sample_rule follow_samples;

/* sample_shapes.c: for nodes that take sizes, whose constants they may replace, and for those that
 * compute sizes. */
sample_rule follow_reshape, follow_expand, follow_fill, follow_resize, follow_shape, follow_sizes;

static inline bool depends_on_axis(axis_place place)
{
    return place.dim != NO_DIM || place.multiples;
}

/* Whether no input depends on the axis, other than those in the set. */
bool reaches_only(const sample_step *step, unsigned inputs);

/* Gives each output its samples along `dim`, and is true. */
bool place_outputs(sample_step *step, int dim, int64_t outer);

#endif
