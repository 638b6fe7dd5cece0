/* Walks all ops, and fails where a device has neither a kernel for one nor a reason for none. */
#include "libtensor/base/text.h"
#include "libtensor/vulkan/launch.h"
#include "tests/support/every_op.h"
#include "tests/support/test.h"

TEST(every_op_that_computes_has_a_kernel_or_a_reason)
{
    static op_table computed;
    add_ops_with_kernels(&computed);
    text_builder missing = {0};
    int count = 0;
    for (int i = 0; i < OP_TABLE_CAPACITY; i++) {
        const op_def *const *op = computed.entries[i].value;
        const gpu_kernel *row = op ? find_gpu_kernel(*op) : NULL;
        count += op != NULL;
        if (op && (!row || !row->run == !row->no_kernel))
            text_append(&missing, " %s", (*op)->name);
    }
    const char *report = text_finish(&missing);
    ck_assert_msg(!*report, "These need a kernel or a reason for none:%.3000s", report);
    ck_assert_int_gt(count, 100);
}
