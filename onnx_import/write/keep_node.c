#include "onnx_import/write/keep_node.h"

#include <stdio.h>
#include <string.h>

#include "libtensor/base/list.h"
#include "onnx_export/fragment.h"
#include "onnx_export/tidy.h"
#include "onnx_import/analyse/master_weights.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/straight_through.h"
#include "onnx_import/write/copy_graph.h"
#include "onnx_import/write/facts.h"
#include "trace/stand_in.h"

/* A sequence that ops made is known by its items alone, and a number has no dtype yet. */
static bool describe_input(onnx_value *placeholder, wk_tensor *x)
{
    const trace_value *traced = traced_value(x);
    if (!traced || x->is_number || (is_container(x) && !traced->opaque))
        return false;
    placeholder->analysis = (void *)traced->opaque;
    if (traced->opaque)
        return true;
    placeholder->dtype = x->dtype;
    placeholder->rank = x->rank;
    for (int d = 0; d < x->rank; d++) {
        placeholder->sizes[d] = x->sizes[d];
        placeholder->dynamic_dims |= (unsigned)!is_fixed(traced->sizes.items[d]) << d;
    }
    placeholder->constant = is_variable(traced) || is_hollow(x) ? NULL : x;
    return true;
}

/* Whether the ranks of a node's inputs settle those of its outputs. */
static bool has_steady_rank(const import_call *call, wk_tensors inputs)
{
    const import_node *node = call->node;
    for (int64_t i = 0; i < inputs.count; i++) {
        const value_facts *facts = traced_value(inputs.items[i])->opaque;
        if (facts && facts->rank == ONNX_UNKNOWN_RANK)
            return false;
    }
    bool reduces = strncmp(node->type, "Reduce", strlen("Reduce")) == 0;
    if (!reduces && !is_among(node, "AffineGrid Col2Im ConstantOfShape Expand GatherND Reshape "
                                    "Squeeze Unsqueeze"))
        return !has_subgraph(node);
    const wk_tensor *list = call->inputs[is_among(node, "ConstantOfShape") ? 0 : 1];
    if (list && is_among(node, "Squeeze") && !surely_at_least(element_count_of(list), 1))
        return false; /* an empty list is as none */
    if (list)
        return list->rank == 0 || is_fixed(extent_of(list, list->rank - 1));
    return reduces || find_attribute(node, "axes") || find_attribute(node, "shape");
}

/* Ops can take a result only if it is a tensor that has the example's dtype and rank in the file.
 */
static void note_if_opaque(trace_value *result, const wk_tensor *y, const onnx_value *copy,
                           const import_value *value, bool is_steady)
{
    value_facts facts = facts_of(copy);
    int type = onnx_dtype_code(y->dtype);
    bool has_rank = !is_container(y) && (is_steady || facts.rank == y->rank ||
                                         describe_declared(value).shape.count == y->rank);
    facts.rank = has_rank ? y->rank : ONNX_UNKNOWN_RANK;
    facts.type = facts.type == TYPE_UNKNOWN && !is_container(y) ? type : facts.type;
    if (!has_rank || facts.type != type)
        result->opaque = arena_copy(trace_memory(), &facts, 1, sizeof facts);
}

/* The trace has not met a twin that was made unobserved, and would take it for a constant. No
 * op meets that of an opaque value. */
static void inherit_twin(const import_call *call, int index, wk_tensor *twin, bool is_unobserved)
{
    if (twin && is_unobserved) {
        wk_tensor *unobserved = twin;
        twin = wk_to(call->outputs[index], unobserved->dtype);
        forbid_gradient(twin, unobserved);
    }
    if (twin)
        set_output_twin(call, index, twin);
}

