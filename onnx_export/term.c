#include "onnx_export/term.h"

#include <math.h>

term input_term(export_call *call, int index)
{
    onnx_value *x = index < call->input_count ? call->inputs[index] : NULL;
    return (term){call, x, x ? x->dtype : WK_FLOAT32};
}

term term_cast(term x, wk_dtype dtype)
{
    return (term){x.call, onnx_cast(x.call, x.value, x.dtype, dtype), dtype};
}

term term_unsqueeze(term x, wk_dims axes)
{
    return (term){x.call, onnx_unsqueeze(x.call, x.value, axes), x.dtype};
}

term term_widened(term x)
{
    if (x.dtype == WK_UINT32)
        return term_cast(x, WK_INT64);
    if (dtypes[x.dtype].size < 4)
        return term_cast(x, is_floating(x.dtype) ? WK_FLOAT32 : WK_INT32);
    return x;
}

term term_for_node(term x)
{
    return x.dtype == WK_FLOAT16 ? x : term_widened(x);
}

void set_output(term result)
{
    result.call->outputs[0] = term_cast(result, result.call->expected[0]->dtype).value;
}

void write_elementwise_operator(export_call *call)
{
    const char *type = call->row->onnx_type;
    term a = term_for_node(input_term(call, 0));
    set_output(call->input_count == 1 ? term_unary(type, a)
                                      : term_binary(type, a, term_for_node(input_term(call, 1))));
}

term term_number(term model, double value)
{
    return (term){model.call, onnx_scalar(model.call, value, model.dtype), model.dtype};
}

term term_attribute(term model, const double *field)
{
    onnx_value *varying = varying_attribute(model.call, field);
    return varying ? term_cast((term){model.call, varying, WK_FLOAT64}, model.dtype)
                   : term_number(model, *field);
}

term term_times_attribute(term x, const double *field)
{
    return varying_attribute(x.call, field) ? term_mul(x, term_attribute(x, field))
                                            : term_times(x, *field);
}

/* As known_number, but also of a weight, which the file must go on using by its name. */
static double present_number(term x)
{
    const wk_tensor *constant = x.value ? x.value->constant : NULL;
    if (!constant || constant->rank > 0 || is_hollow(constant))
        return NAN;
    return load_real(constant->dtype, constant->data);
}

double known_number(term x)
{
    return x.value && x.value->name ? NAN : present_number(x);
}

term term_unary_with(const char *type, term x, const onnx_attribute *attributes)
{
    return (term){x.call, emit(x.call, type, VALUES(x.value), attributes), x.dtype};
}

term term_unary(const char *type, term x)
{
    return term_unary_with(type, x, NULL);
}

term term_binary(const char *type, term a, term b)
{
    return (term){a.call, emit(a.call, type, VALUES(a.value, b.value), NULL), a.dtype};
}

term term_add(term a, term b)
{
    return term_binary("Add", a, b);
}

term term_sub(term a, term b)
{
    return term_binary("Sub", a, b);
}

term term_mul(term a, term b)
{
    return term_binary("Mul", a, b);
}

term term_div(term a, term b)
{
    return term_binary("Div", a, b);
}

term term_neg(term x)
{
    return x.dtype == WK_UINT64 ? term_sub(term_number(x, 0), x) : term_unary("Neg", x);
}

term term_abs(term x)
{
    return term_unary("Abs", x);
}

term term_plus(term x, double number)
{
    return term_add(x, term_number(x, number));
}

term term_times(term x, double number)
{
    return number == 1 ? x : term_mul(x, term_number(x, number));
}

/* Max and Min broadcast from opset 8, and take integers from 12. In ONNX Runtime they and Clip can
 * misorder int64 values whose high halves are equal. */
static bool has_extremes(term x)
{
    return x.dtype != WK_INT64 && x.call->opset >= (is_floating(x.dtype) ? 8 : 12);
}

static term chosen_or_nan(term a_wins, term a, term b)
{
    return term_where(is_floating(a.dtype) ? term_or(a_wins, term_is_nan(a)) : a_wins, a, b);
}

term term_maximum(term a, term b)
{
    return has_extremes(a) ? term_binary("Max", a, b) : chosen_or_nan(term_less(b, a), a, b);
}

term term_minimum(term a, term b)
{
    return has_extremes(a) ? term_binary("Min", a, b) : chosen_or_nan(term_less(a, b), a, b);
}

term term_clamp(term x, term low, term high)
{
    export_call *call = x.call;
    double (*number)(term) = call->opset < 11 ? known_number : present_number;
    double lowest = number(low), highest = number(high);
    bool single = x.dtype == WK_FLOAT32 || x.dtype == WK_FLOAT16;
    if (!(lowest <= highest) || !(single || (call->opset >= 12 && has_extremes(x))))
        return term_minimum(term_maximum(x, low), high);
    if (call->opset < 11)
        return term_unary_with("Clip", x,
                               WITH(FLOAT_ATTR("min", lowest), FLOAT_ATTR("max", highest)));
    return (term){call, emit(call, "Clip", VALUES(x.value, low.value, high.value), NULL), x.dtype};
}

