/* Chooses how to multiply by weights in blocks. */
#include "libtensor/cpu/integer/block_product.h"

#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

/* From here on, unpacking once pays for the lanes that stay empty. */
enum {
    MANY_ROWS = VEC_WIDTH / 4 + 2
};

void stage_row(const block_product *p, int64_t row, float *to, int64_t stride)
{
    const float *from = p->x + row * p->depth;
    int64_t step = 8 / p->bits;
    for (int64_t first = 0; first < p->padded_depth; first += p->block_size) {
        for (int64_t field = first; field < first + step; field++) {
            for (int64_t term = field; term < first + p->block_size; term += step, to += stride)
                *to = term < p->depth ? from[term] : 0;
        }
    }
}

static block_product measure_product(const op_call *call)
{
    const blocks_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[BLOCKS_INPUT], *levels = call->inputs[BLOCKS_LEVELS];
    int64_t block_size = levels->sizes[2] * 8 / attrs->bits;
    return (block_product){attrs->bits,
                           x->numel / x->sizes[x->rank - 1],
                           levels->sizes[0],
                           attrs->depth,
                           levels->sizes[1],
                           block_size,
                           levels->sizes[2],
                           levels->sizes[1] * block_size,
                           .y = call->outputs[0]->data};
}

static const block_method *method_for(const op_call *call, const block_product *p)
{
    const blocks_attrs *attrs = call->attrs;
    const wk_tensor *zeros = call->inputs[BLOCKS_ZEROS];
    if (attrs->transposed)
        return &transposed_method;
    if (p->rows < MANY_ROWS)
        return &few_rows_method;
    return attrs->rounds_input && (!zeros || zeros->dtype == WK_UINT8) ? &rounded_rows_method
                                                                       : &many_rows_method;
}

/* Lays out the scratch memory, and if there is some, reads the inputs. */
static block_product lay_out(const op_call *call, workspace *space)
{
    block_product p = measure_product(call);
    const void *operands[BLOCKS_ZEROS + 1] = {0};
    for (int i = 0; i < COUNT_OF(operands); i++) {
        void *room = take_contiguous(space, call->inputs[i]);
        operands[i] = space->memory ? read_contiguous(call->inputs[i], room) : NULL;
    }
    p.x = operands[BLOCKS_INPUT];
    p.levels = operands[BLOCKS_LEVELS];
    p.scales = operands[BLOCKS_SCALES];
    if (operands[BLOCKS_ZEROS] && call->inputs[BLOCKS_ZEROS]->dtype == WK_UINT8)
        p.packed_zeros = operands[BLOCKS_ZEROS];
    else
        p.real_zeros = operands[BLOCKS_ZEROS];
    p.staged = workspace_take(space, 1, method_for(call, &p)->measure(&p));
    p.worker_size = align_size(p.worker_size);
    p.worker_memory = workspace_take(space, parallel_workers(), p.worker_size);
    return p;
}

static void prepare_block_linear(op_call *call)
{
    workspace space = {0};
    lay_out(call, &space);
    call->scratch_size = space.size;
}

static void run_block_linear(const op_call *call)
{
    if (call->outputs[0]->numel == 0)
        return;
    block_product p = lay_out(call, &(workspace){.memory = call->scratch});
    method_for(call, &p)->run(&p);
}

const kernel PER_VARIANT(blocks_kernels)[] = {
    {&block_linear_op, run_block_linear, .prepare = prepare_block_linear},
    {0},
};
