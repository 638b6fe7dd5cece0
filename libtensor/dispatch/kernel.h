/* Kernels compute an op's outputs. They never allocate: `prepare` says what memory they need, and
 * whoever runs them supplies it. So apply and an inference plan share them. */
#ifndef LIBTENSOR_DISPATCH_KERNEL_H
#define LIBTENSOR_DISPATCH_KERNEL_H

#include "libtensor/base/memory.h"
#include "libtensor/dispatch/op.h"

/* Computes `count` elements of an elementwise op from dense rows: see cpu/elementwise_loop.h. */
typedef void elementwise_row(void *output, const void *const *inputs, int64_t count,
                             const void *attrs);

/* A set of a call's operands. */
typedef uint64_t operand_set;
#define INPUT_BIT(index) ((operand_set)1 << (index))
#define OUTPUT_BIT(index) INPUT_BIT(32 + (index))

typedef struct kernel {
    const op_def *op;

    /* Inputs have any strides, and may be empty. Outputs have the layout that infer gave them. On
     * bad values, such as an index out of range, it records an error on the calling thread. */
    void (*run)(const op_call *call);

    /* Optional. Sets call->scratch_size and call->packed_size from the layouts alone. */
    void (*prepare)(op_call *call);

    /* Optional. Fills call->packed from the inputs in the bit set `packed_inputs`, before `run`,
     * which only reads it. While those inputs are constant it need not be called again. */
    void (*pack)(const op_call *call);
    unsigned packed_inputs;
    unsigned replaced_inputs; /* those of them whose elements `run` then never reads */

    /* For run_elementwise. The second is for uint64, if the sign makes a difference. */
    elementwise_row *row, *unsigned_row;

    /* Optional, for a float32 kernel: the operands that it takes in a half type as they are. With a
     * `row`, it takes all. Others are widened for it in scratch memory: see dispatch/widening.h. */
    operand_set (*takes_halves)(const op_call *call);
} kernel;

/* Two common cases of `takes_halves`. The second is the first input and the first output. */
operand_set all_operands(const op_call *call);
operand_set first_operands(const op_call *call);

/* The dtype that selects the kernel: that of the first input, or with none, the first output's. */
static inline wk_dtype kernel_dtype(const op_call *call)
{
    return call->input_count > 0 ? call->inputs[0]->dtype : call->outputs[0]->dtype;
}

/* The CPU's kernel for an op and dtype, or NULL with an error. `through_float32` is set if the
 * dtype is a half type and the kernel is that of float32. */
const kernel *find_kernel(const op_def *op, wk_dtype dtype, bool *through_float32);

/* Sets call->kernel and call->widened, or is false with an error. */
bool choose_kernel(op_call *call);

/* The kernel's `prepare`, if it has one, and for a plan, its `pack`. */
void prepare_kernel(op_call *call);
void pack_kernel(const op_call *call);

/* Finds and runs the kernel of a call whose outputs have their storage. */
bool run_kernel(op_call *call);

/* Runs a call that has its kernel and its memory. It packs first, unless packs_once is set. */
void run_prepared(const op_call *call);

/* Divides scratch or packed memory into aligned parts. One function can lay it out for both steps
 * of a kernel: with no memory yet, the parts are NULL and `size` is what is needed. */
typedef struct workspace {
    char *memory;
    size_t size;
} workspace;

void *workspace_take(workspace *space, int64_t count, size_t item_size);

#endif
