#include "onnx_import/operators/tensors.h"

/* The result is sorted whatever `sorted` says, since any order will do without it. */
static void import_top_k(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    if (call->opset < 10 && !require_attribute(call, "k"))
        return;
    wk_tensor *k = call->opset < 10 ? wk_scalar_int(int_attribute(call, "k", 0)) : call->inputs[1];
    int axis = axis_attribute(call, "axis", -1, x->rank);
    wk_values_indices top = wk_topk_dynamic(x, k, axis, int_attribute(call, "largest", 1));
    call->outputs[0] = top.values;
    call->outputs[1] = top.indices;
}

/* A stable sort of the inverse lists each value's places together, the earliest first. */
static wk_tensor *first_occurrences(wk_unique_result unique)
{
    wk_tensor *starts = wk_sub(wk_cumsum(unique.counts, 0), unique.counts);
    return wk_index_select(wk_argsort(unique.inverse, 0, false), 0, starts);
}

static void import_unique(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    bool by_slices = has_attribute(call, "axis"), sorted = int_attribute(call, "sorted", 1);
    int axis = by_slices ? axis_attribute(call, "axis", 0, x->rank) : 0;
    wk_unique_result unique = by_slices ? wk_unique_dim(x, axis) : wk_unique(elements_in_a_row(x));
    wk_tensor *first = !sorted || wants_output(call, 1) ? first_occurrences(unique) : NULL;
    if (!sorted) {
        wk_values_indices order = wk_sort(first, 0, false);
        first = order.values;
        unique.values = wk_index_select(unique.values, axis, order.indices);
        unique.inverse = wk_index_select(wk_argsort(order.indices, 0, false), 0, unique.inverse);
        unique.counts = wk_index_select(unique.counts, 0, order.indices);
    }
    call->outputs[0] = unique.values;
    call->outputs[1] = first;
    call->outputs[2] = unique.inverse;
    call->outputs[3] = unique.counts;
}

const onnx_operator sort_operators[] = {
    {"TopK", 1, import_top_k, .required_inputs = 1},
    {"TopK", 10, import_top_k, .required_inputs = 2},
    {"Unique", 11, import_unique, .required_inputs = 1},
    {0},
};
