/* The dynamic axes of an export, and the sizes at which to probe them. */
#ifndef ONNX_EXPORT_AXES_H
#define ONNX_EXPORT_AXES_H

#include "libtensor/tensor/tensor.h"
#include "onnx_format/axis_string.h"

enum {
    MAX_AXES = 64,
    FIXED_AXIS = -1
};

typedef struct dynamic_axis {
    const char *name;
    int input, dim; /* where it first appears */
    int64_t example, low, high, multiple;
    bool is_open; /* it has no declared range, so the file will meet sizes above `high` too */
} dynamic_axis;

typedef struct axis_set {
    dynamic_axis items[MAX_AXES];
    int count;
    const tensor_spec *specs;
} axis_set;

/* A size for each axis. */
typedef struct probe_point {
    int64_t sizes[MAX_AXES];
} probe_point;

/* Gathers the named axes, and checks them against the example inputs. */
bool find_axes(axis_set *axes, const tensor_spec *specs, wk_tensors examples);

/* Which axis a dimension of an input is, or FIXED_AXIS. */
int axis_at(const axis_set *axes, int input, int dim);

/* The points to probe, in the current scope: each axis alone and all together, at the ends of the
 * ranges and at sizes with no common factor. `dense` adds a run of consecutive sizes for each.
 * With `far`, open axes also go beyond their ranges. */
probe_point *choose_probe_points(const axis_set *axes, bool dense, bool far, int *count);

/* Adds the same amount to two axes of a point. It is false if their ranges rule that out. */
bool shift_together(const axis_set *axes, int first, int second, int64_t steps, probe_point *point);

bool is_beyond_ranges(const axis_set *axes, const probe_point *point);

/* "at batch=3, time=7", in the current scope. */
const char *describe_point(const axis_set *axes, const probe_point *point);

#endif
