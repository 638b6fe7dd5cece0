#include "tests/support/every_op.h"

#include "libtensor/cpu/dispatch.h"
#include "libtensor/dispatch/kernel.h"

#define TABLE(name) extern const kernel name[];
#include "libtensor/cpu/generic/tables.def"
#undef TABLE

void add_ops_with_kernels(op_table *table)
{
    add_vector_kernels_scalar(table);
#define FAMILY(name, tables)                                       \
    for (family_tables each = name##_tables_scalar; *each; each++) \
        op_table_add(table, *each, sizeof(kernel));
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY
    for (family_tables each = integer_tables_scalar; *each; each++)
        op_table_add(table, *each, sizeof(kernel));
#define TABLE(name) op_table_add(table, name, sizeof *(name));
#include "libtensor/cpu/generic/tables.def"
#undef TABLE
}
