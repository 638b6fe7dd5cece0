/* Copies that repeat or rearrange elements. */
#include "libtensor/ops/shape.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/view.h"

static bool multiply_size(int64_t *size, int64_t count)
{
    if (count < 0)
        return fail(WK_ERROR_ARGUMENT, "the count %" PRId64 " is negative", count);
    return !__builtin_mul_overflow(*size, count, size) ||
           fail(WK_ERROR_MEMORY, "a size overflows when it is multiplied by %" PRId64, count);
}

static bool infer_repeat(op_call *call)
{
    const repeat_attrs *attrs = call->attrs;
    wk_dims shape = shape_of(call->inputs[0]);
    for (int d = 0; d < attrs->counts.count; d++) {
        if (!multiply_size(&shape.items[d], attrs->counts.items[d]))
            return false;
    }
    return describe_output(call, 0, call->inputs[0]->dtype, shape);
}

const op_def repeat_op = {"repeat", ATTRS(repeat_attrs, ATTR(repeat_attrs, counts)),
                          .infer = infer_repeat};

wk_tensor *wk_repeat(wk_tensor *x, wk_dims repeats)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(repeats.count))
        return NULL;
    if (repeats.count < x->rank)
        return fail_null(WK_ERROR_SHAPE, "the counts %s are fewer than the dimensions of %s",
                         DIMS_TEXT(repeats), SHAPE_TEXT(x));
    wk_scope *scope = wk_scope_open();
    while (x && x->rank < repeats.count)
        x = wk_unsqueeze(x, 0);
    return wk_scope_return(scope, apply(&repeat_op, INPUTS(x), &(repeat_attrs){repeats}));
}

/* Unlike wk_reshape, it copies whatever the sizes and strides are. */
static wk_tensor *reshaped_copy(wk_tensor *x, wk_dims shape)
{
    return wk_reshape(apply(&repeat_op, INPUTS(x), &(repeat_attrs){WK_NO_DIMS}), shape);
}

static bool infer_repeat_positions(op_call *call)
{
    const wk_tensor *counts = call->inputs[0];
    if (is_hollow(counts))
        return fail(WK_ERROR_TRACE, "the shape depends on the values of a large tensor");
    int64_t total = 0;
    for (int64_t i = 0; i < counts->numel; i++) {
        int64_t count = ((const int64_t *)counts->data)[i * counts->strides[0]];
        if (count < 0)
            return fail(WK_ERROR_ARGUMENT, "the count %" PRId64 " is negative", count);
        total = count > INT64_MAX - total ? INT64_MAX : total + count;
    }
    return describe_output(call, 0, WK_INT64, WK_DIMS(total));
}

const op_def repeat_positions_op = {"repeat_positions", OP_SHAPE_FROM_DATA,
                                    .infer = infer_repeat_positions};

static wk_tensor *repeat_items_evenly(wk_tensor *x, int64_t count, int dim)
{
    wk_dims shape = shape_of(x);
    int64_t outer = dims_product(shape, 0, dim + 1), inner = dims_product(shape, dim + 1, x->rank);
    if (!multiply_size(&shape.items[dim], count))
        return NULL;
    return wk_reshape(wk_repeat(wk_reshape(x, WK_DIMS(outer, 1, inner)), WK_DIMS(1, count, 1)),
                      shape);
}

