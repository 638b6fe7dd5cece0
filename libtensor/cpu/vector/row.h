#ifndef LIBTENSOR_CPU_VECTOR_ROW_H
#define LIBTENSOR_CPU_VECTOR_ROW_H

#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/simd/vec.h"

/* Defines a row for run_elementwise from an expression in the vectors a, b and c, the operands, and
 * `attrs`. The last, partial vector takes the same path, so position never changes a result. */
#define VECTOR_ROW(name, arity, expression)                                                       \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs)   \
    {                                                                                             \
        (void)attrs;                                                                              \
        const real *first = inputs[0], *second = inputs[(arity) > 1], *third = inputs[(arity)-1]; \
        for (int64_t i = 0; i < count; i += VEC_WIDTH) {                                          \
            __attribute__((unused)) vec a = vec_load_up_to(first + i, count - i),                 \
                                        b = vec_load_up_to(second + i, count - i),                \
                                        c = vec_load_up_to(third + i, count - i);                 \
            vec_store_up_to((real *)output + i, expression, count - i);                           \
        }                                                                                         \
    }

/* The same from an expression in single reals, whose results are of `type`: real or uint8_t. */
#define SCALAR_ROW(name, type, arity, expression) DENSE_ROW(name, type, real, arity, expression)

/* A row that has a vector form for float32 alone, and calls libm for float64. */
#ifdef REAL_IS_DOUBLE
#define SPECIAL_ROW(name, arity, of_vectors, of_doubles) SCALAR_ROW(name, real, arity, of_doubles)
#else
#define SPECIAL_ROW(name, arity, of_vectors, of_doubles) VECTOR_ROW(name, arity, of_vectors)
#endif

#endif
