/* Copies that repeat or rearrange elements. */
#include "libtensor/ops/shape.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/size_check.h"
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
        if (!multiply_size(&shape.items[d], attrs->counts.items[d].concrete))
            return false;
    }
    return describe_output(call, 0, call->inputs[0]->dtype, shape);
}

static void repeat_sizes(const op_call *call, extents *outputs)
{
    const repeat_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[0]);
    for (int d = 0; d < attrs->counts.count; d++)
        outputs[0].items[d] = extent_mul(outputs[0].items[d], attrs->counts.items[d]);
}

const op_def repeat_op = {"repeat", ATTRS(repeat_attrs, ATTR(repeat_attrs, counts)),
                          .infer = infer_repeat, .size_rule = repeat_sizes};

wk_tensor *repeat_by(wk_tensor *x, extents counts)
{
    if (!READY(x) || !check_rank_limit(counts.count))
        return NULL;
    if (counts.count < x->rank)
        return fail_null(WK_ERROR_SHAPE, "the counts %s are fewer than the dimensions of %s",
                         EXTENTS_TEXT(counts), SHAPE_TEXT(x));
    wk_scope *scope = wk_scope_open();
    while (x && x->rank < counts.count)
        x = wk_unsqueeze(x, 0);
    return wk_scope_return(scope, apply(&repeat_op, INPUTS(x), &(repeat_attrs){counts}));
}

wk_tensor *wk_repeat(wk_tensor *x, wk_dims repeats)
{
    API_CALL;
    return repeat_by(x, fixed_extents(repeats));
}

wk_tensor *wk_repeat_dynamic(wk_tensor *x, wk_tensor *repeats)
{
    API_CALL;
    extents counts;
    return READY(x, repeats) && extents_in(repeats, "the list of counts", &counts)
               ? repeat_by(x, counts)
               : NULL;
}

/* Unlike wk_reshape, it copies whatever the sizes and strides are. */
static wk_tensor *reshaped_copy(wk_tensor *x, extents shape)
{
    return reshape_to(apply(&repeat_op, INPUTS(x), &(repeat_attrs){NO_EXTENTS}), shape);
}