static term comparison(const char *type, term a, term b)
{
    return (term){a.call, term_binary(type, a, b).value, WK_BOOL};
}

/* Before opset 9 only floats compare. Where doubles tie, the difference is small, and decides. */
term term_less(term a, term b)
{
    if (a.call->opset >= 9 || is_floating(a.dtype))
        return comparison("Less", a, b);
    term left = term_cast(a, WK_FLOAT64), right = term_cast(b, WK_FLOAT64);
    term plainly = comparison("Less", left, right);
    if (a.dtype == WK_INT32)
        return plainly;
    term difference = term_cast(term_cast(term_sub(a, b), WK_INT64), WK_FLOAT64);
    term narrowly = comparison("Less", difference, term_number(difference, 0));
    return term_or(plainly, term_and(narrowly, term_not(comparison("Less", right, left))));
}

static term is_number(term x)
{
    return term_or(term_below(x, 1), term_above(x, 0));
}

/* True where `failure` is not, and neither operand is NaN. */
static term ordered_unless(term failure, term a, term b)
{
    term holds = term_not(failure);
    return is_floating(a.dtype) ? term_and(holds, term_and(is_number(a), is_number(b))) : holds;
}

term term_at_most(term a, term b)
{
    return a.call->opset >= 12 ? comparison("LessOrEqual", a, b)
                               : ordered_unless(term_less(b, a), a, b);
}

term term_equal(term a, term b)
{
    if (a.dtype == WK_UINT64)
        return comparison("Equal", term_cast(a, WK_INT64), term_cast(b, WK_INT64));
    if (a.call->opset >= 11 || !is_floating(a.dtype))
        return comparison("Equal", a, b);
    return ordered_unless(term_or(term_less(a, b), term_less(b, a)), a, b);
}

term term_below(term x, double number)
{
    return term_less(x, term_number(x, number));
}

term term_above(term x, double number)
{
    return term_less(term_number(x, number), x);
}

term term_is(term x, double number)
{
    return term_equal(x, term_number(x, number));
}

term term_is_nan(term x)
{
    if (x.call->opset < 9 || !is_floating(x.dtype))
        return term_not(is_number(x));
    return (term){x.call, term_unary("IsNaN", x).value, WK_BOOL};
}

term term_and(term a, term b)
{
    return term_binary("And", a, b);
}

term term_or(term a, term b)
{
    return term_binary("Or", a, b);
}

term term_not(term x)
{
    return term_unary("Not", x);
}

/* A product with 0 would keep NaN and infinities, but anything to the power of 0 is 1. */
static term where_by_arithmetic(term condition, term a, term b)
{
    term first = term_cast(condition, a.dtype), second = term_cast(term_not(condition), a.dtype);
    if (is_floating(a.dtype))
        return term_mul(term_binary("Pow", a, first), term_binary("Pow", b, second));
    return term_add(term_mul(a, first), term_mul(b, second));
}

term term_where(term condition, term a, term b)
{
    export_call *call = a.call;
    wk_dtype dtype = a.dtype;
    if (dtype == WK_BOOL)
        return term_or(term_and(condition, a), term_and(term_not(condition), b));
    a = dtype == WK_UINT64 ? term_cast(a, WK_INT64) : term_for_node(a);
    b = term_cast(b, a.dtype);
    if (call->opset < 9)
        return term_cast(where_by_arithmetic(condition, a, b), dtype);
    a.value = emit(call, "Where", VALUES(condition.value, a.value, b.value), NULL);
    return term_cast(a, dtype);
}

term term_expm1(term x)
{
    return term_mul(term_unary("Tanh", term_times(x, 0.5)), term_plus(term_unary("Exp", x), 1));
}

/* The correction makes up for what rounding 1 + x loses. */
term term_log1p(term x)
{
    term small = term_clamp(x, term_number(x, -0.5), term_number(x, 0.5));
    term rounded = term_plus(small, 1);
    term correction = term_div(term_sub(small, term_plus(rounded, -1)), rounded);
    return term_add(term_unary("Log", term_plus(x, 1)), correction);
}

term term_trunc(term x)
{
    return term_where(term_below(x, 0), term_unary("Ceil", x), term_unary("Floor", x));
}

term term_round(term x)
{
    if (x.call->opset >= 11)
        return term_unary("Round", x);
    term below = term_unary("Floor", x), half = term_times(below, 0.5);
    term rest = term_sub(x, below);
    term is_odd = term_less(term_unary("Floor", half), half);
    term goes_up =
        term_or(term_above(rest, 0.5), term_and(is_odd, term_not(term_below(rest, 0.5))));
    return term_add(below, term_cast(goes_up, x.dtype));
}