wk_tensor *wk_repeat_interleave(wk_tensor *x, wk_tensor *repeats, int dim)
{
    API_CALL;
    if (!READY(x, repeats) || !wrap_existing_dim(x, &dim) ||
        !check_dtype_in(repeats, DTYPE_BIT(WK_INT64) | DTYPE_BIT(WK_INT32), "the count"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    if (repeats->is_number)
        return wk_scope_return(scope, repeat_items_evenly(x, wk_item_int(repeats), dim));
    wk_tensor *counts = wk_expand(wk_to(repeats, WK_INT64), WK_DIMS(x->sizes[dim]));
    return wk_scope_return(scope,
                           select_at(x, dim, apply(&repeat_positions_op, INPUTS(counts), NULL)));
}

const op_def flip_op = {"flip", ATTRS(flip_attrs, ATTR(flip_attrs, dims)),
                        .infer = infer_like_input};

wk_tensor *wk_flip(wk_tensor *x, wk_dims dims)
{
    API_CALL;
    unsigned chosen;
    if (!READY(x) || !wrap_dim_set(dims, x->rank, &chosen))
        return NULL;
    flip_attrs attrs = {WK_NO_DIMS};
    for (int d = 0; d < x->rank; d++) {
        if (chosen >> d & 1)
            attrs.dims.items[attrs.dims.count++] = d;
    }
    return apply(&flip_op, INPUTS(x), &attrs);
}

const op_def roll_op = {"roll", ATTRS(roll_attrs, ATTR(roll_attrs, dim), ATTR(roll_attrs, shift)),
                        .infer = infer_like_input};

static wk_tensor *roll_one(wk_tensor *x, int64_t shift, int64_t given_dim)
{
    int dim = (int)max_int64(INT32_MIN, min_int64(given_dim, INT32_MAX));
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return NULL;
    return apply(&roll_op, INPUTS(x), &(roll_attrs){dim, shift});
}

wk_tensor *wk_roll(wk_tensor *x, wk_dims shifts, wk_dims dims)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(dims.count))
        return NULL;
    if (shifts.count != max_int64(dims.count, 1))
        return fail_null(WK_ERROR_ARGUMENT, "the shifts %s do not pair with the dimensions %s",
                         DIMS_TEXT(shifts), DIMS_TEXT(dims));
    wk_scope *scope = wk_scope_open();
    if (dims.count == 0)
        x = wk_reshape(roll_one(wk_flatten(x, 0, -1), shifts.items[0], 0), shape_of(x));
    for (int i = 0; i < dims.count; i++)
        x = roll_one(x, shifts.items[i], dims.items[i]);
    return wk_scope_return(scope, x);
}

static bool infer_triangle(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return check_rank(x, 2, WK_MAX_DIMS, "the input") &&
           describe_output(call, 0, x->dtype, shape_of(x));
}

const op_def triangle_op = {
    "triangle", ATTRS(triangle_attrs, ATTR(triangle_attrs, diagonal), ATTR(triangle_attrs, upper)),
    .infer = infer_triangle};

/* No tensor reaches this far, so sums with an offset cannot overflow. */
static wk_tensor *triangle(wk_tensor *x, int64_t diagonal, bool upper)
{
    triangle_attrs attrs = {max_int64(-INT64_MAX / 4, min_int64(diagonal, INT64_MAX / 4)), upper};
    return READY(x) ? apply(&triangle_op, INPUTS(x), &attrs) : NULL;
}

wk_tensor *wk_tril(wk_tensor *x, int64_t diagonal)
{
    API_CALL;
    return triangle(x, diagonal, false);
}

wk_tensor *wk_triu(wk_tensor *x, int64_t diagonal)
{
    API_CALL;
    return triangle(x, diagonal, true);
}

static bool check_pixel_factor(const wk_tensor *x, int64_t factor)
{
    return READY(x) && check_rank(x, 3, WK_MAX_DIMS, "the input") &&
           ((factor > 0 && factor <= INT32_MAX) ||
            fail(WK_ERROR_ARGUMENT, "the factor %" PRId64 " is out of range", factor));
}

wk_tensor *wk_pixel_shuffle(wk_tensor *x, int64_t upscale_factor)
{
    API_CALL;
    int64_t r = upscale_factor;
    if (!check_pixel_factor(x, r))
        return NULL;
    wk_dims shape = shape_of(x);
    int64_t *image = shape.items + x->rank - 3;
    if (image[0] % (r * r) != 0)
        return fail_null(WK_ERROR_SHAPE, "the channels of %s are no multiple of %" PRId64,
                         SHAPE_TEXT(x), r * r);
    image[0] /= r * r;
    wk_dims parts = WK_DIMS(dims_product(shape, 0, x->rank - 2), r, r, image[1], image[2]);
    if (!multiply_size(&image[1], r) || !multiply_size(&image[2], r))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, reshaped_copy(wk_permute(wk_reshape(x, parts), WK_DIMS(0, 3, 1, 4, 2)), shape));
}

wk_tensor *wk_pixel_unshuffle(wk_tensor *x, int64_t downscale_factor)
{
    API_CALL;
    int64_t r = downscale_factor;
    if (!check_pixel_factor(x, r))
        return NULL;
    wk_dims shape = shape_of(x);
    int64_t *image = shape.items + x->rank - 3;
    if (image[1] % r != 0 || image[2] % r != 0)
        return fail_null(WK_ERROR_SHAPE, "the height and width of %s are no multiples of %" PRId64,
                         SHAPE_TEXT(x), r);
    image[1] /= r;
    image[2] /= r;
    wk_dims parts = WK_DIMS(dims_product(shape, 0, x->rank - 2), image[1], r, image[2], r);
    if (!multiply_size(&image[0], r * r))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, reshaped_copy(wk_permute(wk_reshape(x, parts), WK_DIMS(0, 2, 4, 1, 3)), shape));
}