static bool infer_repeat_positions(op_call *call)
{
    const wk_tensor *counts = on_host(call->inputs[0]);
    if (!counts)
        return false;
    if (is_hollow(counts))
        return check_has_values(counts) && describe_output(call, 0, WK_INT64, shape_of(counts));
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

static wk_tensor *repeat_items_evenly(wk_tensor *x, wk_tensor *repeats, int dim)
{
    extent count, one = fixed_extent(1);
    if (!extent_in(repeats, "the count", &count))
        return NULL;
    extents shape = extents_of(x);
    wk_tensor *rows = reshape_to(x, EXTENTS(extents_product(shape, 0, dim + 1), one,
                                            extents_product(shape, dim + 1, x->rank)));
    shape.items[dim] = extent_mul(shape.items[dim], count);
    return reshape_to(repeat_by(rows, EXTENTS(one, count, one)), shape);
}

wk_tensor *wk_repeat_interleave(wk_tensor *x, wk_tensor *repeats, int dim)
{
    API_CALL;
    if (!READY(x, repeats) || !wrap_existing_dim(x, &dim) ||
        !check_dtype_in(repeats, DTYPE_BIT(WK_INT64) | DTYPE_BIT(WK_INT32), "the count"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    if (repeats->is_number)
        return wk_scope_return(scope, repeat_items_evenly(x, repeats, dim));
    wk_tensor *counts = expand_to(wk_to(repeats, WK_INT64), EXTENTS(extent_of(x, dim)));
    return wk_scope_return(scope,
                           select_at(x, dim, apply(&repeat_positions_op, INPUTS(counts), NULL)));
}

const op_def flip_op = {"flip", ATTRS(flip_attrs, ATTR(flip_attrs, dims)), LIKE_INPUT};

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
                        LIKE_INPUT};

static wk_tensor *roll_one(wk_tensor *x, extent shift, int64_t given_dim)
{
    int dim = (int)max_int64(INT32_MIN, min_int64(given_dim, INT32_MAX));
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return NULL;
    return apply(&roll_op, INPUTS(x), &(roll_attrs){dim, shift});
}

static wk_tensor *roll_by(wk_tensor *x, extents shifts, wk_dims dims)
{
    if (!READY(x) || !check_rank_limit(dims.count))
        return NULL;
    if (shifts.count != max_int64(dims.count, 1))
        return fail_null(WK_ERROR_ARGUMENT, "the shifts %s do not pair with the dimensions %s",
                         EXTENTS_TEXT(shifts), DIMS_TEXT(dims));
    wk_scope *scope = wk_scope_open();
    if (dims.count == 0)
        x = reshape_to(roll_one(wk_flatten(x, 0, -1), shifts.items[0], 0), extents_of(x));
    for (int i = 0; i < dims.count; i++)
        x = roll_one(x, shifts.items[i], dims.items[i]);
    return wk_scope_return(scope, x);
}

wk_tensor *wk_roll(wk_tensor *x, wk_dims shifts, wk_dims dims)
{
    API_CALL;
    return roll_by(x, fixed_extents(shifts), dims);
}

wk_tensor *wk_roll_dynamic(wk_tensor *x, wk_tensor *shifts, wk_dims dims)
{
    API_CALL;
    extents amounts;
    return READY(x, shifts) && extents_in(shifts, "the list of shifts", &amounts)
               ? roll_by(x, amounts, dims)
               : NULL;
}

static bool infer_triangle(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return check_rank(x, 2, WK_MAX_DIMS, "the input") &&
           describe_output(call, 0, x->dtype, shape_of(x));
}

const op_def triangle_op = {
    "triangle", ATTRS(triangle_attrs, ATTR(triangle_attrs, diagonal), ATTR(triangle_attrs, upper)),
    .infer = infer_triangle, .size_rule = sizes_like_input};

/* No tensor reaches this far, so sums with an offset cannot overflow. */
wk_tensor *triangle_of(wk_tensor *x, extent diagonal, bool upper)
{
    extent far = fixed_extent(INT64_MAX / 4);
    if (is_fixed(diagonal))
        diagonal = extent_max(extent_times(far, -1), extent_min(diagonal, far));
    return READY(x) ? apply(&triangle_op, INPUTS(x), &(triangle_attrs){diagonal, upper}) : NULL;
}

wk_tensor *wk_tril(wk_tensor *x, int64_t diagonal)
{
    API_CALL;
    return triangle_of(x, fixed_extent(diagonal), false);
}

wk_tensor *wk_triu(wk_tensor *x, int64_t diagonal)
{
    API_CALL;
    return triangle_of(x, fixed_extent(diagonal), true);
}

static wk_tensor *triangle_at(wk_tensor *x, wk_tensor *diagonal, bool upper)
{
    extent offset;
    return READY(x, diagonal) && extent_in(diagonal, "the diagonal", &offset)
               ? triangle_of(x, offset, upper)
               : NULL;
}

wk_tensor *wk_tril_dynamic(wk_tensor *x, wk_tensor *diagonal)
{
    API_CALL;
    return triangle_at(x, diagonal, false);
}

wk_tensor *wk_triu_dynamic(wk_tensor *x, wk_tensor *diagonal)
{
    API_CALL;
    return triangle_at(x, diagonal, true);
}

static bool check_pixel_factor(const wk_tensor *x, int64_t factor)
{
    return READY(x) && check_rank(x, 3, WK_MAX_DIMS, "the input") &&
           ((factor > 0 && factor <= INT32_MAX) ||
            fail(WK_ERROR_ARGUMENT, "the factor %" PRId64 " is out of range", factor));
}

/* `rule` has the dimension and the factor. */
static bool check_divides(wk_dims x, wk_dims rule, const char *what)
{
    return x.items[rule.items[0]] % rule.items[1] == 0 ||
           fail(WK_ERROR_SHAPE, "the %s of %s are no multiples of %" PRId64, what, DIMS_TEXT(x),
                rule.items[1]);
}

static bool check_multiple(const wk_tensor *x, int dim, int64_t factor, const char *what)
{
    return check_sizes_with(check_divides, extents_of(x),
                            EXTENTS(fixed_extent(dim), fixed_extent(factor)), what);
}

wk_tensor *wk_pixel_shuffle(wk_tensor *x, int64_t upscale_factor)
{
    API_CALL;
    if (!check_pixel_factor(x, upscale_factor) ||
        !check_multiple(x, x->rank - 3, upscale_factor * upscale_factor, "channels"))
        return NULL;
    extent r = fixed_extent(upscale_factor);
    extents shape = extents_of(x);
    extent *image = shape.items + x->rank - 3;
    image[0] = extent_div(image[0], extent_mul(r, r));
    extents parts = EXTENTS(extents_product(shape, 0, x->rank - 2), r, r, image[1], image[2]);
    image[1] = extent_mul(image[1], r);
    image[2] = extent_mul(image[2], r);
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, reshaped_copy(wk_permute(reshape_to(x, parts), WK_DIMS(0, 3, 1, 4, 2)), shape));
}

wk_tensor *wk_pixel_unshuffle(wk_tensor *x, int64_t downscale_factor)
{
    API_CALL;
    if (!check_pixel_factor(x, downscale_factor) ||
        !check_multiple(x, x->rank - 2, downscale_factor, "height and width") ||
        !check_multiple(x, x->rank - 1, downscale_factor, "height and width"))
        return NULL;
    extent r = fixed_extent(downscale_factor);
    extents shape = extents_of(x);
    extent *image = shape.items + x->rank - 3;
    image[1] = extent_div(image[1], r);
    image[2] = extent_div(image[2], r);
    extents parts = EXTENTS(extents_product(shape, 0, x->rank - 2), image[1], r, image[2], r);
    image[0] = extent_mul(image[0], extent_mul(r, r));
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, reshaped_copy(wk_permute(reshape_to(x, parts), WK_DIMS(0, 2, 4, 1, 3)), shape));
}
