#include "libtensor/ops/levels.h"

#include <string.h>

#include "onnx_export/term.h"

/* Whether QuantizeLinear or DequantizeLinear takes these factors, with values of `dtype`. */
static bool has_operator(const export_call *call, wk_dtype dtype)
{
    const onnx_value *scale = call->inputs[LEVELS_SCALE], *zero = call->inputs[LEVELS_ZERO];
    return call->opset >= (scale->rank == 0 ? 10 : 13) && may_emit(call, call->row->onnx_type) &&
           dtype == WK_FLOAT32 && scale->dtype == WK_FLOAT32 && holds_bytes(zero->dtype) &&
           scale->rank <= 1 && extents_same(scale->shape, zero->shape) && are_fixed(scale->shape);
}

static onnx_value *emit_operator(export_call *call, onnx_value *x)
{
    const levels_attrs *attrs = call->attrs;
    onnx_value *scale = call->inputs[LEVELS_SCALE];
    return emit(call, call->row->onnx_type, VALUES(x, scale, call->inputs[LEVELS_ZERO]),
                scale->rank == 1 ? WITH(INT_ATTR("axis", attrs->dim)) : NULL);
}

/* A factor that broadcasts with the input. */
static term factor_term(export_call *call, int index, wk_dtype dtype)
{
    const levels_attrs *attrs = call->attrs;
    wk_dims later = {{1, 2, 3, 4, 5, 6, 7}, call->inputs[LEVELS_INPUT]->rank - 1 - attrs->dim};
    term factor = term_cast(input_term(call, index), dtype);
    return call->inputs[index]->rank == 1 ? term_unsqueeze(factor, later) : factor;
}

static wk_dtype precision_of(const export_call *call)
{
    return call->inputs[LEVELS_INPUT]->dtype == WK_FLOAT64 || call->expected[0]->dtype == WK_FLOAT64
               ? WK_FLOAT64
               : WK_FLOAT32;
}

static void write_quantize(export_call *call)
{
    level_range range = ((const levels_attrs *)call->attrs)->range;
    onnx_value *input = call->inputs[LEVELS_INPUT];
    wk_dtype stored = call->inputs[LEVELS_ZERO]->dtype, dtype = precision_of(call);
    if (has_operator(call, input->dtype) && range.lowest == range_of_dtype(stored).lowest &&
        range.highest == range_of_dtype(stored).highest) {
        set_output((term){call, emit_operator(call, input), stored});
        return;
    }
    term x = term_cast(input_term(call, LEVELS_INPUT), dtype);
    term steps = term_round(term_div(x, factor_term(call, LEVELS_SCALE, dtype)));
    set_output(term_clamp(term_add(steps, factor_term(call, LEVELS_ZERO, dtype)),
                          term_number(x, range.lowest), term_number(x, range.highest)));
}

static bool is_made_by(const onnx_value *value, const char *type)
{
    return value->producer && strcmp(value->producer->type, type) == 0;
}

/* The input as levels of its zero point's dtype, or NULL. Those that carry a gradient were cast. */
static onnx_value *integer_levels(const export_call *call)
{
    onnx_value *levels = call->inputs[LEVELS_INPUT], *zero = call->inputs[LEVELS_ZERO];
    if (levels->dtype == zero->dtype || !is_made_by(levels, "Cast"))
        return levels->dtype == zero->dtype ? levels : NULL;
    levels = levels->producer->inputs[0];
    return is_made_by(levels, "QuantizeLinear") && levels->producer->inputs[2] == zero ? levels
                                                                                       : NULL;
}

static void write_dequantize(export_call *call)
{
    onnx_value *levels = integer_levels(call);
    if (levels && has_operator(call, call->expected[0]->dtype)) {
        call->outputs[0] = emit_operator(call, levels);
        return;
    }
    wk_dtype dtype = precision_of(call);
    term steps = term_sub(term_cast(input_term(call, LEVELS_INPUT), dtype),
                          factor_term(call, LEVELS_ZERO, dtype));
    set_output(term_mul(steps, factor_term(call, LEVELS_SCALE, dtype)));
}

const symbolic levels_symbolics[] = {
    {&quantize_op, 7, write_quantize, "QuantizeLinear"},
    {&dequantize_op, 7, write_dequantize, "DequantizeLinear"},
    {0},
};
