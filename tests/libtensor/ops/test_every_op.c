/* Walks all ops, and fails where one lacks a derivative, a symbolic or a sample. */
#include "autograd/rule.h"
#include "libtensor/base/text.h"
#include "libtensor/ops/integer.h"
#include "onnx_export/lowering.h"
#include "samples/samples.h"
#include "tests/support/every_op.h"
#include "tests/support/test.h"

#define TABLE(name) extern const rule name[];
#include "autograd/rules/tables.def"
#undef TABLE

static op_table all_ops, sampled_ops;

/* Every op has a kernel or, if it only makes views, a rule. */
static void list_all_ops(void)
{
    add_ops_with_kernels(&all_ops);
#define TABLE(name) op_table_add(&all_ops, name, sizeof *(name));
#include "autograd/rules/tables.def"
#undef TABLE
}

/* With its gradient, since some ops appear only there. */
static wk_tensors run_sample(wk_tensors inputs, void *row)
{
    for (int64_t i = 0; i < inputs.count; i++)
        wk_requires_grad_(inputs.items[i], wk_dtype_of(inputs.items[i]) == WK_FLOAT32);
    wk_tensor *result = ((const sample *)row)->call(inputs.items);
    if (wk_requires_grad(result))
        wk_backward(wk_sum(result, WK_NO_DIMS, false));
    return WK_TENSORS(result);
}

static void note_ops_of(const sample *row)
{
    wk_scope *scope = wk_scope_open();
    const wk_trace *trace = wk_trace_function(
        run_sample, (void *)row, sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M), NULL);
    ck_assert_msg(trace, "%s: %s", row->name, wk_error_message());
    for (size_t i = 0; i < trace->log.count; i++) {
        const op_def *op = trace->log.items[i]->op;
        *op_table_entry(&sampled_ops, op) = (map_entry){(uintptr_t)op, (void *)op};
    }
    wk_scope_close(scope);
}

/* Neither a gradient nor an export ever meets these. */
static bool is_for_running_alone(const op_def *op)
{
    return op->flags & OP_UNOBSERVED || op == &integer_conv_op || op == &integer_linear_op ||
           op == &add_levels_op || op == &look_up_levels_op || op == &pool_levels_op;
}

static void append_what_is_missing(text_builder *missing, const op_def *op)
{
    const rule *derivative = find_rule(op);
    if (!derivative || !derivative->backward == !derivative->no_derivative)
        text_append(missing, "%s needs a derivative or a reason for none. ", op->name);
    if (!find_symbolic(op, WK_HIGHEST_OPSET))
        text_append(missing, "%s needs a symbolic. ", op->name);
    if (!op_table_find(&sampled_ops, op))
        text_append(missing, "%s needs a sample. ", op->name);
}

TEST(every_op_has_a_derivative_a_symbolic_and_a_sample)
{
    for (int i = 0; sample_at(i); i++)
        note_ops_of(sample_at(i));
    ASSERT_OK();

    list_all_ops();
    text_builder missing = {0};
    int count = 0;
    for (int i = 0; i < OP_TABLE_CAPACITY; i++) {
        const op_def *const *row = all_ops.entries[i].value;
        count += row != NULL;
        if (row && !is_for_running_alone(*row))
            append_what_is_missing(&missing, *row);
    }
    const char *report = text_finish(&missing);
    ck_assert_msg(!*report, "%.3000s", report);
    ck_assert_int_lt(count, OP_TABLE_CAPACITY / 2);
}
