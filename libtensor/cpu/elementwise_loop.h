/* The loop around every elementwise kernel. The kernel itself is a function of dense rows; operands
 * that are strided, broadcast or of another dtype reach it through small buffers. */
#ifndef LIBTENSOR_CPU_ELEMENTWISE_LOOP_H
#define LIBTENSOR_CPU_ELEMENTWISE_LOOP_H

#include "libtensor/dispatch/kernel.h"

/* Runs a row function whose rows hold `row_dtype`. The result of an OP_GIVES_BOOL op is in bytes,
 * and so are bools beside floating rows, or beside a first input of another dtype. */
void run_rows(const op_call *call, elementwise_row *row, wk_dtype row_dtype);

/* Runs call->kernel->row. Its rows hold float64 if the first input does, float32 for the other
 * floating dtypes, and int64_t for the rest. */
void run_elementwise(const op_call *call);

/* A row of a binary op, one of whose inputs is a single value. */
typedef void value_row(void *output, const void *row, const void *value, int64_t count);

/* run_elementwise for two floating inputs. Where input i is broadcast along the other's dense rows,
 * it runs with_value[i], which needs no buffer. */
void run_binary(const op_call *call, value_row *const with_value[2]);

/* Defines a row from an expression in a, b and c, the operands, and `attrs`. */
#define DENSE_ROW(name, result_type, type, arity, expression)                                     \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs)   \
    {                                                                                             \
        (void)attrs;                                                                              \
        const type *first = inputs[0], *second = inputs[(arity) > 1], *third = inputs[(arity)-1]; \
        for (int64_t i = 0; i < count; i++) {                                                     \
            __attribute__((unused)) type a = first[i], b = second[i], c = third[i];               \
            ((result_type *)output)[i] = (result_type)(expression);                               \
        }                                                                                         \
    }

/* For integers and bools. `type` is int64_t, or uint64_t for arithmetic that wraps around. */
#define INTEGER_ROW(name, type, arity, expression) DENSE_ROW(name, type, type, arity, expression)

#endif
