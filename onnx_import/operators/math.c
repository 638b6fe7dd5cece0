#include "onnx_import/run/operator.h"

/* Until opset 13 it takes integers too. */
static wk_tensor *erf_in_dtype(wk_tensor *x)
{
    return wk_type_as(wk_erf(x), x);
}

const onnx_operator math_operators[] = {
    {"Erf", 9, import_unary, 1, .unary = erf_in_dtype},
    {"Sqrt", 1, import_unary, 1, .unary = wk_sqrt},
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
