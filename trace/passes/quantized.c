#include "trace/passes/quantized.h"

#include <math.h>

enum {
    FUSING_PASSES = 3 /* each can lift a quantize over one more op */
};

static fixed_grid grid_of(const trace_node *node, trace_value *levels, const trace_value *values)
{
    double scale = fixed_number(node->inputs[LEVELS_SCALE]);
    double zero = fixed_number(node->inputs[LEVELS_ZERO]);
    if (!levels || !values || !holds_bytes(levels->dtype) || values->dtype != WK_FLOAT32 ||
        node->inputs[LEVELS_ZERO]->dtype != levels->dtype || !isnormal((float)scale) || scale < 0 ||
        isnan(zero))
        return (fixed_grid){0};
    return (fixed_grid){levels, (float)scale, (int)zero};
}

fixed_grid dequantized_from(const trace_value *value)
{
    const trace_node *node = made_by(value, &dequantize_op);
    return node ? grid_of(node, node->inputs[LEVELS_INPUT], value) : (fixed_grid){0};
}

fixed_grid quantized_by(const trace_node *node)
{
    const levels_attrs *attrs = node->attrs;
    if (node->op != &quantize_op || attrs->range.highest - attrs->range.lowest != UINT8_MAX)
        return (fixed_grid){0};
    return grid_of(node, node->outputs[0], node->inputs[LEVELS_INPUT]);
}

level_range steps_within(fixed_grid grid, level_range range)
{
    level_range all = range_of_dtype(grid.levels->dtype);
    return clamped_to(
        (level_range){(float)range.lowest / grid.scale, (float)range.highest / grid.scale},
        (level_range){all.lowest - grid.zero_point, all.highest - grid.zero_point});
}

static bool has_levels(const wk_trace *trace)
{
    for (size_t i = 0; i < trace->values.count; i++) {
        const trace_node *node = trace->values.items[i]->producer;
        const op_def *op = node ? node->op : NULL;
        if (op == &quantize_op || op == &dequantize_op || op == &integer_conv_op ||
            op == &integer_linear_op)
            return true;
    }
    return false;
}

bool trace_compute_in_levels(wk_trace *trace)
{
    static rewrite_rule *const sink[] = {sink_dequantize, NULL};
    static rewrite_rule *const layers[] = {cut_off_constant, make_integer_layer, keep_weight_packed,
                                           NULL};
    static rewrite_rule *const fuse[] = {cut_off_constant,
                                         fuse_integer_scale,
                                         fuse_integer_bias,
                                         fuse_integer_clamp,
                                         fuse_quantize,
                                         tabulate_levels,
                                         add_in_levels,
                                         fuse_integer_residual,
                                         hoist_quantize,
                                         pool_in_levels,
                                         NULL};
    static rewrite_rule *const cut_off[] = {cut_off_constant, NULL};
    if (!has_levels(trace))
        return true;
    if (trace->device) /* whose products are fastest on floats */
        return trace_fold_constants(trace, INT64_MAX, NULL) && trace_rewrite(trace, cut_off);
    bool ok = trace_rewrite(trace, sink) &&
              trace_fold_constants(trace, INT64_MAX, &dequantize_op) &&
              trace_rewrite(trace, layers) && trace_fold_constants(trace, INT64_MAX, NULL);
    for (int pass = 0; ok && pass < FUSING_PASSES; pass++)
        ok = trace_rewrite(trace, fuse);
    return ok;
}
