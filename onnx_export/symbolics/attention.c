#include "libtensor/ops/attention.h"

#include <float.h>
#include <math.h>

#include "onnx_export/symbolics/matmul_nodes.h"

static onnx_value *working_input(export_call *call, int index)
{
    return onnx_input_as(call, index, working_dtype(call));
}

static onnx_value *number(export_call *call, double value)
{
    return onnx_scalar(call, value, working_dtype(call));
}

/* The size of an input's dimension -`back`. */
static extent size_from_end(const export_call *call, int index, int back)
{
    const onnx_value *x = call->inputs[index];
    return x->shape.items[x->rank - back];
}

static bool sizes_agree(const export_call *call, int first, int second, int back)
{
    return extent_same(size_from_end(call, first, back), size_from_end(call, second, back));
}

static matrices matrices_of(export_call *call, int index)
{
    return (matrices){{call, working_input(call, index), working_dtype(call)},
                      call->inputs[index]->shape};
}

/* The key or value, with each head repeated for its group of query heads. */
static matrices repeated_heads(export_call *call, int index)
{
    const attention_attrs *attrs = call->attrs;
    matrices x = matrices_of(call, index);
    if (!attrs->grouped)
        return x;
    int head_dim = x.shape.count - 3;
    extents ones = fixed_extents((wk_dims){{1, 1, 1, 1, 1, 1, 1, 1}, x.shape.count});
    extent heads = size_from_end(call, ATTENTION_QUERY, 3);
    extent group = extent_div(heads, x.shape.items[head_dim]);
    onnx_value *groups = onnx_expand(call, term_unsqueeze(x.values, WK_DIMS(head_dim + 1)).value,
                                     x.values.dtype, extents_with(ones, head_dim + 1, group));
    x.shape.items[head_dim] = heads;
    x.values.value = onnx_reshape(call, groups, x.shape);
    return x;
}

static matrices transposed(matrices x)
{
    int last = x.shape.count - 1;
    wk_dims order = dims_with((wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, last}, last - 1, last);
    x.values.value = onnx_transpose(x.values.call, x.values.value, order);
    x.shape = extents_with(extents_without(x.shape, last), last - 1, x.shape.items[last]);
    return x;
}

/* The positions along an input's length. Less takes integers only from opset 9. */
static onnx_value *positions_in(export_call *call, int index)
{
    return onnx_cast(call, onnx_range(call, size_from_end(call, index, 2)), WK_INT64,
                     call->opset < 9 ? WK_FLOAT32 : WK_INT64);
}

/* The bool matrix [queries, keys] of the keys that are not in each query's future. */
static onnx_value *causal_mask(export_call *call)
{
    onnx_value *queries = onnx_unsqueeze(call, positions_in(call, ATTENTION_QUERY), WK_DIMS(1));
    onnx_value *future =
        emit(call, "Less", VALUES(queries, positions_in(call, ATTENTION_KEY)), NULL);
    return emit(call, "Not", VALUES(future), NULL);
}

/* Adds minus infinity where `visible` is false. */
static onnx_value *hide(export_call *call, onnx_value *scores, onnx_value *visible)
{
    onnx_value *addend;
    if (call->opset >= 9) {
        onnx_value *zero = number(call, 0);
        addend = emit(call, "Where", VALUES(visible, zero, number(call, -INFINITY)), NULL);
    } else {
        addend =
            emit(call, "Log", VALUES(onnx_cast(call, visible, WK_BOOL, working_dtype(call))), NULL);
    }
    return emit(call, "Add", VALUES(scores, addend), NULL);
}

static onnx_value *masked_scores(export_call *call, term products)
{
    const attention_attrs *attrs = call->attrs;
    onnx_value *mask = call->inputs[ATTENTION_MASK];
    onnx_value *scores =
        term_binary("Mul", products, term_attribute(products, &attrs->scale)).value;
    if (attrs->causal)
        scores = hide(call, scores, causal_mask(call));
    if (mask && mask->dtype == WK_BOOL)
        return hide(call, scores, mask);
    return mask ? emit(call, "Add", VALUES(scores, working_input(call, ATTENTION_MASK)), NULL)
                : scores;
}

