#ifndef LIBTENSOR_CPU_VECTOR_ROW_H
#define LIBTENSOR_CPU_VECTOR_ROW_H

#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/cpu/simd/vec_math.h"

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

/* A row of halves of one type, which it converts in registers. */
#define HALF_ROW(name, dtype, arity, expression)                                                \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs) \
    {                                                                                           \
        (void)attrs;                                                                            \
        const void *first = inputs[0], *second = inputs[(arity) > 1];                           \
        for (int64_t i = 0; i < count; i += VEC_WIDTH) {                                        \
            __attribute__((unused)) vec a = vec_load_as(dtype, first, i, count - i),            \
                                        b = vec_load_as(dtype, second, i, count - i);           \
            vec_store_as(dtype, output, i, expression, count - i);                              \
        }                                                                                       \
    }

/* VECTOR_ROW with a `run` of its own, for the commonest ops that do so little that widening halves
 * through buffers would be most of their work. */
#define LIGHT_ROW(name, run, arity, expression) \
    LIGHT_ROW_OR(name, run, arity, expression, run_elementwise(call))

/* The same, with the statement that runs any other operands than halves. */
#define LIGHT_ROW_OR(name, run, arity, expression, otherwise)                                    \
    VECTOR_ROW(name, arity, expression)                                                          \
    HALF_ROW(name##_of_float16, WK_FLOAT16, arity, expression)                                   \
    HALF_ROW(name##_of_bfloat16, WK_BFLOAT16, arity, expression)                                 \
    static void run(const op_call *call)                                                         \
    {                                                                                            \
        wk_dtype dtype = call->inputs[0]->dtype;                                                 \
        if (holds_halves(dtype) && call->inputs[(arity)-1]->dtype == dtype)                      \
            run_rows(call, dtype == WK_FLOAT16 ? name##_of_float16 : name##_of_bfloat16, dtype); \
        else                                                                                     \
            (otherwise);                                                                         \
    }

/* A row from an expression in single reals, whose results are of `type`: real or uint8_t. */
#define SCALAR_ROW(name, type, arity, expression) DENSE_ROW(name, type, real, arity, expression)

/* A row whose vector form is in vec_special.h, or that calls libm where that has none. */
#ifdef MATH_IS_LIBM
#define SPECIAL_ROW(name, arity, of_vectors, of_doubles) SCALAR_ROW(name, real, arity, of_doubles)
#else
#define SPECIAL_ROW(name, arity, of_vectors, of_doubles) VECTOR_ROW(name, arity, of_vectors)
#endif

#endif
