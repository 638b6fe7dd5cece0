#include <pthread.h>

#include "libtensor/dispatch/op_table.h"
#include "onnx_export/lowering.h"

#define TABLE(name) extern const symbolic name[];
#include "onnx_export/symbolics/tables.def"
#undef TABLE

static op_table symbolics;

static void fill_table(void)
{
#define TABLE(name) op_table_add(&symbolics, name, sizeof(symbolic));
#include "onnx_export/symbolics/tables.def"
#undef TABLE
}

const symbolic *find_symbolic(const op_def *op, int opset)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    const symbolic *newest = NULL;
    const symbolic *first = op->symbolics ? op->symbolics : op_table_find(&symbolics, op);
    for (const symbolic *row = first; row && row->op == op && row->since_opset <= opset; row++)
        newest = row;
    return newest;
}

void write_same_operator(export_call *call)
{
    emit_multi(call, call->row->onnx_type, call->inputs, call->input_count, NULL, call->outputs,
               call->output_count);
}
