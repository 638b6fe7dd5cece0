#include "libtensor/ops/pad.h"

#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/elementwise.h"

void wk_pad_opts_init(wk_pad_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_pad_opts, opts, size, .mode = WK_PAD_CONSTANT);
}

static bool find_padded_size(wk_pad_mode mode, int64_t before, int64_t after, int64_t *size)
{
    const int64_t limit = INT64_MAX / 4;
    if (max_int64(before, after) > limit || min_int64(before, after) < -limit)
        return false;
    int64_t padded = *size + before + after;
    bool cuts_first = mode == WK_PAD_CONSTANT || mode == WK_PAD_CIRCULAR;
    int64_t source = *size + (cuts_first ? min_int64(before, 0) + min_int64(after, 0) : 0);
    *size = padded;
    return padded >= 0 && (source > 0 || (source == 0 && (mode == WK_PAD_CONSTANT || padded == 0)));
}

/* PyTorch's limit: no element is repeated twice at one end. */
static bool check_single_turn(const wk_tensor *x, int dim, wk_pad_mode mode, int64_t amount,
                              int64_t other)
{
    int64_t most = x->sizes[dim] + (mode == WK_PAD_REFLECT ? -1 : min_int64(other, 0));
    return amount <= max_int64(most, 0) ||
           fail(WK_ERROR_SHAPE, "dimension %d of %s is too short for %s padding by %" PRId64, dim,
                SHAPE_TEXT(x), mode == WK_PAD_REFLECT ? "reflect" : "circular", amount);
}

static bool infer_pad(op_call *call)
{
    const pad_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims shape = shape_of(x);
    for (int d = 0; d < x->rank; d++) {
        int64_t before = attrs->before.items[d].concrete, after = attrs->after.items[d].concrete;
        if (attrs->turns_once && !(check_single_turn(x, d, attrs->mode, before, after) &&
                                   check_single_turn(x, d, attrs->mode, after, before)))
            return false;
        if (!find_padded_size(attrs->mode, before, after, &shape.items[d]))
            return fail(WK_ERROR_SHAPE,
                        "dimension %d of %s cannot be padded by %" PRId64 " and %" PRId64, d,
                        SHAPE_TEXT(x), before, after);
    }
    if (!describe_output(call, 0, x->dtype, shape))
        return false;
    tensor_order_like(call->outputs[0], x);
    return true;
}

static void pad_sizes(const op_call *call, extents *outputs)
{
    const pad_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[0]);
    for (int d = 0; d < outputs[0].count; d++)
        outputs[0].items[d] = extent_add(outputs[0].items[d],
                                         extent_add(attrs->before.items[d], attrs->after.items[d]));
}

const op_def pad_op = {"pad",
                       ATTRS(pad_attrs, ATTR(pad_attrs, mode), ATTR(pad_attrs, value),
                             ATTR(pad_attrs, before), ATTR(pad_attrs, after),
                             ATTR(pad_attrs, turns_once)),
                       .infer = infer_pad, .size_rule = pad_sizes};

static bool check_pad(const wk_tensor *x, int64_t count, wk_pad_opts options)
{
    if (!check_value_fits(options.value, x->dtype))
        return false;
    if (count % 2 != 0 || count / 2 > x->rank)
        return fail(WK_ERROR_SHAPE,
                    "there are %" PRId64
                    " amounts, and there must be at most one pair for each dimension of %s",
                    count, SHAPE_TEXT(x));
    if ((unsigned)options.mode > WK_PAD_CIRCULAR)
        return fail(WK_ERROR_ARGUMENT, "%d is not a padding mode", (int)options.mode);
    return options.mode == WK_PAD_CONSTANT || options.value == 0 ||
           fail(WK_ERROR_ARGUMENT, "the value %g is for constant padding alone", options.value);
}

/* Where amount `index` of wk_pad's list belongs. */
static extent *amount_at(pad_attrs *attrs, int index)
{
    return &(index % 2 ? &attrs->after : &attrs->before)
                ->items[attrs->before.count - 1 - index / 2];
}

static wk_tensor *apply_pad(wk_tensor *x, const pad_attrs *attrs)
{
    wk_scope *scope = wk_scope_open();
    bool widens = attrs->mode == WK_PAD_REFLECT || attrs->mode == WK_PAD_REPLICATE;
    AUTOCAST(widens ? OP_AUTOCAST_FLOAT32 : 0, &x);
    return wk_scope_return(scope, apply(&pad_op, INPUTS(x), attrs));
}

wk_tensor *wk_pad_dynamic(wk_tensor *x, wk_tensor *pad, const wk_pad_opts *opts)
{
    API_CALL;
    wk_pad_opts options = READ_OPTS(wk_pad_opts, opts);
    if (!READY(x, pad) || !check_rank(pad, 1, 1, "the list of amounts"))
        return NULL;
    int64_t count = read_extent(extent_of(pad, 0), NULL);
    pad_attrs attrs = no_padding(x->rank, options.mode, options.value);
    if (!check_pad(x, count, options))
        return NULL;
    for (int i = 0; i < count; i++)
        element_in(pad, i, "the list of amounts", amount_at(&attrs, i));
    return apply_pad(x, &attrs);
}

wk_tensor *wk_pad(wk_tensor *x, wk_dims pad, const wk_pad_opts *opts)
{
    API_CALL;
    wk_pad_opts options = READ_OPTS(wk_pad_opts, opts);

    if (!READY(x) || !check_rank_limit(pad.count) || !check_pad(x, pad.count, options))
        return NULL;
    pad_attrs attrs = no_padding(x->rank, options.mode, options.value);
    attrs.turns_once = options.mode == WK_PAD_REFLECT || options.mode == WK_PAD_CIRCULAR;
    for (int i = 0; i < pad.count; i++)
        *amount_at(&attrs, i) = fixed_extent(pad.items[i]);
    return apply_pad(x, &attrs);
}

wk_tensor *pad_dim(wk_tensor *x, int dim, extent before, extent after, double value)
{
    if (!READY(x))
        return NULL;
    pad_attrs attrs = no_padding(x->rank, WK_PAD_CONSTANT, value);
    attrs.before.items[dim] = before;
    attrs.after.items[dim] = after;
    return apply(&pad_op, INPUTS(x), &attrs);
}

wk_tensor *pad_to_shape(wk_tensor *x, extents shape)
{
    if (!READY(x))
        return NULL;
    pad_attrs attrs = no_padding(x->rank, WK_PAD_CONSTANT, 0);
    for (int d = 0; d < x->rank; d++)
        attrs.after.items[d] = extent_sub(shape.items[d], extent_of(x, d));
    return apply(&pad_op, INPUTS(x), &attrs);
}

wk_tensor *padded_positions_in(extent size, const pad_attrs *attrs, int dim)
{
    pad_attrs line = {attrs->mode, 0, EXTENTS(attrs->before.items[dim]),
                      EXTENTS(attrs->after.items[dim]), attrs->turns_once};
    return apply(&pad_op, INPUTS(positions_below(size)), &line);
}
