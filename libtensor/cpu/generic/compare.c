#include "libtensor/ops/compare.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"

/* Every integer is finite. */
static void run_classify(const op_call *call)
{
    fill_elements(call->outputs[0], call->op == &isfinite_op);
}

const kernel compare_kernels[] = {
    {&isnan_op, .run = run_classify},
    {&isinf_op, .run = run_classify},
    {&isfinite_op, .run = run_classify},
    {0},
};
