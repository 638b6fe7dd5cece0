#include "libtensor/ops/dynamic.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"

static void write_sizes(export_call *call)
{
    const sizes_attrs *attrs = call->attrs;
    call->outputs[0] = attrs->is_scalar ? onnx_extent(call, attrs->sizes.items[0])
                                        : onnx_extents(call, attrs->sizes);
}

/* A table of one 0 has no item at any other index. The node is named after the demand, since the
 * runtime's error names the node. */
static void write_require(export_call *call)
{
    const require_attrs *attrs = call->attrs;
    lowering *graph = call->lowering;
    term excess = term_extent(call, attrs->excess);
    graph->module_path = arena_format(graph->memory, "check that %s", attrs->demand);
    if (failed())
        return;
    term zero = term_gather((term){call, onnx_ints(call, WK_DIMS(0)), WK_INT64}, 0, excess);
    graph->scope->checked =
        graph->scope->checked ? term_add(zero, (term){call, graph->scope->checked, WK_INT64}).value
                              : zero.value;
}

const symbolic dynamic_symbolics[] = {
    {&sizes_op, 7, .write = write_sizes},
    {&require_op, 7, .write = write_require},
    {0},
};
