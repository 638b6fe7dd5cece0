#include <math.h>

#include "onnx_import/operators/tensors.h"

static void import_gemm(import_call *call)
{
    wk_tensor *a = call->inputs[0], *b = call->inputs[1], *c = call->inputs[2];
    double alpha = real_attribute(call, "alpha", 1), beta = real_attribute(call, "beta", 1);
    if (!check_rank(a, 2, 2, "A") || !check_rank(b, 2, 2, "B"))
        return;
    if (!is_floating(a->dtype) && (alpha != trunc(alpha) || (c && beta != trunc(beta))))
        refuse_node(call, "integers cannot be scaled by alpha %g and beta %g", alpha, beta);
    a = int_attribute(call, "transA", 0) ? wk_t(a) : a;
    bool transposed = int_attribute(call, "transB", 0) != 0;
    if (alpha == 1 && (beta == 1 || !c)) {
        call->outputs[0] = wk_linear(a, transposed ? b : wk_t(b), c);
        return;
    }
    wk_tensor *addend = c ? c : typed_scalar(0, b->dtype);
    call->outputs[0] = wk_addmm(addend, a, transposed ? wk_t(b) : b,
                                WK_OPTS(wk_addmm_opts, .alpha = alpha, .beta = c ? beta : 0));
}

static void import_matmul(import_call *call)
{
    call->outputs[0] = wk_matmul(call->inputs[0], call->inputs[1]);
}

static void import_einsum(import_call *call)
{
    if (require_attribute(call, "equation"))
        call->outputs[0] = wk_einsum(string_attribute(call, "equation", ""),
                                     (wk_tensors){call->inputs, call->input_count});
}

static wk_tensor *without_first(wk_tensor *x, int dim)
{
    return wk_slice(x, dim, 1, WK_END, 1);
}

/* One step of Gaussian elimination with pivoting. It gives the smaller matrices that are left, and
 * stores the factor [..., 1, 1] by which their determinants differ from those of `x`. */
static wk_tensor *eliminate_first_column(wk_tensor *x, wk_tensor **factor)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *place = wk_argmax(wk_abs(wk_narrow(x, -1, 0, 1)), -2, true);
    wk_tensor *row = wk_narrow(wk_gather(x, -2, expand_to(place, extents_of(x))), -2, 0, 1);
    wk_tensor *pivot = wk_narrow(row, -1, 0, 1), *zero = wk_scalar_int(0);
    wk_tensor *places = wk_unsqueeze(positions_along(x, -2), 1);
    wk_tensor *rest = without_first(wk_where(wk_eq(places, place), wk_narrow(x, -2, 0, 1), x), -2);
    wk_tensor *ratios =
        wk_div(wk_narrow(rest, -1, 0, 1), wk_masked_fill(pivot, wk_eq(pivot, zero), 1));
    *factor = wk_escape(wk_where(wk_eq(place, zero), pivot, wk_neg(pivot)));
    return wk_scope_return(scope, without_first(wk_sub(rest, wk_mul(ratios, row)), -1));
}

static void import_det(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    if (!check_rank(x, 2, WK_MAX_DIMS, "the input") ||
        !check_dtype_in(x, DTYPES_FLOATING, "the input"))
        return;
    extents shape = extents_of(x);
    extent side = shape.items[x->rank - 2] = shape.items[x->rank - 1];
    if (!check_extents(x, shape, "the input"))
        return;
    bool is_empty = is_fixed_at(element_count_of(x), 0);
    int64_t size = is_empty ? 0 : read_extent(extent_of_equals(side, extent_along(x, -2)), NULL);
    wk_tensor *product = full_of(extents_part(shape, 0, x->rank - 2), WK_FLOAT64, 1);
    wk_tensor *rest = wk_to(x, WK_FLOAT64);
    for (int64_t step = 0; step < size && !failed(); step++) {
        wk_tensor *factor, *smaller = eliminate_first_column(rest, &factor);
        wk_drop(rest);
        rest = smaller;
        product = wk_mul(product, drop_dims(factor, 3U << (x->rank - 2)));
    }
    call->outputs[0] = wk_type_as(product, x);
}

const onnx_operator matmul_operators[] = {
    {"Gemm", 1, import_gemm, 2, .weights = ALL_INPUTS},
    {"MatMul", 1, import_matmul, 2, .weights = ALL_INPUTS},
    {"Einsum", 12, import_einsum, VARIADIC, .weights = ALL_INPUTS},
    {"Det", 11, import_det, .required_inputs = 1},
    {0},
};
