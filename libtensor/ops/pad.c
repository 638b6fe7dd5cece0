#include "libtensor/ops/pad.h"

#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/elementwise.h"

void wk_pad_opts_init(wk_pad_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_pad_opts, opts, size, .mode = WK_PAD_CONSTANT);
}

pad_amounts read_pad_amounts(const wk_tensor *amounts, int rank)
{
    pad_amounts read = {{.count = rank}, {.count = rank}};
    const int64_t *items = amounts->data;
    for (int64_t i = 0; i < amounts->numel; i++)
        (i % 2 ? &read.after : &read.before)->items[rank - 1 - i / 2] =
            items[i * amounts->strides[0]];
    return read;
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

static bool infer_pad(op_call *call)
{
    const pad_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *given = call->inputs[1];
    if (given->rank != 1 || given->numel % 2 != 0 || given->numel / 2 > x->rank)
        return fail(
            WK_ERROR_SHAPE,
            "the amounts have the shape %s, and must be at most one pair for each dimension of %s",
            SHAPE_TEXT(given), SHAPE_TEXT(x));
    if (is_hollow(given))
        return fail(WK_ERROR_TRACE, "the amounts depend on the values of a large tensor");
    pad_amounts amounts = read_pad_amounts(given, x->rank);
    wk_dims shape = shape_of(x);
    for (int d = 0; d < x->rank; d++) {
        int64_t before = amounts.before.items[d], after = amounts.after.items[d];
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

const op_def pad_op = {"pad", .size_inputs = 1U << 1,
                       ATTRS(pad_attrs, ATTR(pad_attrs, mode), ATTR(pad_attrs, value)),
                       .infer = infer_pad};

wk_tensor *wk_pad_dynamic(wk_tensor *x, wk_tensor *pad, const wk_pad_opts *opts)
{
    API_CALL;
    wk_pad_opts options = READ_OPTS(wk_pad_opts, opts);
    if (!READY(x, pad) || !check_dtype_in(pad, DTYPES_INTEGER, "the vector of amounts") ||
        !check_value_fits(options.value, x->dtype))
        return NULL;
    if ((unsigned)options.mode > WK_PAD_CIRCULAR)
        return fail_null(WK_ERROR_ARGUMENT, "%d is not a padding mode", (int)options.mode);
    if (options.mode != WK_PAD_CONSTANT && options.value != 0)
        return fail_null(WK_ERROR_ARGUMENT, "the value %g is for constant padding alone",
                         options.value);
    wk_scope *scope = wk_scope_open();
    pad_attrs attrs = {options.mode, options.value};
    return wk_scope_return(scope, apply(&pad_op, INPUTS(x, wk_to(pad, WK_INT64)), &attrs));
}

/* PyTorch's limit: no element is repeated twice at one end. */
static bool check_single_turn(const wk_tensor *x, wk_dims pad, wk_pad_mode mode)
{
    for (int i = 0; i < pad.count && i / 2 < x->rank; i++) {
        int dim = x->rank - 1 - i / 2;
        int64_t other = pad.items[i ^ 1];
        int64_t most = x->sizes[dim] + (mode == WK_PAD_REFLECT ? -1 : min_int64(other, 0));
        if (pad.items[i] > max_int64(most, 0))
            return fail(
                WK_ERROR_SHAPE, "dimension %d of %s is too short for %s padding by %" PRId64, dim,
                SHAPE_TEXT(x), mode == WK_PAD_REFLECT ? "reflect" : "circular", pad.items[i]);
    }
    return true;
}

wk_tensor *wk_pad(wk_tensor *x, wk_dims pad, const wk_pad_opts *opts)
{
    API_CALL;
    wk_pad_mode mode = READ_OPTS(wk_pad_opts, opts).mode;
    if (!READY(x) || !check_rank_limit(pad.count) ||
        ((mode == WK_PAD_REFLECT || mode == WK_PAD_CIRCULAR) && !check_single_turn(x, pad, mode)))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *amounts = wk_from_array(pad.items, WK_INT64, WK_DIMS(pad.count), NULL);
    return wk_scope_return(scope, wk_pad_dynamic(x, amounts, opts));
}

wk_tensor *pad_to_shape(wk_tensor *x, wk_dims shape)
{
    int64_t amounts[2 * WK_MAX_DIMS] = {0};
    for (int d = 0; x && d < shape.count; d++)
        amounts[2 * (shape.count - d) - 1] = shape.items[d] - x->sizes[d];
    return wk_pad_dynamic(
        x, wk_from_array(amounts, WK_INT64, WK_DIMS(2 * (int64_t)shape.count), NULL), NULL);
}
