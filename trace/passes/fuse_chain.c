/* Elementwise ops that feed only each other become one chain_op, which gives the same bits. Halves
 * are left alone: each step would have to round its result, as the separate ops already do. */
#include <math.h>
#include <string.h>

#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/chain.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/math.h"
#include "trace/passes/fusion.h"

enum {
    FARTHEST_NODE = 64,
    MOST_WHOLE_INPUTS = 3,
    SMALL_RESULT = 4096
};

bound_row bind_row(const trace_node *node)
{
    const op_def *op = node->op;
    bound_row bound = {0};
    bool through_float32;
    /* A power chooses among several rows as it runs. */
    if (op->infer != infer_elementwise || op == &pow_op || op->updated_inputs ||
        op->attrs_size > sizeof bound.attrs || node->varying_attrs ||
        !is_floating_value(node->inputs[0]))
        return bound;
    const kernel *found = find_kernel(op, node->inputs[0]->dtype, &through_float32);
    bound.row = found ? found->row : NULL;
    bound.op = op;
    if (op->attrs_size > 0)
        memcpy(bound.attrs, node->attrs, op->attrs_size);
    return bound;
}

/* These are the forms in which the kernel of pow_op computes them. */
void expand_power(wk_trace *trace, trace_node *node)
{
    trace_value *x = node->op == &pow_op ? node->inputs[0] : NULL;
    if (!x || !is_floating(x->dtype) || is_half(x->dtype) || node->inputs[1]->sizes.count > 0)
        return;
    double exponent = fixed_number(node->inputs[1]);
    if (exponent == 2)
        node_become(trace, node, &mul_op, TRACE_VALUES(x, x), NULL);
    else if (fabs(exponent) == 0.5)
        node_become(trace, node, exponent > 0 ? &sqrt_op : &rsqrt_op, TRACE_VALUES(x), NULL);
    else if (exponent == -1)
        node_become(trace, node, &reciprocal_op, TRACE_VALUES(x), NULL);
    trace_node *square = exponent == 3 ? trace_add_node(trace, node, x->dtype, x->sizes) : NULL;
    if (square) {
        node_become(trace, square, &mul_op, TRACE_VALUES(x, x), NULL);
        node_become(trace, node, &mul_op, TRACE_VALUES(square->outputs[0], x), NULL);
    }
}

/* The ops that are to be one chain. Each comes before those that it takes inputs from. */
typedef struct group {
    const trace_node *members[CHAIN_STEPS];
    int count;
} group;

typedef struct chain_form {
    chain_attrs attrs;
    trace_value *inputs[CHAIN_INPUTS];
    int input_count;
} chain_form;

static const trace_node *as_traced(const trace_node *node)
{
    return node->op == &chain_op ? node->last_in_chain : node;
}

static bool can_be_step(const trace_node *node, wk_dtype dtype)
{
    if (node->input_count > CHAIN_ARITY || !bind_row(node).row)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]->dtype != dtype && (i == 0 || node->inputs[i]->dtype != WK_BOOL))
            return false;
    }
    return true;
}

/* A chain computes its steps where the last one stood. Across other work, that would keep their
 * inputs alive for longer, and could read a weight after its update. */
static bool is_adjacent(const wk_trace *trace, const trace_node *node)
{
    for (size_t back = 1; back <= trace->nodes.count && back <= FARTHEST_NODE; back++) {
        const trace_node *earlier = trace->nodes.items[trace->nodes.count - back];
        const op_def *op = as_traced(earlier)->op;
        if (earlier == node)
            return true;
        if (op->updated_inputs || (op->infer != infer_elementwise && !op->write_back))
            return false;
    }
    return false;
}

static int uses_in(const group *ops, const trace_value *value)
{
    int uses = 0;
    for (int i = 0; i < ops->count; i++) {
        for (int j = 0; j < ops->members[i]->input_count; j++)
            uses += ops->members[i]->inputs[j] == value;
    }
    return uses;
}

static int find_member(const group *ops, const trace_value *value)
{
    for (int i = 0; i < ops->count; i++) {
        if (ops->members[i]->outputs[0] == value)
            return i;
    }
    return -1;
}

