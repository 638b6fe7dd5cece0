/* Elementwise formulas in ONNX nodes. A term is a value with its dtype, so each function here can
 * choose a form that the opset allows and that ONNX Runtime has a kernel for. Operands have one
 * dtype and broadcast. All forms are exact, for NaN and infinities too. */
#ifndef ONNX_EXPORT_TERM_H
#define ONNX_EXPORT_TERM_H

#include "onnx_export/symbolic.h"

typedef struct term {
    export_call *call;
    onnx_value *value;
    wk_dtype dtype;
} term;

/* An input as it is. One that the op does not have gives a term with no value. */
term input_term(export_call *call, int index);

term term_cast(term x, wk_dtype dtype);
term term_unsqueeze(term x, wk_dims axes);

/* `x` in a dtype that holds it and has arithmetic at every opset: float32, float64, int32, int64 or
 * uint64. */
term term_widened(term x);

/* The same, except that float16 stays, as it can for a single node. */
term term_for_node(term x);

/* Makes `result`, in the dtype that is expected, the op's output. */
void set_output(term result);

/* Defines a symbolic's `write` from an expression in `attrs` and the inputs a, b and c, each of
 * which goes through `prepare`: term_widened or term_for_node. */
#define FORMULA(name, prepare, expression)                             \
    static void name(export_call *call)                                \
    {                                                                  \
        __attribute__((unused)) const void *attrs = call->attrs;       \
        __attribute__((unused)) term a = prepare(input_term(call, 0)), \
                                     b = prepare(input_term(call, 1)), \
                                     c = prepare(input_term(call, 2)); \
        set_output(expression);                                        \
    }

/* The `write` of a row whose op is one node of `onnx_type`, on inputs from term_for_node. */
void write_elementwise_operator(export_call *call);

/* A constant of the dtype of `model`. */
term term_number(term model, double value);

/* The same for a real among the call's attributes, which the file computes if the model does. */
term term_attribute(term model, const double *field);

/* `x` times such a real. */
term term_times_attribute(term x, const double *field);

/* The value of a constant with no dimensions, or else NaN. */
double known_number(term x);

/* One node whose result has the dtype of its first input. */
term term_unary(const char *type, term x);
term term_unary_with(const char *type, term x, const onnx_attribute *attributes);
term term_binary(const char *type, term a, term b);

/* Arithmetic on widened terms. Integers are divided towards zero. */
term term_add(term a, term b);
term term_sub(term a, term b);
term term_mul(term a, term b);
term term_div(term a, term b);
term term_neg(term x);
term term_abs(term x);
term term_plus(term x, double number);
term term_times(term x, double number);
term term_maximum(term a, term b);
term term_minimum(term a, term b);
term term_clamp(term x, term low, term high);

/* Comparisons of widened terms, and logic on their results. */
term term_less(term a, term b);
term term_at_most(term a, term b);
term term_equal(term a, term b);
term term_below(term x, double number);
term term_above(term x, double number);
term term_is(term x, double number);
term term_is_nan(term x);
term term_and(term a, term b);
term term_or(term a, term b);
term term_not(term x);

/* `a` where the condition holds, and else `b`, for any dtype. */
term term_where(term condition, term a, term b);

/* Functions of floating terms. The first two keep their precision near 0. */
term term_expm1(term x);
term term_log1p(term x);
term term_trunc(term x);
term term_round(term x);

/* special_terms.c: these are one node, but for float64, where ONNX Runtime has only Sin. There they
 * are written out, and are right to a few roundings. term_erf takes the rank of the op's input. */
term term_cos(term x);
term term_tan(term x);
term term_asin(term x);
term term_acos(term x);
term term_atan(term x);
term term_erf(term x);

#endif
