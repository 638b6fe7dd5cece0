#include "autograd/tape.h"

#include <string.h>

#include "autograd/anomaly.h"
#include "autograd/saved.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/tensor/view_origin.h"

static void destroy_node(void *self)
{
    tape_node *node = self;
    free_saved_values(node);
    for (int i = 0; i < node->input_count; i++)
        release(node->inputs[i].source.node);
    for (int i = 0; i < node->output_count; i++) {
        hooks_free(&node->outputs[i].hooks);
        hooks_free(&node->outputs[i].accumulation_hooks);
    }
    release(node->context);
}

static void describe_value(tape_value *value, const wk_tensor *x)
{
    value->source = (tape_edge){0};
    value->collector = NULL;
    value->hooks = value->accumulation_hooks = (hook_list){0};
    value->saved = (saved_value){0};
    value->dtype = x ? x->dtype : WK_INFER_DTYPE;
    value->device = x ? x->device : WK_CPU;
    if (x)
        store_extents_of(x, &value->shape);
    else
        value->shape = NO_EXTENTS;
}

tape_node *new_tape_node(const rule *derivative, const op_call *call)
{
    size_t attrs_size = derivative ? call->op->attrs_size : 0;
    size_t value_count = (size_t)call->input_count + (size_t)call->output_count;
    tape_node *node =
        object_allocate(sizeof *node + value_count * sizeof(tape_value) + attrs_size, destroy_node);
    if (!node)
        return NULL;
    *node = (tape_node){.rule = derivative,
                        .input_count = call->input_count,
                        .output_count = call->output_count,
                        .outputs = node->inputs + call->input_count};
    if (attrs_size)
        node->attrs = memcpy(node->inputs + value_count, call->attrs, attrs_size);
    for (int i = 0; i < call->input_count; i++) {
        const wk_tensor *x = call->inputs[i];
        describe_value(&node->inputs[i], x);
        if (x && x->requires_grad) {
            node->inputs[i].source = ((grad_record *)x->record)->edge;
            retain(node->inputs[i].source.node);
        }
    }
    for (int i = 0; i < call->output_count; i++)
        describe_value(&node->outputs[i], call->outputs[i]);
    return node;
}

/* Ends the record's edge, and returns whether it collected the gradient there. */
static bool disconnect(grad_record *record)
{
    tape_edge edge = record->edge;
    bool collected = edge.node && edge.node->outputs[edge.output].collector == record;
    if (collected)
        edge.node->outputs[edge.output].collector = NULL;
    release(edge.node);
    return collected;
}

static void destroy_record(void *self)
{
    grad_record *record = self;
    disconnect(record);
    release(record->grad);
}

grad_record *record_of(wk_tensor *x)
{
    if (!x->record)
        x->record = object_new(sizeof(grad_record), destroy_record);
    return x->record;
}

void store_grad(grad_record *record, wk_tensor *grad)
{
    if (this_thread.tracer) {
        this_thread.tracer->before_replace(record, &record->grad);
        if (failed())
            return;
    }
    wk_tensor *old = record->grad;
    record->grad = retain(grad);
    release(old);
}

tape_edge edge_of(const wk_tensor *x)
{
    view_refresh(x);
    return x->requires_grad ? ((grad_record *)x->record)->edge : (tape_edge){0};
}

bool connect_to(wk_tensor *x, tape_edge edge)
{
    grad_record *record = record_of(x);
    if (!record)
        return false;
    retain(edge.node);
    if (disconnect(record))
        edge.node->outputs[edge.output].collector = record;
    record->edge = edge;
    x->requires_grad = true;
    return true;
}

void watch_leaf(wk_tensor *x)
{
    if (!is_floating(x->dtype)) {
        record_error(WK_ERROR_DTYPE, "a tensor of %s cannot require a gradient",
                     wk_dtype_name(x->dtype));
        return;
    }
    grad_record *record = record_of(x);
    if (!record)
        return;
    if (!record->edge.node)
        record->edge.node = new_tape_node(NULL, &(op_call){.outputs = &x, .output_count = 1});
    if (!record->edge.node)
        return;
    record->edge.node->outputs[0].collector = record;
    x->requires_grad = true;
    if (x->origin)
        x->origin->history = VIEW_DETACHED;
}

static void save_values(tape_node *node, const op_call *call)
{
    unsigned keeps = node->rule->keeps;
    for (int i = 0; i < node->input_count && i < COUNT_OF(node->rule->keeps_for); i++)
        keeps |= node->inputs[i].source.node ? node->rule->keeps_for[i] : 0;
    for (int i = 0; keeps && i < node->input_count; i++)
        save_value(&node->inputs[i].saved, keeps & KEEP_INPUT(i) ? call->inputs[i] : NULL,
                   call->overwritten);
    for (int i = 0; keeps && i < node->output_count; i++)
        save_value(&node->outputs[i].saved, keeps & KEEP_OUTPUT(i) ? call->outputs[i] : NULL,
                   call->overwritten);
}

static bool is_differentiable(const wk_tensor *output)
{
    return output && is_floating(output->dtype);
}

void connect_outputs(tape_node *node, const op_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (is_differentiable(call->outputs[i]))
            connect_to(call->outputs[i], (tape_edge){node, i});
    }
}

static void record_op(const op_call *call)
{
    if (detects_anomalies)
        check_forward_for_nan(call);
    bool any_differentiable = false;
    for (int i = 0; i < call->output_count; i++)
        any_differentiable |= is_differentiable(call->outputs[i]);
    if (!any_differentiable)
        return;
    const rule *derivative = find_rule(call->op);
    if (!derivative)
        record_error(WK_ERROR_AUTOGRAD, "%s has no derivative", call->op->name);
    tape_node *node = derivative && derivative->backward ? new_tape_node(derivative, call) : NULL;
    if (!node)
        return;
    save_values(node, call);
    connect_outputs(node, call);
    release(node);
}

static void check_write(wk_tensor *x)
{
    tape_edge edge = edge_of(x);
    if (edge.node && !edge.node->rule)
        record_error(WK_ERROR_AUTOGRAD,
                     "the target is a leaf that requires a gradient, or a view of one; turn "
                     "gradients off with wk_set_grad_enabled to change it");
}

static void take_history(wk_tensor *x, wk_tensor *value)
{
    connect_to(x, ((grad_record *)value->record)->edge);
}

/* The priority puts this before the constructors of a host that links wick statically. */
__attribute__((constructor(101))) static void install_tape(void)
{
    static const observer tape = {record_op, check_write, take_history, .watch = watch_leaf};
    tape_observer = &tape;
}
