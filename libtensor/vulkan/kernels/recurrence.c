#include "libtensor/vulkan/kernels/recurrence.h"

#include <math.h>

enum {
    WIDEST_LAYER = 1 << 20, /* bounds the loop of a step's product */
    STEP_GROUP_SIZE = 128,
    FILLING_GROUPS = 256 /* enough for the largest GPUs */
};

static const fault_text bad_length[] = {
    {WK_ERROR_ARGUMENT, "sequence %lld has the length %lld, and the input has %lld steps"}};

const char *decline_recurrence(const gpu *device, const op_call *call)
{
    (void)device;
    recurrent_sizes n = recurrent_sizes_of(call->inputs, call->attrs);
    if (call->inputs[RECURRENT_X]->dtype == WK_FLOAT64)
        return "its kernel takes no float64";
    if (n.record > WIDEST_LAYER)
        return "its gates and states have over 2^20 elements";
    return n.steps * n.batch > INT32_MAX / (n.directions * n.record)
               ? "the gates and states of all its steps have 2^31 elements or more"
               : NULL;
}

wk_tensor record_part(const recurrence *r, int direction, int64_t offset, int64_t width)
{
    return matrix_in(r->records, (direction * r->n.record + offset) * r->rows, r->rows, width,
                     width, 1);
}

static address record_address(const recurrence *r, int direction, int64_t offset)
{
    wk_tensor part = record_part(r, direction, offset, 0);
    return address_of(r->device, &part);
}

static void describe_direction(recurrence *r, int d)
{
    wk_tensor *const *weights = r->call->inputs + weight_input(d, WEIGHT_IH);
    direction_args *way = &r->args.directions[d];
    way->sums = record_address(r, d, 0);
    way->old_h = record_address(r, d, r->n.old_h);
    way->memory = record_address(r, d, r->n.memory);
    way->unprojected = r->n.projects ? record_address(r, d, r->n.unprojected) : 0;
    way->peephole = contiguous_address(r->device, weights[PEEPHOLE], WK_FLOAT32);
    way->is_reversed = runs_in_reverse(r->attrs, d);
    r->is_plain &= !weights[PEEPHOLE];
    for (int role = 0; role < ROLE_COUNT; role++) {
        const wk_activation *f = &r->attrs->activations[d][role];
        way->activations[role] = (gate_function){f->kind, (float)f->alpha, (float)f->beta};
        r->is_plain &= f->kind == usual_activation(role);
    }
}

static bool is_batch_outermost(const recurrence *r)
{
    const wk_tensor *x = r->call->inputs[RECURRENT_X];
    return x->strides[1] > x->strides[0];
}

recurrence describe_gpu_recurrence(gpu *device, const op_call *call, const wk_tensor *records)
{
    const recurrent_attrs *attrs = call->attrs;
    const wk_tensor *lengths = call->inputs[RECURRENT_LENGTHS];
    recurrent_sizes n = recurrent_sizes_of(call->inputs, attrs);
    recurrence r = {device,
                    call,
                    attrs,
                    n,
                    n.steps * n.batch,
                    records,
                    .is_plain = isinf(attrs->clip) && !attrs->coupled};
    r.args =
        (recurrent_args){.lengths = address_of(device, lengths),
                         .length_stride = lengths ? (int32_t)lengths->strides[0] : 0,
                         .length_dtype = lengths ? lengths->dtype : WK_INT64,
                         .steps = (uint32_t)n.steps,
                         .batch = (uint32_t)n.batch,
                         .hidden = (uint32_t)n.hidden,
                         .state = (uint32_t)n.state,
                         .rows_between_steps = is_batch_outermost(&r) ? 1 : (uint32_t)n.batch,
                         .rows_between_sequences = is_batch_outermost(&r) ? (uint32_t)n.steps : 1,
                         .is_coupled = attrs->coupled,
                         .clip = (float)attrs->clip};
    for (int d = 0; d < n.directions; d++)
        describe_direction(&r, d);
    return r;
}

wk_tensor scratch_sequence(const recurrence *r, int64_t width)
{
    wk_tensor x = scratch_tensor(r->device, WK_FLOAT32, WK_DIMS(r->n.steps, r->n.batch, width));
    x.strides[0] = r->args.rows_between_steps * width;
    x.strides[1] = r->args.rows_between_sequences * width;
    x.contiguous = !is_batch_outermost(r);
    return x;
}

