/* The CPU's kernel tables.
 *
 * Files in vector/ are written once against simd/vec.h, and compiled once for each variant: float32
 * for each instruction set, and float64 in plain C. On x86 the files in wide_float64.def have
 * float64 variants for each instruction set too. The half types use the float32 kernels. Files
 * in integer/ work on quantized values, against simd/dot.h, and have a variant for each way to
 * multiply bytes. Files in generic/ are compiled once, and serve every dtype for which an op has no
 * vector kernel. */
#ifndef LIBTENSOR_CPU_DISPATCH_H
#define LIBTENSOR_CPU_DISPATCH_H

#include "libtensor/dispatch/op_table.h"

/* Each adds the rows of one variant that are always linked; vector/variant.c defines them. */
void add_vector_kernels_avx512(op_table *table);
void add_vector_kernels_avx2(op_table *table);
void add_vector_kernels_neon(op_table *table);
void add_vector_kernels_scalar(op_table *table);
void add_vector_kernels_float64(op_table *table);
void add_vector_kernels_float64_avx512(op_table *table);
void add_vector_kernels_float64_avx2(op_table *table);

/* The tables of one variant of a family that is linked on demand. NULL ends the list. */
typedef const struct kernel *const *family_tables;

#define FAMILY(name, tables)                                            \
    extern const struct kernel *const name##_tables_avx512[],           \
        *const name##_tables_avx2[], *const name##_tables_neon[],       \
                                         *const name##_tables_scalar[], \
                                             *const name##_tables_float64[];
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY

extern const struct kernel *const integer_tables_avx512[],
    *const integer_tables_avx2[], *const integer_tables_neon_dot[],
                                      *const integer_tables_neon[], *const integer_tables_scalar[];

#endif
