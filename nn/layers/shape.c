#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/dispatch/op.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"
#include "nn/layer.h"

typedef struct flatten_layer {
    int start_dim, end_dim;
} flatten_layer;

FORWARD(flatten_forward, flatten_layer, wk_flatten(x, s->start_dim, s->end_dim))

wk_module *wk_nn_flatten(int start_dim, int end_dim)
{
    API_CALL;
    return LAYER("Flatten", flatten_forward, (flatten_layer){start_dim, end_dim});
}

typedef struct unflatten_layer {
    int dim;
    wk_dims sizes;
} unflatten_layer;

static bool check_make_up(extents sizes, wk_dims given, const wk_tensor *x, int dim)
{
    extent product = extents_product(sizes, 0, sizes.count);
    bool fits = product.concrete == x->sizes[dim];
    for (int i = 0; i < sizes.count; i++)
        fits &= sizes.items[i].concrete >= 0;
    extents shape = extents_of(x);
    shape.items[dim] = product;
    return fits ? check_extents(x, shape, "the input")
                : fail(WK_ERROR_SHAPE, "the sizes %s do not make up dimension %d of %s",
                       DIMS_TEXT(given), dim, SHAPE_TEXT(x));
}

static wk_tensor *unflatten_forward(wk_module *self, wk_tensor *x)
{
    const unflatten_layer *s = layer_state(self);
    int dim = s->dim;
    if (!check_rank(x, 1, WK_MAX_DIMS + 1 - s->sizes.count, "the input") ||
        !wrap_dim(&dim, x->rank))
        return NULL;
    /* The sizes go by that dimension alone, since another one may be empty. */
    extents shape = extents_of(x),
            sizes = completed_extents(fixed_extents(s->sizes), shape.items[dim]);
    if (!check_make_up(sizes, s->sizes, x, dim))
        return NULL;
    shape = extents_without(shape, dim);
    for (int i = 0; i < sizes.count; i++)
        shape = extents_with(shape, dim + i, sizes.items[i]);
    return reshape_to(x, shape);
}

wk_module *wk_nn_unflatten(int dim, wk_dims sizes)
{
    API_CALL;
    if (!check_at_least(sizes.count, 1, "the length of sizes") || !check_rank_limit(sizes.count))
        return NULL;
    return LAYER("Unflatten", unflatten_forward, (unflatten_layer){dim, sizes});
}

FORWARD(pixel_shuffle_forward, int64_t, wk_pixel_shuffle(x, *s))

wk_module *wk_nn_pixel_shuffle(int64_t upscale_factor)
{
    API_CALL;
    return LAYER("PixelShuffle", pixel_shuffle_forward, upscale_factor);
}

FORWARD(pixel_unshuffle_forward, int64_t, wk_pixel_unshuffle(x, *s))

wk_module *wk_nn_pixel_unshuffle(int64_t downscale_factor)
{
    API_CALL;
    return LAYER("PixelUnshuffle", pixel_unshuffle_forward, downscale_factor);
}

FORWARD(upsample_forward, wk_interpolate_opts, wk_interpolate(x, s))

wk_module *wk_nn_upsample(const wk_interpolate_opts *opts)
{
    API_CALL;
    wk_interpolate_opts o = READ_OPTS(wk_interpolate_opts, opts);
    return LAYER("Upsample", upsample_forward, o);
}