wk_tensor rows_of_sequence(const recurrence *r, const wk_tensor *x)
{
    int outer = is_batch_outermost(r), inner = 1 - outer;
    int64_t width = x->sizes[2], stride = x->strides[x->sizes[inner] == 1 ? outer : inner];
    if (x->sizes[outer] == 1 || x->strides[outer] == x->sizes[inner] * stride)
        return matrix_in(x, 0, r->rows, width, stride, x->strides[2]);
    wk_tensor copy = scratch_sequence(r, width);
    launch_copy(r->device, &copy, x);
    return matrix_in(&copy, 0, r->rows, width, width, 1);
}

void use_as_y(recurrence *r, const wk_tensor *y)
{
    r->args.y = address_of(r->device, y);
    for (int d = 0; d < 3; d++)
        r->args.y_strides[d] = (int32_t)y->strides[d];
}

wk_tensor state_for(const recurrence *r, const wk_tensor *output, int64_t width)
{
    return output && output->dtype == WK_FLOAT32
               ? *output
               : scratch_tensor(r->device, WK_FLOAT32, WK_DIMS(r->n.directions, r->n.batch, width));
}

void finish_output(gpu *device, const wk_tensor *output, const wk_tensor *written)
{
    if (output && output->dtype != WK_FLOAT32)
        launch_copy(device, output, written);
}

/* Over 64 units, the weights take nearly all the registers of a GPU's core, and so the cores take
 * one sequence at a time. */
bool holds_weights(const recurrence *r)
{
    const recurrent_sizes *n = &r->n;
    return !n->projects && n->steps > 1 &&
           n->hidden <= (n->directions * n->batch <= FILLING_GROUPS ? 128 : 64);
}

static launch cell_launch(const recurrence *r, const shader *code, int group_size)
{
    return (launch){
        code,          WK_FLOAT32,
        group_size,    {(uint32_t)gate_count(r->attrs->cell), r->is_plain, r->attrs->resets_first},
        ARGS(r->args), .faults = bad_length};
}

void launch_held(recurrence *r, const shader *code, int64_t first, int64_t end)
{
    int units = r->n.hidden <= 32 ? 32 : r->n.hidden <= 64 ? 64 : 128;
    launch work = cell_launch(r, code, (int)min_int64(4 * (int64_t)units, GROUP_SIZE));
    work.constants[3] = (uint32_t)units;
    r->args.first_step = (int32_t)first;
    r->args.end_step = (int32_t)end;
    launch_groups(r->device, r->n.directions * r->n.batch, &work);
    r->args.h_in = r->args.h_out;
    r->args.c_in = r->args.c_out;
}

void use_step_rows(recurrence *r, const wk_tensor *matrices, int64_t step, int64_t first)
{
    int64_t width = matrices[0].sizes[1];
    r->args.product.operand_stride = (uint32_t)(r->args.rows_between_sequences * width);
    for (int d = 0; d < r->n.directions; d++) {
        int64_t time = runs_in_reverse(r->attrs, d) ? r->n.steps - 1 - step : step;
        r->args.product.operands[d] =
            address_of(r->device, &matrices[d]) +
            (address)(time * r->args.rows_between_steps * width + first) * sizeof(float);
    }
}

static bool is_in_quads(const step_product *p)
{
    address all = p->weights[0] | p->weights[1] | p->operands[0] | p->operands[1];
    return all % 16 == 0 && (p->weight_stride | p->operand_stride | p->depth) % 4 == 0;
}

void launch_phase(recurrence *r, const shader *code, uint32_t phase, int64_t unit_rows)
{
    step_product *p = &r->args.product;
    int64_t samples = r->n.batch <= 2 ? 2 : 8, team_units = unit_rows == 1 ? 4 : 1;
    int64_t blocks = r->n.directions * groups_for(r->n.batch, samples);
    int64_t teams = STEP_GROUP_SIZE / SEGMENT_LANES;
    if (p->depth >= 4 * STEP_GROUP_SIZE &&
        blocks * groups_for(p->units, teams * team_units) < FILLING_GROUPS)
        teams = 1;
    p->lanes = (uint32_t)(STEP_GROUP_SIZE / teams);
    launch work = cell_launch(r, code, STEP_GROUP_SIZE);
    work.constants[3] = phase;
    work.constants[4] = (uint32_t)unit_rows;
    work.constants[5] = (uint32_t)samples;
    work.constants[6] = is_in_quads(p);
    launch_groups(r->device, blocks * groups_for(p->units, teams * team_units), &work);
}

void launch_over_sequences(const recurrence *r, const shader *code, int64_t threads)
{
    launch_threads(r->device, threads,
                   &(launch){code, WK_FLOAT32, ARGS(r->args), .faults = bad_length});
}
