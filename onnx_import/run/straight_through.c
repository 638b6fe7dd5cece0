#include "onnx_import/run/straight_through.h"

#include "libtensor/base/map.h"
#include "libtensor/base/object.h"
#include "onnx_import/import_graph.h"

static _Thread_local map twins; /* references, by the serial of the integers */
static _Thread_local int run_depth;

void enter_twins(void)
{
    run_depth++;
}

void leave_twins(void)
{
    if (--run_depth > 0)
        return;
    for (size_t i = 0; i < twins.capacity; i++)
        release(twins.entries[i].value);
    map_free(&twins);
}

static wk_tensor *input_twin(const import_call *call, int index)
{
    return twin_of(index < call->input_count ? call->inputs[index] : NULL);
}

void set_output_twin(const import_call *call, int index, wk_tensor *twin)
{
    const wk_tensor *y = failed() ? NULL : call->outputs[index];
    if (y && !map_get(&twins, y->serial) && map_put(&twins, y->serial, twin))
        retain(twin);
}

wk_tensor *twin_of(const wk_tensor *x)
{
    return x ? map_get(&twins, x->serial) : NULL;
}

wk_tensor *integer_input(const import_call *call, int index)
{
    wk_tensor *twin = input_twin(call, index);
    return twin ? twin : call->inputs[index];
}

void give_integers(import_call *call, int index, wk_tensor *values, wk_dtype dtype)
{
    call->outputs[index] = wk_to(values, dtype);
    if (!failed() && wk_requires_grad(values))
        set_output_twin(call, index, values);
}

wk_tensor *with_gradient_of(wk_tensor *values, wk_tensor *source)
{
    return wk_add(wk_detach(values), wk_type_as(wk_sub(source, wk_detach(source)), values));
}

static bool has_twins(const import_call *call)
{
    for (int i = 0; twins.count > 0 && i < call->input_count; i++) {
        if (input_twin(call, i))
            return true;
    }
    return false;
}

static bool works_on_levels(const import_node *node)
{
    return is_among(node, "Clip Concat DepthToSpace Expand Flatten Gather Max MaxPool Min Pad "
                          "ReduceMax ReduceMin Relu Reshape Resize Slice SpaceToDepth Split "
                          "Squeeze Tile Transpose Unsqueeze Where");
}

/* Runs the operator again, with floating values in the place of all levels. */
static void repeat_on_twins(const import_call *call)
{
    size_t room = (size_t)(call->input_count + call->output_count) + OPERATOR_SLOTS;
    wk_tensor **inputs = scope_allocate(2 * room, sizeof(wk_tensor *));
    if (!inputs)
        return;
    wk_dtype dtype = call->outputs[0]->dtype;
    for (int i = 0; i < call->input_count; i++) {
        wk_tensor *x = call->inputs[i];
        inputs[i] = x && x->dtype == dtype ? wk_to(integer_input(call, i), WK_FLOAT32) : x;
    }
    import_call again = *call;
    again.inputs = inputs;
    again.outputs = inputs + room;
    if (!failed())
        call->row->run(&again);
    for (int i = 0; i < call->output_count && !failed(); i++) {
        wk_tensor *y = call->outputs[i];
        if (y && y->dtype == dtype)
            set_output_twin(call, i, with_gradient_of(wk_to(y, WK_FLOAT32), again.outputs[i]));
    }
}

void carry_twins(import_call *call)
{
    wk_tensor *y = call->outputs[0];
    if (!y || failed() || !has_twins(call))
        return;
    wk_tensor *twin = input_twin(call, 0);
    bool is_cast = twin && is_among(call->node, "Cast CastLike");
    if (is_cast && is_floating(y->dtype))
        call->outputs[0] = wk_to(twin, y->dtype);
    else if (is_cast && y->dtype != WK_BOOL)
        set_output_twin(call, 0, with_gradient_of(wk_type_as(y, twin), twin));
    else if (dtypes[y->dtype].kind == KIND_INTEGER && element_size(y) <= 2 &&
             works_on_levels(call->node))
        repeat_on_twins(call);
}
