#include "libtensor/dispatch/op_table.h"

void op_table_add(op_table *table, const void *rows, size_t row_size)
{
    for (const char *row = rows;; row += row_size) {
        const op_def *op = *(const op_def *const *)row;
        if (!op)
            return;
        map_entry *entry = op_table_entry(table, op);
        if (!entry->key)
            *entry = (map_entry){(uintptr_t)op, (void *)row};
    }
}
