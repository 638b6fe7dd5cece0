/* Chooses how to multiply by weights in blocks. */
#include "libtensor/cpu/integer/block_product.h"

#include <math.h>

#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

/* `count` is a multiple of 8, at which length the compiler makes a few shuffles of it. */
static void split_pairs(const float *restrict from, float *restrict to, int64_t count)
{
    for (int64_t first = 0; first < count; first += 8) {
        EACH (i, 8) {
            to[first + i] = from[2 * (first + i)];
            to[count + first + i] = from[2 * (first + i) + 1];
        }
    }
}

void stage_row(const block_product *p, int64_t row, float *to, int64_t stride)
{
    const float *from = p->x + row * p->depth;
    int64_t step = 8 / p->bits;
    for (int64_t first = 0; first < p->padded_depth; first += p->block_size) {
        if (step == 2 && stride == 1 && first + p->block_size <= p->depth) {
            split_pairs(from + first, to, p->block_bytes);
            to += p->block_size;
            continue;
        }
        for (int64_t field = first; field < first + step; field++) {
            for (int64_t term = field; term < first + p->block_size; term += step, to += stride)
                *to = term < p->depth ? from[term] : 0;
        }
    }
}

float round_block(const float *x, int64_t size, int8_t *levels, float *sum)
{
    vec largest = {0}, poison = {0}, sums = {0};
    for (int64_t i = 0; i < size; i += VEC_WIDTH) {
        largest = vec_max(vec_abs(vec_load(x + i)), largest);
        poison += vec_load(x + i) * 0;
    }
    float scale = vec_largest(largest) / INT8_MAX + vec_sum(poison);
    for (int64_t i = 0; i < size; i += VEC_WIDTH) {
        ivec rounded = isnormal(scale) ? ivec_round(vec_load(x + i) / scale) : (ivec){0};
        ivec_store_bytes(levels + i, rounded, VEC_WIDTH);
        sums += ivec_to_real(rounded);
    }
    *sum = vec_sum(sums);
    return scale;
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
    bool rounds = attrs->rounds_input && (!zeros || zeros->dtype == WK_UINT8);
    if (p->rows >= MANY_ROWS)
        return rounds ? &many_rounded_rows_method : &many_rows_method;
    return rounds && p->bits == 4 && p->block_bytes >= 16 ? &few_rounded_rows_method
                                                          : &few_rows_method;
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
