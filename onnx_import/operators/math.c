#include "onnx_import/operators/tensors.h"

/* Until opset 13 it takes integers too. */
static wk_tensor *erf_in_dtype(wk_tensor *x)
{
    return wk_type_as(wk_erf(x), x);
}

static wk_tensor *find_zeros(wk_tensor *x, int dim)
{
    (void)dim;
    return wk_eq(x, wk_scalar(0));
}

/* Exporters write a deviation or a length with this root. Where that is zero, so is its gradient in
 * the model that they came from. */
static wk_tensor *root_flat_at_zero(wk_tensor *x)
{
    if (!needs_guard(x, 0, find_zeros))
        return wk_sqrt(x);
    wk_tensor *is_zero = find_zeros(x, 0);
    return wk_where(is_zero, wk_detach(x), wk_sqrt(wk_where(is_zero, wk_scalar(1), x)));
}

const onnx_operator math_operators[] = {
    {"Erf", 9, import_unary, 1, .unary = erf_in_dtype},
    {"Sqrt", 1, import_unary, 1, .unary = root_flat_at_zero},
    {"Exp", 1, import_unary, 1, .unary = wk_exp},
    {"Log", 1, import_unary, 1, .unary = wk_log},
    {"Sin", 7, import_unary, 1, .unary = wk_sin},
    {"Cos", 7, import_unary, 1, .unary = wk_cos},
    {"Tan", 7, import_unary, 1, .unary = wk_tan},
    {"Asin", 7, import_unary, 1, .unary = wk_asin},
    {"Acos", 7, import_unary, 1, .unary = wk_acos},
    {"Atan", 7, import_unary, 1, .unary = wk_atan},
    {"Sinh", 9, import_unary, 1, .unary = wk_sinh},
    {"Cosh", 9, import_unary, 1, .unary = wk_cosh},
    {"Asinh", 9, import_unary, 1, .unary = wk_asinh},
    {"Acosh", 9, import_unary, 1, .unary = wk_acosh},
    {"Atanh", 9, import_unary, 1, .unary = wk_atanh},
    {"Floor", 1, import_unary, 1, .unary = wk_floor},
    {"Ceil", 1, import_unary, 1, .unary = wk_ceil},
    {"Round", 11, import_unary, 1, .unary = wk_round},
    {0},
};
