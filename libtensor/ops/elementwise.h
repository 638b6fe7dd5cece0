/* What all elementwise ops share: type promotion and broadcasting. */
#ifndef LIBTENSOR_OPS_ELEMENTWISE_H
#define LIBTENSOR_OPS_ELEMENTWISE_H

#include "libtensor/dispatch/apply.h"

enum {
    MAX_ELEMENTWISE_INPUTS = 4
};

/* PyTorch's result_type: tensors with dimensions decide, then those without, then numbers, and a
 * later group counts only if it is of a higher kind. WK_INFER_DTYPE, with an error, if none. */
wk_dtype result_dtype(wk_tensor *const *operands, int count);

/* Checks that a number is in the range of `dtype`. Rounding and truncation are allowed. */
bool check_value_fits(double value, wk_dtype dtype);

/* The same where `x` is a number that would wrap around in an integer dtype. All else passes. */
bool check_number_fits(const wk_tensor *x, wk_dtype dtype);

/* The infer step of an elementwise op. The output has the dtype of the first input, or is bool,
 * and follows the memory order of the first input that is not broadcast. */
bool infer_elementwise(op_call *call);
void elementwise_sizes(const op_call *call, extents *outputs);

/* In an op_def: those two. */
#define ELEMENTWISE .infer = infer_elementwise, .size_rule = elementwise_sizes

/* Checks the operands, converts them to their common dtype, and applies the op. If all are
 * numbers, the result is a number. */
wk_tensor *elementwise(const op_def *op, wk_tensor *const *operands, int count, const void *attrs);

/* The same, with the result written into the first operand. */
wk_tensor *elementwise_in_place(const op_def *op, wk_tensor *const *operands, int count,
                                const void *attrs);

/* Either of the two. */
typedef wk_tensor *elementwise_form(const op_def *op, wk_tensor *const *operands, int count,
                                    const void *attrs);

/* These define an op's public function and its form in place, for an op with no attributes. */
#define UNARY_FUNCTIONS(function, in_place, op)                      \
    ELEMENTWISE_FUNCTION(function(wk_tensor *x), elementwise, op, x) \
    ELEMENTWISE_FUNCTION(in_place(wk_tensor *x), elementwise_in_place, op, x)

#define BINARY_FUNCTIONS(function, in_place, op)                                      \
    ELEMENTWISE_FUNCTION(function(wk_tensor *a, wk_tensor *b), elementwise, op, a, b) \
    ELEMENTWISE_FUNCTION(in_place(wk_tensor *a, wk_tensor *b), elementwise_in_place, op, a, b)

#define ELEMENTWISE_FUNCTION(declarator, form, op, ...) \
    wk_tensor *declarator                               \
    {                                                   \
        API_CALL;                                       \
        return form(&(op), INPUTS(__VA_ARGS__), NULL);  \
    }

#endif
