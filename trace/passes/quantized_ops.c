/* Sums, pools and functions of one value, from levels to levels. */
#include "trace/passes/quantized.h"

#include <math.h>
#include <string.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/elementwise.h"

enum {
    LEVEL_COUNT = 256,
    MOST_TABULATED_OPS = 32,
    LARGEST_WINDOW = 1 << 22 /* whose sum fits an int32 */
};

/* Computes a value for each of the levels that its one source can have. */
typedef struct tabulation {
    trace_value *source;
    wk_tensor *all_levels;
    int ops_left;
} tabulation;

static wk_tensor *all_levels_of(tabulation *self, trace_value *source)
{
    if (self->source || !holds_bytes(source->dtype))
        return self->source == source ? self->all_levels : NULL;
    self->source = source;
    self->all_levels = tensor_new(source->dtype, WK_DIMS(LEVEL_COUNT));
    for (int i = 0; self->all_levels && i < LEVEL_COUNT; i++)
        ((uint8_t *)self->all_levels->data)[i] = (uint8_t)i;
    return self->all_levels;
}

static wk_tensor *tabulate_value(tabulation *self, trace_value *value);

/* NULL, with no error, if the node depends on more than one source and single numbers. */
static wk_tensor *tabulate_node(tabulation *self, const trace_node *node)
{
    wk_tensor *inputs[MAX_ELEMENTWISE_INPUTS];
    if (self->ops_left-- <= 0 || node->input_count > MAX_ELEMENTWISE_INPUTS)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        bool is_table = node->op == &look_up_levels_op && i == 1;
        inputs[i] = is_table ? node->inputs[i]->constant : tabulate_value(self, node->inputs[i]);
        if (!inputs[i])
            return NULL;
    }
    return apply(node->op, inputs, node->input_count, node->attrs);
}

static wk_tensor *tabulate_value(tabulation *self, trace_value *value)
{
    if (!value || value->constant)
        return value && value->constant->numel == 1 ? wk_reshape(value->constant, WK_NO_DIMS)
                                                    : NULL;
    const trace_node *node = value->producer;
    if (!node)
        return all_levels_of(self, value);
    bool is_function = is_floating(value->dtype) && node->output_count == 1 &&
                       !node->varying_attrs && node->op->infer == infer_elementwise &&
                       !(node->op->flags & OP_RANDOM);
    if (is_function || made_by(value, &look_up_levels_op) || dequantized_from(value).levels)
        return tabulate_node(self, node);
    return all_levels_of(self, value);
}

void tabulate_levels(wk_trace *trace, trace_node *node)
{
    trace_value *y = quantized_by(node).levels;
    tabulation self = {.ops_left = MOST_TABULATED_OPS};
    wk_tensor *table = y ? tabulate_node(&self, node) : NULL;
    if (!table || !self.source || !same_sizes(self.source, y))
        return;
    if (tensors_identical(table, self.all_levels))
        y->replacement = self.source;
    else
        node_become(trace, node, &look_up_levels_op,
                    TRACE_VALUES(self.source, trace_new_constant(trace, table, NULL)), NULL);
}

static bool are_alike(const trace_value *a, const trace_value *b)
{
    return a && b && a->dtype == b->dtype && same_sizes(a, b);
}

void add_in_levels(wk_trace *trace, trace_node *node)
{
    fixed_grid y = quantized_by(node);
    const trace_value *sum = y.levels ? node->inputs[LEVELS_INPUT] : NULL;
    level_range range = {-INFINITY, INFINITY};
    if (sum && sum->producer && find_clamp(sum->producer, &range.lowest, &range.highest))
        sum = sum->producer->inputs[0];
    const trace_node *add = made_by(sum, &add_op);
    if (!add)
        return;
    fixed_grid a = dequantized_from(add->inputs[0]), b = dequantized_from(add->inputs[1]);
    if (!are_alike(a.levels, y.levels) || !are_alike(b.levels, y.levels))
        return;
    float a_ratio = a.scale / y.scale, b_ratio = b.scale / y.scale, zero = (float)y.zero_point;
    range = steps_within(y, range);
    float factors[SUM_FACTOR_COUNT] = {
        a_ratio, b_ratio, zero - (a_ratio * (float)a.zero_point + b_ratio * (float)b.zero_point),
        rintf((float)range.lowest) + zero, rintf((float)range.highest) + zero};
    wk_tensor *vector = wk_from_array(factors, WK_FLOAT32, WK_DIMS(SUM_FACTOR_COUNT), NULL);
    node->module_path = add->module_path;
    node_become(trace, node, &add_levels_op,
                TRACE_VALUES(a.levels, b.levels, trace_new_constant(trace, vector, NULL)), NULL);
}

/* An adaptive window may be the whole image. */
static bool has_small_windows(const trace_node *pool)
{
    wk_dims kernel = ((const pool_attrs *)pool->attrs)->kernel;
    extents sizes = pool->inputs[0]->sizes;
    extent pixels = extents_product(sizes, 2, sizes.count);
    if (is_fixed(pixels) && pixels.concrete <= LARGEST_WINDOW)
        return true;
    return !is_adaptive(pool->attrs) && dims_product(kernel, 0, kernel.count) <= LARGEST_WINDOW;
}

void pool_in_levels(wk_trace *trace, trace_node *node)
{
    if (node->op == &max_pool_op && holds_bytes(node->inputs[0]->dtype)) {
        pool_levels_attrs attrs = {*(const pool_attrs *)node->attrs, .takes_maximum = true};
        if (attrs.pool.with_positions)
            return;
        node->output_count = 1;
        node_become(trace, node, &pool_levels_op, node->inputs, 1, &attrs);
    }
    fixed_grid y = quantized_by(node);
    const trace_node *pool = y.levels ? made_by(node->inputs[LEVELS_INPUT], &avg_pool_op) : NULL;
    fixed_grid x = dequantized_from(pool ? pool->inputs[0] : NULL);
    if (!pool || !x.levels || x.levels->dtype != y.levels->dtype || !has_small_windows(pool))
        return;
    node->module_path = pool->module_path;
    node_become(trace, node, &pool_levels_op, TRACE_VALUES(x.levels),
                &(pool_levels_attrs){*(const pool_attrs *)pool->attrs, false,
                                     (double)x.scale / y.scale, x.zero_point, y.zero_point});
}
