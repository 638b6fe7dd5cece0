/* Resizing images, and reading them at arbitrary points. */
#ifndef WICK_RESAMPLE_H
#define WICK_RESAMPLE_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef enum wk_interpolation {
    WK_INTERPOLATE_NEAREST = 0,       /* result i is element floor(i / scale) */
    WK_INTERPOLATE_NEAREST_EXACT = 1, /* result i is element floor((i + 0.5) / scale) */
    WK_INTERPOLATE_LINEAR = 2,        /* for one spatial dimension */
    WK_INTERPOLATE_BILINEAR = 3,      /* for two */
    WK_INTERPOLATE_TRILINEAR = 4,     /* for three */
    WK_INTERPOLATE_BICUBIC = 5,       /* for two */
    WK_INTERPOLATE_AREA = 6,          /* adaptive average pooling */
} wk_interpolation;

/* Exactly one of `size`, `scale_factor` and `scale_factors` must be set. */
typedef struct wk_interpolate_opts {
    size_t struct_size;
    wk_dims size;            /* none: the result's spatial sizes, or one for all of them */
    double scale_factor;     /* 0: each spatial size becomes floor(size * scale_factor) */
    double scale_factors[3]; /* zeros: the same, with one for each spatial dimension */
    wk_interpolation mode;   /* WK_INTERPOLATE_NEAREST */

    /* false: for the linear and cubic modes, map the centres of the corner elements onto each
     * other, and not their outer edges. */
    bool align_corners;

    /* false: use a scale factor only to find the result's size, and resample by that. */
    bool recompute_scale_factor;

    /* false: for the bilinear and bicubic modes, widen the filter when shrinking, as Pillow does.
     * It is an error together with align_corners. */
    bool antialias;
} wk_interpolate_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_interpolate_opts_init(wk_interpolate_opts *opts, size_t size);

/* Resizes the one to three spatial dimensions of `x`, [batch, channels, sizes...]. It is floating,
 * or for the two nearest modes may be uint8. Only the batch may be empty. */
wk_tensor *wk_interpolate(wk_tensor *x, const wk_interpolate_opts *opts);

/* The same with an integer vector for the size (see dynamic.h). The options then have neither a
 * size nor a scale factor. */
wk_tensor *wk_interpolate_dynamic(wk_tensor *x, wk_tensor *size, const wk_interpolate_opts *opts);

/* What wk_grid_sample finds outside the image. */
typedef enum wk_grid_padding {
    WK_GRID_ZEROS = 0,
    WK_GRID_BORDER = 1,     /* the nearest element of the edge */
    WK_GRID_REFLECTION = 2, /* the image, mirrored at -1 and 1 */
} wk_grid_padding;

typedef struct wk_grid_sample_opts {
    size_t struct_size;

    /* WK_INTERPOLATE_BILINEAR, which serves three dimensions too. WK_INTERPOLATE_NEAREST rounds
     * halves to the even element. WK_INTERPOLATE_BICUBIC is for two dimensions. */
    wk_interpolation mode;
    wk_grid_padding padding_mode; /* WK_GRID_ZEROS */

    /* false: -1 and 1 are the corner elements' centres, not their outer edges. */
    bool align_corners;
} wk_grid_sample_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_grid_sample_opts_init(wk_grid_sample_opts *opts, size_t size);

/* Reads `x`, [N, C, H, W], at the points of `grid`, [N, P, Q, 2], and gives [N, C, P, Q]. A point
 * is (x, y), each from -1 to 1 across the image; a coordinate that is NaN counts as -1. For volumes
 * the shapes are [N, C, D, H, W] and [N, O, P, Q, 3]. Both tensors have one floating dtype. */
wk_tensor *wk_grid_sample(wk_tensor *x, wk_tensor *grid, const wk_grid_sample_opts *opts);

/* The grid with which wk_grid_sample applies the affine maps `theta` and gives the shape `size`.
 * `theta` is [N, 2, 3] for a size of [N, C, H, W], and [N, 3, 4] for one of [N, C, D, H, W]. */
wk_tensor *wk_affine_grid(wk_tensor *theta, wk_dims size, bool align_corners);

/* The same with an integer vector for the size, such as wk_shape_tensor gives. */
wk_tensor *wk_affine_grid_dynamic(wk_tensor *theta, wk_tensor *size, bool align_corners);

WK_END_API

#endif
