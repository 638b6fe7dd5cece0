#include "libtensor/cpu/dispatch.h"
#include "libtensor/cpu/simd/vec.h"
#include "libtensor/dispatch/kernel.h"

#if defined(REAL_IS_DOUBLE) && VEC_BYTES > 16
#define TABLES "libtensor/cpu/vector/wide_float64.def"
#else
#define TABLES "libtensor/cpu/vector/tables.def"

#define TABLE(name) extern const kernel PER_VARIANT(name)[];
#define FAMILY(name, tables) tables
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY
#undef TABLE

#define TABLE(name) PER_VARIANT(name),
#define FAMILY(name, tables) const kernel *const PER_VARIANT(name##_tables)[] = {tables NULL};
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY
#undef TABLE
#endif

#define TABLE(name) extern const kernel PER_VARIANT(name)[];
#include TABLES
#undef TABLE

void PER_VARIANT(add_vector_kernels)(op_table *table)
{
#define TABLE(name) op_table_add(table, PER_VARIANT(name), sizeof(kernel));
#include TABLES
#undef TABLE
#ifdef VARIANT_FLOAT64_AVX512
    add_vector_kernels_float64_avx2(table);
#endif
}
