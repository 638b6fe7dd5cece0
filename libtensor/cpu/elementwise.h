/* The loop around every elementwise kernel. The kernel itself is a function of dense rows; operands
 * that are strided, broadcast or of another dtype reach it through small buffers. */
#ifndef LIBTENSOR_CPU_ELEMENTWISE_H
#define LIBTENSOR_CPU_ELEMENTWISE_H

#include "libtensor/kernel.h"

/* Runs call->kernel->row. Its rows hold the first input's dtype if that is float32 or float64, and
 * int64_t for any other. */
void run_elementwise(const op_call *call);

/* Defines a row for integers and bools from an expression in a, b and c, the operands, and `attrs`.
 * `type` is int64_t, or uint64_t for arithmetic that wraps around. */
#define INTEGER_ROW(name, type, arity, expression)                                              \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs) \
    {                                                                                           \
        (void)attrs;                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                   \
            __attribute__((unused)) type a = ((const type *)inputs[0])[i],                      \
                                         b = ((const type *)inputs[(arity) > 1])[i],            \
                                         c = ((const type *)inputs[(arity)-1])[i];              \
            ((type *)output)[i] = (type)(expression);                                           \
        }                                                                                       \
    }

#endif
