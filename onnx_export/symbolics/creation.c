#include "libtensor/ops/creation.h"
#include "onnx_export/positions.h"

static void write_full_like(export_call *call)
{
    const full_like_attrs *attrs = call->attrs;
    call->outputs[0] =
        onnx_expand(call, term_attribute((term){call, NULL, attrs->dtype}, &attrs->value).value,
                    attrs->dtype, call->inputs[0]->shape);
}

static void write_arange(export_call *call)
{
    const range_attrs *attrs = call->attrs;
    term values = term_counting(call, attrs->count);
    if (attrs->start != 0 || attrs->step != 1 || varying_attribute(call, &attrs->start) ||
        varying_attribute(call, &attrs->step)) {
        values = term_cast(values, is_floating(attrs->dtype) ? WK_FLOAT64 : WK_INT64);
        if (attrs->step != 1 || varying_attribute(call, &attrs->step))
            values = term_mul(values, term_attribute(values, &attrs->step));
        values = term_add(values, term_attribute(values, &attrs->start));
    }
    set_output(values);
}

/* The step is computed in the file, since the count may be dynamic. */
static void write_linspace(export_call *call)
{
    const range_attrs *attrs = call->attrs;
    term i = term_cast(term_counting(call, attrs->count), WK_FLOAT64);
    term last = term_cast(term_extent(call, extent_plus(attrs->count, -1)), WK_FLOAT64);
    term steps = term_maximum(last, term_number(i, 1));
    term start = term_attribute(i, &attrs->start), end = term_attribute(i, &attrs->end);
    term step = term_div(term_sub(end, start), steps);
    set_output(term_where(term_less(term_times(i, 2), steps), term_add(start, term_mul(step, i)),
                          term_add(end, term_mul(step, term_sub(i, last)))));
}

const symbolic creation_symbolics[] = {
    {&full_like_op, 7, .write = write_full_like},
    {&arange_op, 7, .write = write_arange},
    {&linspace_op, 7, .write = write_linspace},
    {0},
};
