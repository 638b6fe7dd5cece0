#ifndef TESTS_SUPPORT_EVERY_OP_H
#define TESTS_SUPPORT_EVERY_OP_H

#include "libtensor/dispatch/op_table.h"

/* Adds a row for each op that the CPU has a kernel for. Only those that make views have none. */
void add_ops_with_kernels(op_table *table);

#endif
