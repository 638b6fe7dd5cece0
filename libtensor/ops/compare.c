#include "libtensor/ops/compare.h"

#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/ops/elementwise.h"

const op_def eq_op = {"eq", OP_GIVES_BOOL, ELEMENTWISE};
const op_def ne_op = {"ne", OP_GIVES_BOOL, ELEMENTWISE};
const op_def lt_op = {"lt", OP_GIVES_BOOL, ELEMENTWISE};
const op_def le_op = {"le", OP_GIVES_BOOL, ELEMENTWISE};
const op_def gt_op = {"gt", OP_GIVES_BOOL, ELEMENTWISE};
const op_def ge_op = {"ge", OP_GIVES_BOOL, ELEMENTWISE};
const op_def isnan_op = {"isnan", OP_GIVES_BOOL, ELEMENTWISE};
const op_def isinf_op = {"isinf", OP_GIVES_BOOL, ELEMENTWISE};
const op_def isfinite_op = {"isfinite", OP_GIVES_BOOL, ELEMENTWISE};
const op_def and_op = {"and", .dtypes = DTYPES_BOOL | DTYPES_INTEGER, ELEMENTWISE};
const op_def or_op = {"or", .dtypes = DTYPES_BOOL | DTYPES_INTEGER, ELEMENTWISE};
const op_def xor_op = {"xor", .dtypes = DTYPES_BOOL | DTYPES_INTEGER, ELEMENTWISE};
const op_def not_op = {"not", .dtypes = DTYPES_BOOL | DTYPES_INTEGER, ELEMENTWISE};
const op_def left_shift_op = {"left_shift", .dtypes = DTYPES_INTEGER, ELEMENTWISE};
const op_def right_shift_op = {"right_shift", .dtypes = DTYPES_INTEGER, ELEMENTWISE};
const op_def where_op = {"where", ELEMENTWISE};

BINARY_FUNCTIONS(wk_eq, wk_eq_, eq_op)
BINARY_FUNCTIONS(wk_ne, wk_ne_, ne_op)
BINARY_FUNCTIONS(wk_lt, wk_lt_, lt_op)
BINARY_FUNCTIONS(wk_le, wk_le_, le_op)
BINARY_FUNCTIONS(wk_gt, wk_gt_, gt_op)
BINARY_FUNCTIONS(wk_ge, wk_ge_, ge_op)
BINARY_FUNCTIONS(wk_bitwise_and, wk_bitwise_and_, and_op)
BINARY_FUNCTIONS(wk_bitwise_or, wk_bitwise_or_, or_op)
BINARY_FUNCTIONS(wk_bitwise_xor, wk_bitwise_xor_, xor_op)
BINARY_FUNCTIONS(wk_bitwise_left_shift, wk_bitwise_left_shift_, left_shift_op)
BINARY_FUNCTIONS(wk_bitwise_right_shift, wk_bitwise_right_shift_, right_shift_op)
UNARY_FUNCTIONS(wk_bitwise_not, wk_bitwise_not_, not_op)
ELEMENTWISE_FUNCTION(wk_isnan(wk_tensor *x), elementwise, isnan_op, x)
ELEMENTWISE_FUNCTION(wk_isinf(wk_tensor *x), elementwise, isinf_op, x)
ELEMENTWISE_FUNCTION(wk_isfinite(wk_tensor *x), elementwise, isfinite_op, x)

static wk_tensor *truth_of(wk_tensor *x)
{
    return PRESENT(x) && x->dtype == WK_BOOL ? x : wk_ne(x, wk_scalar_int(0));
}

/* The result is written into `target`, unless that is NULL. */
static wk_tensor *on_truths(wk_tensor *target, const op_def *op, wk_tensor *const *operands,
                            int count)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *truths[MAX_ELEMENTWISE_INPUTS];
    for (int i = 0; i < count; i++)
        truths[i] = truth_of(operands[i]);
    return wk_scope_return(scope, target ? apply_in_place(target, op, truths, count, NULL)
                                         : apply(op, truths, count, NULL));
}

static wk_tensor *logical(const op_def *op, wk_tensor *const *operands, int count,
                          const void *attrs)
{
    (void)attrs;
    return on_truths(NULL, op, operands, count);
}

static wk_tensor *logical_in_place(const op_def *op, wk_tensor *const *operands, int count,
                                   const void *attrs)
{
    (void)attrs;
    return on_truths(operands[0], op, operands, count);
}

ELEMENTWISE_FUNCTION(wk_logical_and(wk_tensor *a, wk_tensor *b), logical, and_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_and_(wk_tensor *a, wk_tensor *b), logical_in_place, and_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_or(wk_tensor *a, wk_tensor *b), logical, or_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_or_(wk_tensor *a, wk_tensor *b), logical_in_place, or_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_xor(wk_tensor *a, wk_tensor *b), logical, xor_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_xor_(wk_tensor *a, wk_tensor *b), logical_in_place, xor_op, a, b)
ELEMENTWISE_FUNCTION(wk_logical_not(wk_tensor *x), logical, not_op, x)
ELEMENTWISE_FUNCTION(wk_logical_not_(wk_tensor *x), logical_in_place, not_op, x)

wk_tensor *wk_where(wk_tensor *condition, wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    if (!READY(condition, a, b) || !check_dtype_in(condition, DTYPES_BOOL, "the condition"))
        return NULL;
    wk_dtype dtype = result_dtype(INPUTS(a, b));
    if (a->is_number && b->is_number && is_floating(dtype))
        dtype = WK_FLOAT32;
    if (!check_number_fits(a, dtype) || !check_number_fits(b, dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, apply(&where_op, INPUTS(wk_to(a, dtype), wk_to(b, dtype), condition), NULL));
}

static wk_tensor *fill_masked(wk_tensor *x, wk_tensor *mask, double value, bool in_place)
{
    if (!READY(x, mask) || !check_dtype_in(mask, DTYPES_BOOL, "the mask") ||
        !check_value_fits(value, x->dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *filler = wk_to(wk_scalar(value), x->dtype);
    return wk_scope_return(scope, in_place
                                      ? apply_in_place(x, &where_op, INPUTS(filler, x, mask), NULL)
                                      : apply(&where_op, INPUTS(filler, x, mask), NULL));
}

wk_tensor *wk_masked_fill(wk_tensor *x, wk_tensor *mask, double value)
{
    API_CALL;
    return fill_masked(x, mask, value, false);
}

wk_tensor *wk_masked_fill_(wk_tensor *x, wk_tensor *mask, double value)
{
    API_CALL;
    return fill_masked(x, mask, value, true);
}
