/* Sizes as values. Each op's form that takes them is beside the op. */
#include "libtensor/ops/dynamic.h"

#include <wick/copy.h>
#include <wick/scope.h>
#include <wick/shape.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/view.h"

static bool infer_sizes(op_call *call)
{
    const sizes_attrs *attrs = call->attrs;
    return describe_output(call, 0, WK_INT64,
                           attrs->is_scalar ? WK_NO_DIMS : WK_DIMS(attrs->sizes.count));
}

static void sizes_sizes(const op_call *call, extents *outputs)
{
    const sizes_attrs *attrs = call->attrs;
    outputs[0] = attrs->is_scalar ? NO_EXTENTS : EXTENTS(fixed_extent(attrs->sizes.count));
}

const op_def sizes_op = {"sizes",
                         ATTRS(sizes_attrs, ATTR(sizes_attrs, sizes), ATTR(sizes_attrs, is_scalar)),
                         .infer = infer_sizes, .size_rule = sizes_sizes};

wk_tensor *extent_tensor(extent size)
{
    if (is_fixed(size))
        return wk_scalar_int(size.concrete);
    wk_tensor *number = apply(&sizes_op, NULL, 0, &(sizes_attrs){EXTENTS(size), true});
    if (number)
        number->is_number = true;
    return number;
}

wk_tensor *extents_tensor(extents sizes)
{
    return apply(&sizes_op, NULL, 0, &(sizes_attrs){sizes, false});
}

wk_tensor *wk_size_of(wk_tensor *x, int dim)
{
    API_CALL;
    return READY(x) && wrap_existing_dim(x, &dim) ? extent_tensor(extent_of(x, dim)) : NULL;
}

wk_tensor *wk_numel_of(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? extent_tensor(element_count_of(x)) : NULL;
}

wk_tensor *wk_shape_tensor(wk_tensor *x)
{
    API_CALL;
    return READY(x) ? extents_tensor(extents_of(x)) : NULL;
}

wk_tensor *wk_sizes(wk_tensors sizes)
{
    API_CALL;
    if (failed() || !check_tensor_list(sizes, "size", false))
        return NULL;
    if (sizes.count > WK_MAX_DIMS)
        return fail_null(WK_ERROR_SHAPE, "%" PRId64 " sizes are more than the limit of %d",
                         sizes.count, WK_MAX_DIMS);
    extents list = {.count = (int)sizes.count};
    for (int i = 0; i < list.count; i++) {
        if (!extent_in(sizes.items[i], "an item of WK_SIZES", &list.items[i]))
            return NULL;
    }
    return extents_tensor(list);
}

const op_def require_op = {"require", ATTRS(require_attrs, ATTR(require_attrs, excess),
                                            ATTR(require_attrs, a), ATTR(require_attrs, b))};

void record_requirement(const require_attrs *attrs)
{
    if ((!attrs->check && is_fixed_at(attrs->excess, 0)) || !this_thread.tracer || failed())
        return;
    op_call call = {&require_op, .attrs = attrs};
    this_thread.tracer->before_kernel(&call);
    if (!failed())
        this_thread.tracer->after_op(&call);
}

void require_none(extent excess, const char *demand)
{
    record_requirement(&(require_attrs){excess, .demand = demand});
}
