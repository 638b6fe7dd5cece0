#include "libtensor/cpu/dispatch.h"
#include "libtensor/cpu/simd/vec.h"
#include "libtensor/dispatch/kernel.h"

#define TABLE(name) extern const kernel PER_VARIANT(name)[];
#include "libtensor/cpu/integer/tables.def"
#undef TABLE

void PER_VARIANT(add_integer_kernels)(op_table *table)
{
#define TABLE(name) op_table_add(table, PER_VARIANT(name), sizeof(kernel));
#include "libtensor/cpu/integer/tables.def"
#undef TABLE
}
