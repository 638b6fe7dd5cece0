#include "autograd/rule.h"

#include <pthread.h>

#include "libtensor/dispatch/op_table.h"

#define TABLE(name) extern const rule name[];
#include "autograd/rules/tables.def"
#undef TABLE

static op_table rules;

static void fill_table(void)
{
#define TABLE(name) op_table_add(&rules, name, sizeof(rule));
#include "autograd/rules/tables.def"
#undef TABLE
}

const rule *find_rule(const op_def *op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return op_table_find(&rules, op);
}
