#include "libtensor/ops/copy.h"

#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"
#include <wick/device.h>

bool infer_like_input(op_call *call)
{
    return describe_output_like(call, 0, call->inputs[0]->dtype, call->inputs[0]);
}

static bool infer_convert(op_call *call)
{
    const convert_attrs *attrs = call->attrs;
    return describe_output_like(call, 0, attrs->dtype, call->inputs[0]);
}

const op_def convert_op = {"convert", OP_TRANSFERS,
                           ATTRS(convert_attrs, ATTR(convert_attrs, dtype)), .infer = infer_convert,
                           .size_rule = sizes_like_input};

wk_tensor *wk_to(wk_tensor *x, wk_dtype dtype)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    if (x->dtype == dtype && !x->is_number)
        return wk_share(x);
    return apply(&convert_op, INPUTS(x), &(convert_attrs){dtype});
}

wk_tensor *wk_type_as(wk_tensor *x, wk_tensor *other)
{
    API_CALL;
    return READY(x, other) ? wk_to(x, other->dtype) : NULL;
}

wk_tensor *wk_clone(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? apply(&convert_op, INPUTS(x), &(convert_attrs){x->dtype}) : NULL;
}

static bool infer_contiguous(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    if (x->contiguous)
        return describe_view(call, shape_of(x), x->strides, 0);
    return describe_output(call, 0, x->dtype, shape_of(x));
}

const op_def contiguous_op = {"contiguous", OP_VIEW_OR_COPY, .infer = infer_contiguous,
                              .size_rule = sizes_like_input, .write_back = write_back_unchanged};

wk_tensor *wk_contiguous(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? apply(&contiguous_op, INPUTS(x), NULL) : NULL;
}

static bool infer_copy(op_call *call)
{
    const wk_tensor *target = call->inputs[0];
    const wk_tensor *source = call->inputs[1];
    if (!broadcasts_to(shape_of(source), shape_of(target)))
        return fail(WK_ERROR_SHAPE, "the source %s does not broadcast to the target %s",
                    SHAPE_TEXT(source), SHAPE_TEXT(target));
    return describe_output_like(call, 0, target->dtype, target);
}

const op_def copy_op = {"copy", OP_TRANSFERS, .infer = infer_copy, .size_rule = sizes_like_input};

wk_tensor *wk_copy_(wk_tensor *x, wk_tensor *source)
{
    API_CALL;
    return READY(x, source) ? apply_in_place(x, &copy_op, INPUTS(x, source), NULL) : NULL;
}

wk_tensor *wk_write_into(wk_tensor *out, wk_tensor *result)
{
    API_CALL;
    return READY(out, result) && check_result_fits(out, result) &&
                   check_same_extents(result, out, "the result")
               ? wk_copy_(out, result)
               : NULL;
}

wk_tensor *wk_fill_(wk_tensor *x, double value)
{
    API_CALL;
    if (!READY(x) || !check_value_fits(value, x->dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_copy_(x, wk_scalar(value)));
}

wk_tensor *wk_zero_(wk_tensor *x)
{
    API_CALL;
    return wk_fill_(x, 0);
}

wk_tensor *beside(const wk_tensor *x, wk_tensor *positions)
{
    bool must_move =
        positions && x->device != WK_CPU && positions->device == WK_CPU && !positions->is_unplaced;
    return must_move ? wk_to_device(positions, x->device) : positions;
}
