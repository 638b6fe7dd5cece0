#include "libtensor/ops/dynamic.h"

#include <wick/arithmetic.h>

#include "libtensor/ops/creation.h"
#include "onnx_export/positions.h"

static void write_expand_to_constant(export_call *call)
{
    onnx_value *x = call->inputs[0];
    if (!call->inputs[1]->constant)
        refuse(call, "it needs Expand");
    call->outputs[0] = onnx_expand(call, x, x->dtype, onnx_shape(call->expected[0]));
}

/* In ONNX only a size of 1 keeps the input's, so -1 loses its sign. */
static void write_expand(export_call *call)
{
    wk_tensor *known = call->inputs[1]->constant;
    term shape = known ? term_table(call, wk_abs(known)) : term_abs(input_term(call, 1));
    set_output(term_binary("Expand", input_term(call, 0), shape));
}

static void write_slice_by_constants(export_call *call)
{
    int dim = ((const slice_dynamic_attrs *)call->attrs)->dim;
    const onnx_value *x = call->inputs[0];
    wk_tensor *start = call->inputs[1]->constant, *end = call->inputs[2]->constant;
    wk_tensor *step = call->inputs[3]->constant;
    if (start && end && step && wk_item_int(step) == 1)
        call->outputs[0] =
            onnx_slice(call, call->inputs[0], dim, wk_item_int(start), wk_item_int(end));
    else if (start && end && step && !onnx_is_dynamic(x, dim))
        set_output(term_gather(input_term(call, 0), dim,
                               term_table(call, wk_slice_dynamic(positions_below(x->sizes[dim]), 0,
                                                                 start, end, step))));
    else
        refuse(call, "the bounds of Slice must be constant");
}

static void write_slice(export_call *call)
{
    int dim = ((const slice_dynamic_attrs *)call->attrs)->dim;
    onnx_value *const *inputs = call->inputs;
    call->outputs[0] = onnx_slice_by(call, inputs[0], dim, inputs[1], inputs[2], inputs[3]);
}

/* wick counts and steps in 64 bits, whatever the dtype. */
static void write_arange(export_call *call)
{
    wk_dtype wide = is_floating(call->inputs[0]->dtype) ? WK_FLOAT64 : WK_INT64;
    onnx_value *bounds[3];
    for (int i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = term_cast(input_term(call, i), wide).value;
    set_output((term){call, emit(call, "Range", bounds, COUNT_OF(bounds), NULL), wide});
}

const symbolic dynamic_symbolics[] = {
    {&expand_dynamic_op, 7, .write = write_expand_to_constant},
    {&expand_dynamic_op, 8, .write = write_expand},
    {&slice_dynamic_op, 7, .write = write_slice_by_constants},
    {&slice_dynamic_op, 10, .write = write_slice},
    {&arange_dynamic_op, 11, .write = write_arange},
    {0},
};
