/* Finds an op's row in a layer's tables. Each row starts with its `const op_def *`, and each table
 * ends with a row whose op is NULL. */
#ifndef LIBTENSOR_DISPATCH_OP_TABLE_H
#define LIBTENSOR_DISPATCH_OP_TABLE_H

#include "libtensor/base/map.h"
#include "libtensor/dispatch/op.h"

enum {
    OP_TABLE_CAPACITY = 1024
};

/* Its memory is static, so that filling it cannot fail. Start it zeroed. */
typedef struct op_table {
    map_entry entries[OP_TABLE_CAPACITY];
} op_table;

/* Of several rows for one op, the first is the one that is found. */
void op_table_add(op_table *table, const void *rows, size_t row_size);

static inline map_entry *op_table_entry(op_table *table, const op_def *op)
{
    return map_find(&(map){.entries = table->entries, .capacity = OP_TABLE_CAPACITY},
                    (uintptr_t)op);
}

static inline const void *op_table_find(op_table *table, const op_def *op)
{
    return op_table_entry(table, op)->value;
}

#endif
