/* The passes that keep a quantized model in integers. A file states each layer in real values,
 * between a dequantize and a quantize. These rules make the two meet, and cancel. */
#ifndef TRACE_PASSES_QUANTIZED_H
#define TRACE_PASSES_QUANTIZED_H

#include "libtensor/ops/integer.h"
#include "trace/passes/rewrite.h"

/* Bytes that stand for float32 values by one constant scale, which is positive, and zero point. */
typedef struct fixed_grid {
    trace_value *levels; /* NULL if there are no such bytes */
    float scale;
    int zero_point;
} fixed_grid;

/* The bytes that a value is dequantized from. */
fixed_grid dequantized_from(const trace_value *value);

/* The bytes that a node quantizes to, over their whole range. */
fixed_grid quantized_by(const trace_node *node);

/* The steps from the zero point that are left of the grid's range, for values in `range`. */
level_range steps_within(fixed_grid grid, level_range range);

/* quantized_moves.c: ops that only move values, or pick some, do so on the levels. */
rewrite_rule sink_dequantize, hoist_quantize;

/* quantized_ops.c: ops between a dequantize and a quantize. */
rewrite_rule tabulate_levels, add_in_levels, pool_in_levels;

/* quantized_layers.c: convolutions and linear layers become integer ones, and take in what follows
 * them. */
rewrite_rule make_integer_layer, fuse_integer_scale, fuse_integer_bias, fuse_integer_clamp,
    fuse_quantize, fuse_integer_residual;

/* quantized_blocks.c: where the weight alone is quantized. */
rewrite_rule keep_weight_packed;

/* All of that, for a graph in which all but dequantize_op is folded. It then folds the rest. */
bool trace_compute_in_levels(wk_trace *trace);

#endif
