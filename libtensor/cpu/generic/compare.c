#include "libtensor/ops/compare.h"
#include "libtensor/cpu/elementwise_loop.h"

DENSE_ROW(eq_row, uint8_t, int64_t, 2, a == b)
DENSE_ROW(ne_row, uint8_t, int64_t, 2, a != b)
SIGNED_AND_UNSIGNED_ROWS(lt_row, unsigned_lt_row, uint8_t, 2, a < b)
SIGNED_AND_UNSIGNED_ROWS(le_row, unsigned_le_row, uint8_t, 2, a <= b)
SIGNED_AND_UNSIGNED_ROWS(gt_row, unsigned_gt_row, uint8_t, 2, a > b)
SIGNED_AND_UNSIGNED_ROWS(ge_row, unsigned_ge_row, uint8_t, 2, a >= b)
DENSE_ROW(false_row, uint8_t, int64_t, 1, false)
DENSE_ROW(true_row, uint8_t, int64_t, 1, true)
INTEGER_ROW(where_row, int64_t, 3, c ? a : b)
INTEGER_ROW(left_shift_row, uint64_t, 2, b < 64 ? a << b : 0)
INTEGER_ROW(right_shift_row, int64_t, 2, a >> ((uint64_t)b < 64 ? b : 63))
INTEGER_ROW(unsigned_right_shift_row, uint64_t, 2, b < 64 ? a >> b : 0)

/* Defines a `run` that keeps bools as bytes, since masks are often large. */
#define BITWISE_KERNEL(run, arity, bool_row, of_bools, integer_row, of_integers)        \
    INTEGER_ROW(bool_row, uint8_t, arity, of_bools)                                     \
    INTEGER_ROW(integer_row, uint64_t, arity, of_integers)                              \
    static void run(const op_call *call)                                                \
    {                                                                                   \
        bool bools = kernel_dtype(call) == WK_BOOL;                                     \
        run_rows(call, bools ? (bool_row) : (integer_row), bools ? WK_BOOL : WK_INT64); \
    }

BITWISE_KERNEL(run_and, 2, bool_and_row, (a != 0) & (b != 0), and_row, (a & b))
BITWISE_KERNEL(run_or, 2, bool_or_row, (a | b) != 0, or_row, a | b)
BITWISE_KERNEL(run_xor, 2, bool_xor_row, !a != !b, xor_row, a ^ b)
BITWISE_KERNEL(run_not, 1, bool_not_row, !a, not_row, ~a)

const kernel compare_kernels[] = {
    {&eq_op, run_elementwise, .row = eq_row},
    {&ne_op, run_elementwise, .row = ne_row},
    {&lt_op, run_elementwise, .row = lt_row, unsigned_lt_row},
    {&le_op, run_elementwise, .row = le_row, unsigned_le_row},
    {&gt_op, run_elementwise, .row = gt_row, unsigned_gt_row},
    {&ge_op, run_elementwise, .row = ge_row, unsigned_ge_row},
    {&isnan_op, run_elementwise, .row = false_row},
    {&isinf_op, run_elementwise, .row = false_row},
    {&isfinite_op, run_elementwise, .row = true_row},
    {&and_op, .run = run_and},
    {&or_op, .run = run_or},
    {&xor_op, .run = run_xor},
    {&not_op, .run = run_not},
    {&left_shift_op, run_elementwise, .row = left_shift_row},
    {&right_shift_op, run_elementwise, .row = right_shift_row, unsigned_right_shift_row},
    {&where_op, run_elementwise, .row = where_row},
    {0},
};
