#include "libtensor/ops/scan.h"

#include <wick/view.h>

#include "onnx_export/term.h"

typedef onnx_value *scan_writer(export_call *call, onnx_value *x);

static void write_scan_with(export_call *call, scan_writer *scan)
{
    term x = term_widened(term_cast(input_term(call, 0), call->expected[0]->dtype));
    if (call->inputs[0]->rank > 0)
        x.value = scan(call, x.value);
    set_output(x);
}

/* Each step combines every element with one that is twice as far back as in the step before. A step
 * that reaches past the line changes nothing, so 32 of them serve a length that is not fixed. */
static onnx_value *scan_by_doubling(export_call *call, onnx_value *x)
{
    const scan_attrs *attrs = call->attrs;
    int dim = attrs->dim;
    extent length = call->inputs[0]->shape.items[dim];
    for (int64_t distance = 1;
         distance < UINT32_MAX && !surely_at_most(length, fixed_extent(distance)); distance *= 2) {
        onnx_value *earlier = onnx_slice(call, x, dim, 0, -distance);
        onnx_value *later = onnx_slice(call, x, dim, distance, WK_END);
        onnx_value *combined = emit(call, call->row->onnx_type, VALUES(earlier, later), NULL);
        if (attrs->reverse)
            x = onnx_concat(call, VALUES(combined, onnx_slice(call, x, dim, -distance, WK_END)),
                            dim);
        else
            x = onnx_concat(call, VALUES(onnx_slice(call, x, dim, 0, distance), combined), dim);
    }
    return x;
}

static void write_scan_in_steps(export_call *call)
{
    write_scan_with(call, scan_by_doubling);
}

static onnx_value *scan_natively(export_call *call, onnx_value *x)
{
    const scan_attrs *attrs = call->attrs;
    return emit(call, call->row->onnx_type, VALUES(x, onnx_int_scalar(call, attrs->dim)),
                WITH(INT_ATTR("reverse", attrs->reverse)));
}

static void write_scan(export_call *call)
{
    write_scan_with(call, scan_natively);
}

const symbolic scan_symbolics[] = {
    {&cumsum_op, 7, write_scan_in_steps, "Add"},
    {&cumsum_op, 11, write_scan, "CumSum"},
    {&cumprod_op, 7, write_scan_in_steps, "Mul"},
    {&cumprod_op, 26, write_scan, "CumProd"},
    {0},
};
