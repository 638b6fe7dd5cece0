#include "libtensor/ops/taps.h"

extent taps_length(const taps_attrs *attrs, extent block)
{
    extent windows = extent_plus(extent_div(block, fixed_extent(attrs->stride)), attrs->extra);
    return extent_times(windows, attrs->taps);
}

static bool infer_taps(op_call *call)
{
    const taps_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[TAPS_BLOCK], *ring = call->inputs[TAPS_RING];
    wk_dims shape = shape_of(x);
    int64_t *length = &shape.items[attrs->dim];
    if (*length == 0 || *length + attrs->history > ring->sizes[attrs->dim])
        return fail(WK_ERROR_SHAPE, "the block %s does not suit a ring %s", SHAPE_TEXT(x),
                    SHAPE_TEXT(ring));
    *length = taps_length(attrs, fixed_extent(*length)).concrete;
    return describe_output(call, 0, x->dtype, shape);
}

static void taps_sizes(const op_call *call, extents *outputs)
{
    const taps_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[TAPS_BLOCK]);
    outputs[0].items[attrs->dim] = taps_length(attrs, outputs[0].items[attrs->dim]);
}

const op_def taps_op = {"taps",
                        OP_UNOBSERVED,
                        .updated_inputs = 1U << TAPS_RING,
                        ATTRS(taps_attrs, ATTR(taps_attrs, dim), ATTR(taps_attrs, history),
                              ATTR(taps_attrs, taps), ATTR(taps_attrs, dilation),
                              ATTR(taps_attrs, stride), ATTR(taps_attrs, extra),
                              ATTR(taps_attrs, rate)),
                        .infer = infer_taps,
                        .size_rule = taps_sizes};
