/* Resizing, with the options of ONNX's Resize, of which wk_interpolate uses a few; and sampling. */
#ifndef LIBTENSOR_OPS_RESAMPLE_H
#define LIBTENSOR_OPS_RESAMPLE_H

#include <math.h>
#include <wick/resample.h>

#include "libtensor/ops/spatial.h"

typedef enum resize_filter {
    RESIZE_NEAREST,
    RESIZE_LINEAR,
    RESIZE_CUBIC
} resize_filter;

/* These two follow ONNX's coordinate_transformation_mode and nearest_mode. */
typedef enum resize_coordinates {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL_FOR_NN,
    RESIZE_TF_CROP_AND_RESIZE /* results that lie outside the input are 0 */
} resize_coordinates;

typedef enum resize_rounding {
    RESIZE_ROUND_PREFER_FLOOR,
    RESIZE_ROUND_PREFER_CEIL,
    RESIZE_FLOOR,
    RESIZE_CEIL
} resize_rounding;

typedef struct resize_axis {
    double scale;                /* that coordinates are mapped by; 0 for the ratio of the sizes */
    double crop_start, crop_end; /* for RESIZE_TF_CROP_AND_RESIZE, as fractions of the input */
} resize_axis;

typedef struct resize_attrs {
    extents output_size;
    extents input_size; /* for the backward op, which is not given the input */
    resize_axis axes[MAX_SPATIAL_AXES];
    resize_filter filter;
    resize_coordinates coordinates;
    resize_rounding rounding;
    double cubic_coefficient;
    bool exclude_outside, antialias;
    bool float32_coordinates; /* as in PyTorch's nearest modes, whose ties depend on it */
    bool float32_sizes;       /* each is floor(size * scale) in float32, as a runtime finds it */
    bool copies_kept_sizes;   /* whatever the scale, as PyTorch's linear modes do */
} resize_attrs;

/* Whether products with `scale` are exact. */
static inline bool is_short_binary_fraction(double scale)
{
    return scale * 1024 == floor(scale * 1024);
}

/* floor(size * scale), with the product rounded to `precision`, which is float32 or float64. The
 * caller has checked that the scale is positive, and the result at most INT32_MAX. */
extent scaled_extent(extent size, double scale, wk_dtype precision);

/* Two linear maps of [batch, channels, sizes...], each the transpose of the other. */
extern const op_def resize_op, resize_backward_op;

/* The scale that maps the coordinates along an axis of `size` elements, or 0 as in resize_axis. */
double resize_scale(const resize_attrs *attrs, int axis, int64_t size);

/* The most elements in any window along an axis of `size` elements. */
int64_t resize_window_limit(const resize_attrs *attrs, int axis, int64_t size);

/* The window of result `place`, whose elements' weights it stores. */
axis_window resize_window(const resize_attrs *attrs, int axis, int64_t size, int64_t place,
                          double *weights);

typedef struct grid_attrs {
    resize_filter filter;
    wk_grid_padding padding;
    bool align_corners;
    wk_dims orders; /* how often the weights are differentiated by the coordinate of each axis */
    extents input_size; /* for grid_scatter_op, which is not given the image */
} grid_attrs;

/* wk_affine_grid with extents. */
wk_tensor *affine_grid_of(wk_tensor *theta, extents size, bool align_corners);

/* (image, grid) and (values at the points, grid): two maps that are linear in their first input,
 * each the transpose of the other. All their derivatives are these two again. */
extern const op_def grid_sample_op, grid_scatter_op;

enum {
    MAX_GRID_TAPS = 4
};

/* The elements that a point at `base + t` reads along one axis, where t lies from 0 to 1. */
typedef struct grid_taps {
    int first, count;                      /* relative to the base */
    double coefficients[MAX_GRID_TAPS][4]; /* of each weight, a polynomial in t from t^0 up */
} grid_taps;

/* Those of one axis, differentiated as `attrs` says. */
grid_taps grid_taps_of(const grid_attrs *attrs, int axis);

#endif