static void record_copy(import_call *call, const node_copy *copy, void (*run)(void *call))
{
    const import_node *node = call->node;
    fragment_attrs attrs = {(intptr_t)node + call->mode, copy->options->opset, copy->graph};
    stand_in self = {{&fragment_op, &attrs, copy->inputs.items, call->outputs,
                      (int)copy->inputs.count, .output_count = call->output_count},
                     run,
                     .user = call};
    wk_tensor **olds = run_stand_in(&self) ? copy_list(call->outputs, (size_t)call->output_count,
                                                       sizeof(wk_tensor *))
                                           : NULL;
    if (!olds)
        return;
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = node->outputs.items[i] ? call->outputs[i] : NULL;
    bool is_steady = self.was_traced || has_steady_rank(call, copy->inputs);
    trace_node *added = record_stand_in(&self);
    for (int i = 0; added && i < call->output_count; i++) {
        if (!call->outputs[i])
            continue;
        note_if_opaque(added->outputs[i], call->outputs[i], copy->graph->outputs[i],
                       node->outputs.items[i], is_steady);
        inherit_twin(call, i, twin_of(olds[i]), !self.was_traced && !added->outputs[i]->opaque);
    }
}

/* A sequence reaches no op, so the trace would not notice that it is opaque. */
static void dissolve(import_call *call, const node_copy *copy, void (*run)(void *call))
{
    errors_mute();
    value_list reads = call->node->reads;
    for (int i = 0; i < reads.count && !failed(); i++) {
        const wk_tensor *x = value_in_run(call, reads.items[i]);
        if (is_container(x))
            check_not_opaque(traced_value(x));
    }
    if (!failed())
        run(call);
    char *message = this_thread.error_message;
    if (copy->refusal && wk_error() == WK_ERROR_TRACE)
        snprintf(message + strlen(message), ERROR_MESSAGE_SIZE - strlen(message),
                 " (the %s node cannot be copied to opset %d, since %s)", call->node->type,
                 copy->options->opset, copy->refusal);
    errors_unmute(false);
}

/* Ops would compute a float32 weight from constants. Between quantized data, ONNX Runtime quantizes
 * such a weight anew, with one scale. */
static bool check_weight_may_dissolve(const import_call *call, const import_state *state, int opset)
{
    const import_node *node = call->node;
    const import_value *result = is_type(node, "DequantizeLinear") ? node->outputs.items[0] : NULL;
    if (!result || node->varies || result->role != ROLE_WEIGHT || !state->program->quantizes_data ||
        call->inputs[1]->dtype != WK_FLOAT32 || opset >= node->opset ||
        opset < first_opset_of(node->type))
        return true;
    return fail(WK_ERROR_TRACE,
                "opset %d cannot dequantize \"%s\" as the file does, and ONNX Runtime would round "
                "a floating weight in its place to other values; use opset %d",
                opset, node->inputs.items[0]->name, node->opset);
}

/* The trace takes a master's levels for a constant. */
static void keep_levels(import_call *call)
{
    call->outputs[0] = levels_to_write(call->node, call->inputs);
    trace_value *constant = failed() ? NULL : (trace_value *)traced_value(call->outputs[0]);
    if (constant)
        constant->name = call->node->origin->stored.name;
}

void keep_node(import_call *call, const import_state *state, import_mode mode,
               void (*run)(void *call))
{
    node_copy copy = {trace_memory(), stand_in_target(), .describe = describe_input};
    arena_retain(copy.memory, state->program);
    if (call->node->origin) {
        keep_levels(call);
        return;
    }
    bool may_fold = copy.options->fold_batch_norm &&
                    is_among(call->node, "BatchNormalization Conv ConvTranspose Gemm Identity") &&
                    !is_container(call->inputs[0]);
    bool is_wanted = !may_fold && !is_rewritten(call->node->type, copy.options);
    if (is_wanted && copy_running_node(&copy, call, state, mode))
        record_copy(call, &copy, run);
    else if (!failed() &&
             (!is_wanted || check_weight_may_dissolve(call, state, copy.options->opset)))
        dissolve(call, &copy, run);
}
