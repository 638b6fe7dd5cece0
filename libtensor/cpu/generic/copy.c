#include "libtensor/ops/copy.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"

static void copy_last_input(const op_call *call)
{
    copy_elements(call->outputs[0], call->inputs[call->input_count - 1]);
}

const kernel copy_kernels[] = {
    {&convert_op, .run = copy_last_input},
    {&contiguous_op, .run = copy_last_input},
    {&copy_op, .run = copy_last_input},
    {0},
};
