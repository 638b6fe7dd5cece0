/* Kernels compute an op's outputs. They never allocate: `prepare` says what memory they need, and
 * whoever runs them supplies it. So apply and an inference plan share them. */
#ifndef LIBTENSOR_DISPATCH_KERNEL_H
#define LIBTENSOR_DISPATCH_KERNEL_H

#include "libtensor/base/memory.h"
#include "libtensor/dispatch/op.h"

/* Computes `count` elements of an elementwise op from dense rows: see cpu/elementwise_loop.h. */
typedef void elementwise_row(void *output, const void *const *inputs, int64_t count,
                             const void *attrs);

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

    /* For run_elementwise. The second is for uint64, if the sign makes a difference. */
    elementwise_row *row, *unsigned_row;

    unsigned replaced_inputs; /* the packed inputs whose elements `run` then never reads */
} kernel;

/* The dtype that selects the kernel: that of the first input, or with none, the first output's. */
static inline wk_dtype kernel_dtype(const op_call *call)
{
    return call->input_count > 0 ? call->inputs[0]->dtype : call->outputs[0]->dtype;
}

/* The device's kernel for an op and dtype, or NULL with an error. `through_float32` is set if the
 * dtype is a half type and the kernel needs its operands converted. */
const kernel *find_kernel(const op_def *op, wk_dtype dtype, bool *through_float32);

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

static inline void *workspace_take(workspace *space, int64_t count, size_t item_size)
{
    char *part = space->memory ? space->memory + space->size : NULL;
    size_t bytes;
    bool fits = !__builtin_mul_overflow(count, item_size, &bytes) && bytes < SIZE_MAX / 4;
    space->size =
        fits && space->size < SIZE_MAX / 4 ? space->size + align_size(bytes) : SIZE_MAX / 4;
    return part;
}

#endif
