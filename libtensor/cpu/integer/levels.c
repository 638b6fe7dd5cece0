/* Elementwise ops on levels. Bytes with one scale go straight between memory and registers, and
 * all else through the rows of elementwise_loop.h. */
#include <math.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/integer/rounding.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/row.h"
#include "libtensor/os/parallel.h"

#define RANGE (((const levels_attrs *)attrs)->range)

VECTOR_ROW(quantize_row, 3,
           vec_min(vec_max(vec_round(a / b) + c, vec_splat((float)RANGE.lowest)),
                   vec_splat((float)RANGE.highest)))
VECTOR_ROW(dequantize_row, 3, (a - c) * b)
DENSE_ROW(quantize_wide_row, double, double, 3,
          fmin(fmax(rint(a / b) + c, RANGE.lowest), RANGE.highest))
DENSE_ROW(dequantize_wide_row, double, double, 3, (a - c) * b)

/* A vector of factors gets the dimensions that make it broadcast along its own. */
static void run_level_rows(const op_call *call, elementwise_row *row, elementwise_row *wide_row)
{
    wk_tensor *x = call->inputs[LEVELS_INPUT];
    wk_tensor factors[] = {*call->inputs[LEVELS_SCALE], *call->inputs[LEVELS_ZERO]};
    int rank = x->rank - ((const levels_attrs *)call->attrs)->dim;
    for (wk_tensor *factor = factors; factor < factors + 2; factor++) {
        for (bool is_vector = factor->rank == 1; is_vector && factor->rank < rank;)
            factor->sizes[factor->rank++] = 1;
    }
    op_call spread = *call;
    spread.inputs = (wk_tensor *[]){x, &factors[0], &factors[1]};
    wk_dtype result = call->outputs[0]->dtype;
    bool is_wide = x->dtype == WK_FLOAT64 || result == WK_FLOAT64 ||
                   (!is_floating(result) && dtypes[result].size == 4);
    run_rows(&spread, is_wide ? wide_row : row, is_wide ? WK_FLOAT64 : WK_FLOAT32);
}

static float number_in(const wk_tensor *x)
{
    return (float)load_real(x->dtype, x->data);
}

static bool converts_bytes(const op_call *call, const wk_tensor *values, const wk_tensor *levels)
{
    return values->dtype == WK_FLOAT32 && holds_bytes(levels->dtype) &&
           same_layout(values, levels) && call->inputs[LEVELS_SCALE]->numel == 1 &&
           call->inputs[LEVELS_ZERO]->numel == 1 &&
           call->inputs[LEVELS_ZERO]->dtype == levels->dtype;
}

static void run_on_elements(const op_call *call, parallel_task *task)
{
    parallel_for(call->outputs[0]->numel, 2 * (int64_t)ELEMENTWISE_GRAIN, task, (void *)call);
}

static void quantize_to_bytes(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const op_call *call = context;
    const float *x = call->inputs[LEVELS_INPUT]->data;
    uint8_t *y = call->outputs[0]->data;
    level_range range = ((const levels_attrs *)call->attrs)->range;
    float scale = number_in(call->inputs[LEVELS_SCALE]),
          zero = number_in(call->inputs[LEVELS_ZERO]);
    float lowest = (float)range.lowest - zero, highest = (float)range.highest - zero;
    for (int64_t i = begin; i < end; i += VEC_WIDTH) {
        ivec steps = round_within(vec_load_up_to(x + i, end - i) / scale, lowest, highest);
        ivec_store_bytes(y + i, steps + (int32_t)zero, end - i);
    }
}

static void run_quantize(const op_call *call)
{
    if (converts_bytes(call, call->inputs[LEVELS_INPUT], call->outputs[0]))
        run_on_elements(call, quantize_to_bytes);
    else
        run_level_rows(call, quantize_row, quantize_wide_row);
}

static void dequantize_bytes(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const op_call *call = context;
    const uint8_t *x = call->inputs[LEVELS_INPUT]->data;
    float *y = call->outputs[0]->data;
    int32_t sign_bit = sign_bit_of(call->inputs[LEVELS_INPUT]->dtype);
    float scale = number_in(call->inputs[LEVELS_SCALE]),
          zero = number_in(call->inputs[LEVELS_ZERO]);
    for (int64_t i = begin; i < end; i += VEC_WIDTH) {
        vec levels = ivec_to_real(load_levels(x + i, end - i, sign_bit));
        vec_store_up_to(y + i, (levels - zero) * scale, end - i);
    }
}

static void run_dequantize(const op_call *call)
{
    if (converts_bytes(call, call->outputs[0], call->inputs[LEVELS_INPUT]))
        run_on_elements(call, dequantize_bytes);
    else
        run_level_rows(call, dequantize_row, dequantize_wide_row);
}

/* Ops on bytes, whose operands are brought into the result's layout. */
typedef struct byte_job {
    const op_call *call;
    const uint8_t *operands[2];
} byte_job;

static byte_job stage_operands(const op_call *call, workspace *space)
{
    byte_job job = {.call = call};
    for (int i = 0; i < call->input_count - 1; i++) {
        void *room = take_like(space, call->inputs[i], call->outputs[0]);
        job.operands[i] = space->memory ? read_like(call->inputs[i], call->outputs[0], room) : NULL;
    }
    return job;
}

static void prepare_byte_job(op_call *call)
{
    workspace space = {0};
    stage_operands(call, &space);
    call->scratch_size = space.size;
}

static void run_byte_job(const op_call *call, parallel_task *task)
{
    byte_job job = stage_operands(call, &(workspace){.memory = call->scratch});
    parallel_for(call->outputs[0]->numel, 2 * (int64_t)ELEMENTWISE_GRAIN, task, &job);
}

static void add_bytes(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    byte_job job = *(const byte_job *)context;
    sum_factors factors = *(const sum_factors *)job.call->inputs[2]->data;
    uint8_t *y = job.call->outputs[0]->data;
    int32_t sign_bit = sign_bit_of(job.call->outputs[0]->dtype);
    for (int64_t i = begin; i < end; i += VEC_WIDTH) {
        ivec a = load_levels(job.operands[0] + i, end - i, sign_bit);
        ivec b = load_levels(job.operands[1] + i, end - i, sign_bit);
        ivec_store_bytes(y + i, sum_of_levels(a, b, &factors), end - i);
    }
}

static void run_add_levels(const op_call *call)
{
    run_byte_job(call, add_bytes);
}

static void look_up_bytes(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const byte_job *job = context;
    const uint8_t *x = job->operands[0], *table = job->call->inputs[1]->data;
    uint8_t *y = job->call->outputs[0]->data;
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; i++)
        y[i] = table[x[i]];
}

static void run_look_up(const op_call *call)
{
    run_byte_job(call, look_up_bytes);
}

const kernel PER_VARIANT(levels_kernels)[] = {
    {&quantize_op, .run = run_quantize},
    {&dequantize_op, .run = run_dequantize},
    {&add_levels_op, run_add_levels, .prepare = prepare_byte_job},
    {&look_up_levels_op, run_look_up, .prepare = prepare_byte_job},
    {0},
};
