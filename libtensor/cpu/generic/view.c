#include "libtensor/ops/view.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"

static void run_reshape(const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    wk_tensor output = dense_tensor_over(call->outputs[0]->data, x->dtype, x);
    copy_elements(&output, x);
}

static void run_slice_scatter(const op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    slice_range range = resolve_slice(attrs, output->sizes[attrs->dim]);
    wk_tensor part = part_of(output, attrs->dim, range.first, range.length, attrs->step.concrete);
    copy_elements(output, call->inputs[0]);
    copy_elements(&part, call->inputs[1]);
}

const kernel view_kernels[] = {
    {&reshape_op, .run = run_reshape},
    {&slice_scatter_op, .run = run_slice_scatter},
    {0},
};