/* A constant of one element, unless it alone gives the op's result a dimension. */
static bool is_number_in(const trace_node *node, const trace_value *value)
{
    const wk_tensor *x = fixed_tensor(value);
    if (!x || x->numel != 1 || !is_floating(x->dtype))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        if (!fixed_tensor(node->inputs[i]) && node->inputs[i]->sizes.count >= x->rank)
            return true;
    }
    return false;
}

/* It is negative if the chain has no room. */
static int slot_for(chain_form *form, const group *ops, const trace_node *node, trace_value *value)
{
    chain_attrs *attrs = &form->attrs;
    int member = find_member(ops, value);
    if (member >= 0)
        return FIRST_STEP_SLOT + ops->count - 1 - member;
    if (is_number_in(node, value)) {
        if (attrs->number_count == CHAIN_NUMBERS)
            return -1;
        attrs->numbers[attrs->number_count] = fixed_number(value);
        return FIRST_NUMBER_SLOT + attrs->number_count++;
    }
    for (int i = 0; i < form->input_count; i++) {
        if (form->inputs[i] == value)
            return i;
    }
    if (form->input_count == CHAIN_INPUTS || (form->input_count == 0 && value->dtype == WK_BOOL))
        return -1;
    form->inputs[form->input_count] = value;
    return form->input_count++;
}

static bool lay_out_chain(chain_form *form, const group *ops)
{
    *form = (chain_form){.attrs.step_count = ops->count};
    for (int i = 0; i < ops->count; i++) {
        const trace_node *node = ops->members[ops->count - 1 - i];
        chain_step *step = &form->attrs.steps[i];
        step->function = bind_row(node);
        for (int j = 0; j < node->input_count; j++) {
            int slot = slot_for(form, ops, node, node->inputs[j]);
            if (slot < 0)
                return false;
            step->operands[j] = (uint8_t)slot;
        }
    }
    return true;
}

/* The loop transposes one input quickly. Of three, the chain can take the order of two. */
static bool suits_any_layout(const chain_form *form, const trace_value *result)
{
    int whole_inputs = 0;
    for (int i = 0; i < form->input_count; i++)
        whole_inputs += extents_same(form->inputs[i]->sizes, result->sizes);
    return whole_inputs <= MOST_WHOLE_INPUTS ||
           surely_at_most(extents_product(result->sizes, 0, result->sizes.count),
                          fixed_extent(SMALL_RESULT));
}

/* An op with a smaller result stays apart, or it would be computed many times over. */
static void try_to_add(const wk_trace *trace, group *ops, const trace_value *value)
{
    const trace_value *result = ops->members[0]->outputs[0];
    if (ops->count == CHAIN_STEPS || !value->producer || find_member(ops, value) >= 0 ||
        value->uses != uses_in(ops, value) || !extents_same(value->sizes, result->sizes) ||
        !can_be_step(as_traced(value->producer), result->dtype) ||
        !is_adjacent(trace, value->producer))
        return;
    group larger = *ops;
    larger.members[larger.count++] = as_traced(value->producer);
    chain_form form;
    if (lay_out_chain(&form, &larger) && suits_any_layout(&form, result))
        *ops = larger;
}

/* A value's uses are still counted as in the separate ops, so a later node can take a chain apart
 * and make a longer one. */
void fuse_chain(wk_trace *trace, trace_node *node)
{
    const trace_value *result = node->output_count == 1 ? node->outputs[0] : NULL;
    if (!result || !is_floating(result->dtype) || is_half(result->dtype) ||
        !can_be_step(node, result->dtype))
        return;
    group ops = {{node}, 1};
    for (int i = 0; i < ops.count; i++) {
        for (int j = 0; j < ops.members[i]->input_count; j++)
            try_to_add(trace, &ops, ops.members[i]->inputs[j]);
    }
    chain_form form;
    if (ops.count == 1 || !lay_out_chain(&form, &ops))
        return;
    node->last_in_chain = arena_copy(trace->memory, node, 1, sizeof *node);
    node_become(trace, node, &chain_op, form.inputs, form.input_count, &form.attrs);
}
