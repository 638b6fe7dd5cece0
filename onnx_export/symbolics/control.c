#include "libtensor/base/scope.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"
#include "trace/control/constructs.h"

static void write_cond(export_call *call)
{
    const trace_node *node = call->node;
    for (int i = 0; call->opset < 11 && i < node->output_count; i++) {
        if (!extents_same(node->bodies[0]->outputs[i]->sizes, node->bodies[1]->outputs[i]->sizes))
            refuse(call, "the branches of If must give the same shapes");
    }
    onnx_graph *if_true = lower_body(call, 0, NULL, 0), *if_false = lower_body(call, 1, NULL, 0);
    emit_multi(call, "If", call->inputs, 1,
               WITH(GRAPH_ATTR("then_branch", if_true), GRAPH_ATTR("else_branch", if_false)),
               call->outputs, call->output_count);
}

static bool is_known_outside(extent size, const trace_value *output)
{
    const formula *known = formula_of(size);
    return !known || known->source != output;
}

/* After no trips, a runtime does not know the dynamic sizes of what it would have stacked. */
static onnx_value *with_item_sizes(export_call *call, onnx_value *stacked,
                                   const trace_value *output)
{
    extents item = extents_without(output->sizes, 0);
    for (int d = 0; d < item.count; d++) {
        if (!is_known_outside(item.items[d], output))
            return stacked;
    }
    if (are_fixed(item))
        return stacked;
    onnx_value *trips =
        emit(call, "Gather",
             VALUES(emit(call, "Shape", VALUES(stacked), NULL), onnx_ints(call, WK_DIMS(0))), NULL);
    return onnx_reshape_to(call, stacked,
                           onnx_concat(call, VALUES(trips, onnx_extents(call, item)), 0),
                           output->sizes.count);
}

static void write_loop(export_call *call)
{
    const loop_attrs *attrs = call->attrs;
    int count = attrs->state_count;
    onnx_value **inputs = scope_allocate((size_t)count + 2, sizeof(onnx_value *));
    if (!inputs)
        return;
    inputs[0] = onnx_extent(call, attrs->most_trips);
    for (int i = 0; i <= count; i++)
        inputs[i + 1] = call->inputs[i];
    onnx_graph *body = lower_body(
        call, 0, VALUES(onnx_scalar_input(call, WK_INT64), onnx_scalar_input(call, WK_BOOL)));
    emit_multi(call, "Loop", inputs, count + 2, WITH(GRAPH_ATTR("body", body)), call->outputs,
               call->output_count);
    for (int i = count; i < call->output_count; i++)
        call->outputs[i] = with_item_sizes(call, call->outputs[i], call->node->outputs[i]);
}

static const int64_t *ones_or_zeros(int count, bool ones)
{
    int64_t *items = scope_allocate((size_t)count, sizeof *items);
    for (int i = 0; items && i < count; i++)
        items[i] = ones;
    return items;
}

/* At opset 8 every input and output has a batch axis, and outputs are stacked in the trips' order.
 */
static void write_batched_scan(export_call *call)
{
    const loop_attrs *attrs = call->attrs;
    int count = attrs->state_count + attrs->sequence_count;
    onnx_value **inputs = scope_allocate((size_t)count + 1, sizeof(onnx_value *));
    if (attrs->reverse && call->output_count > attrs->state_count)
        refuse(call, "Scan cannot stack its outputs in reverse");
    for (int i = 0; i < count && !failed(); i++)
        inputs[i + 1] = onnx_unsqueeze(call, call->inputs[i], WK_DIMS(0));
    onnx_graph *body = lower_body(call, 0, NULL, 0);
    const int64_t *directions = ones_or_zeros(attrs->sequence_count, attrs->reverse);
    if (failed())
        return;
    emit_multi(call, "Scan", inputs, count + 1,
               WITH(GRAPH_ATTR("body", body), INT_ATTR("num_scan_inputs", attrs->sequence_count),
                    INT_ARRAY_ATTR("directions", directions, attrs->sequence_count)),
               call->outputs, call->output_count);
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = onnx_squeeze(call, call->outputs[i], WK_DIMS(0));
}

static void write_scan(export_call *call)
{
    const loop_attrs *attrs = call->attrs;
    int stacked = call->output_count - attrs->state_count;
    const int64_t *directions = ones_or_zeros(attrs->sequence_count + stacked, true);
    onnx_attribute attributes[] = {
        GRAPH_ATTR("body", lower_body(call, 0, NULL, 0)),
        INT_ATTR("num_scan_inputs", attrs->sequence_count),
        INT_ARRAY_ATTR("scan_input_directions", directions, attrs->sequence_count),
        INT_ARRAY_ATTR("scan_output_directions", directions, stacked),
        {0}};
    attributes[!attrs->reverse ? 2 : stacked == 0 ? 3 : 4].name = NULL;
    emit_multi(call, "Scan", call->inputs, attrs->state_count + attrs->sequence_count, attributes,
               call->outputs, call->output_count);
}

const symbolic control_symbolics[] = {
    {&cond_op, 7, .write = write_cond},
    {&loop_op, 7, .write = write_loop},
    {&scan_op, 8, .write = write_batched_scan},
    {&scan_op, 9, .write = write_scan},
    {0},
};