/* Softmax gives NaN for a query that sees no key. */
static onnx_value *zero_blind_rows(export_call *call, onnx_value *weights, onnx_value *scores,
                                   int axis)
{
    if (call->opset < 9)
        refuse(call, "a mask needs Where");
    onnx_value *highest = onnx_reduce(call, "ReduceMax", scores, WK_DIMS(axis), true);
    onnx_value *lowest_finite =
        number(call, working_dtype(call) == WK_FLOAT64 ? -DBL_MAX : -FLT_MAX);
    onnx_value *blind = emit(call, "Less", VALUES(highest, lowest_finite), NULL);
    return emit(call, "Where", VALUES(blind, number(call, 0), weights), NULL);
}

static void write_plain_attention(export_call *call)
{
    matrices query = matrices_of(call, ATTENTION_QUERY);
    matrices products = matrix_product(query, transposed(repeated_heads(call, ATTENTION_KEY)));
    int axis = products.shape.count - 1;
    onnx_value *scores = masked_scores(call, products.values);
    onnx_value *softmax = emit(call, "Softmax", VALUES(scores), WITH(INT_ATTR("axis", axis)));
    if (call->inputs[ATTENTION_MASK])
        softmax = zero_blind_rows(call, softmax, scores, axis);
    matrices weights = {{call, softmax, working_dtype(call)}, products.shape};
    set_output(matrix_product(weights, repeated_heads(call, ATTENTION_VALUE)).values);
}

/* Attention takes the root of its scale, does not broadcast, and leaves open what a query that sees
 * no key gives. ONNX Runtime's takes nothing empty. */
static bool suits_attention_operator(export_call *call)
{
    const attention_attrs *attrs = call->attrs;
    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++) {
        const onnx_value *x = call->inputs[i];
        if (x->rank != 4 || onnx_is_dynamic(x, 1) || onnx_is_dynamic(x, 3) ||
            may_vanish(extents_product(x->shape, 0, 4)))
            return false;
    }
    return working_dtype(call) == WK_FLOAT32 && !call->inputs[ATTENTION_MASK] &&
           !varying_attribute(call, &attrs->scale) && (float)attrs->scale > 0 &&
           sizes_agree(call, ATTENTION_QUERY, ATTENTION_KEY, 4) &&
           sizes_agree(call, ATTENTION_KEY, ATTENTION_VALUE, 4) &&
           sizes_agree(call, ATTENTION_KEY, ATTENTION_VALUE, 3) &&
           (attrs->grouped || sizes_agree(call, ATTENTION_QUERY, ATTENTION_KEY, 3));
}

static void write_attention_operator(export_call *call)
{
    if (!suits_attention_operator(call)) {
        write_plain_attention(call);
        return;
    }
    const attention_attrs *attrs = call->attrs;
    onnx_value *inputs[ATTENTION_MASK + 1];
    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++)
        inputs[i] = working_input(call, i);

    /* ONNX Runtime ignores is_causal for a single query. */
    bool needs_mask = attrs->causal && !surely_not(size_from_end(call, ATTENTION_QUERY, 2), 1);
    inputs[ATTENTION_MASK] = needs_mask ? causal_mask(call) : NULL;
    onnx_value *result = emit(call, "Attention", inputs, ATTENTION_MASK + needs_mask,
                              WITH(FLOAT_ATTR("scale", attrs->scale),
                                   INT_ATTR("is_causal", attrs->causal && !needs_mask)));
    call->outputs[0] = onnx_cast(call, result, WK_FLOAT32, call->expected[0]->dtype);
}

const symbolic attention_symbolics[] = {
    {&attention_op, 7, .write = write_plain_attention},
    {&attention_op, 23, .write = write_attention_operator},
    {0},
};
