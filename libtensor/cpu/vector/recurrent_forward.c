#include "libtensor/cpu/vector/recurrent_problem.h"

typedef struct forward_pass {
    recurrence r;
    const wk_tensor *kept; /* the output that holds all records, or NULL */
    real *window_records;  /* in its place, those of one window */
    size_t scratch_size;
} forward_pass;

static forward_pass describe_pass(const op_call *call)
{
    workspace scratch = {call->scratch, 0};
    forward_pass pass = {.r = describe_recurrence(call, &scratch)};
    const recurrent_sizes *n = &pass.r.n;
    pass.kept = call->output_count > RECURRENT_RECORDS ? call->outputs[RECURRENT_RECORDS] : NULL;
    if (!pass.kept)
        pass.window_records = workspace_take(&scratch, n->directions * pass.r.window * n->batch,
                                             (size_t)n->record * sizeof(real));
    pass.scratch_size = scratch.size;
    return pass;
}

/* Those of a group's present window. */
static real *records_of(const forward_pass *pass, const sequence_group *group)
{
    const recurrence *r = &pass->r;
    if (pass->kept)
        return (real *)pass->kept->data +
               record_row(r, group->direction, group->first) * r->n.record;
    return pass->window_records + window_row(r, group->direction, group->first) * r->n.record;
}

/* From one sequence's record of a step to the next one's. */
static int64_t record_stride(const recurrence *r)
{
    return r->steps * r->n.record;
}

static cell_step step_of(const recurrence *r, const sequence_group *group, real *records, int64_t i)
{
    const recurrent_sizes *n = &r->n;
    real *record = records + i * record_stride(r);
    return (cell_step){.sums = record,
                       .product = group->product + i * n->sums,
                       .memory = record + n->memory,
                       .h = n->projects ? record + n->unprojected : group->h + i * n->state,
                       .c = group->c + i * n->hidden};
}

/* The product of the candidate's weights with r * h. */
static void multiply_after_reset(const recurrence *r, const sequence_group *group, real *records)
{
    const recurrent_sizes *n = &r->n;
    const recurrent_direction *d = &r->directions[group->direction];
    for (int64_t i = 0; i < group->count; i++) {
        cell_step step = step_of(r, group, records, i);
        cell_reset(&d->cell, &step);
    }
    gemm_problem product =
        weight_product(group->count, records + n->memory, record_stride(r), &d->candidate,
                       group->product + d->hidden.columns, n->sums);
    product.bias = d->bias_hh ? d->bias_hh + d->hidden.columns : NULL;
    group->multiply(&product);
}

static void project(const recurrence *r, const sequence_group *group, const real *records,
                    int64_t time)
{
    const recurrent_sizes *n = &r->n;
    gemm_problem product =
        weight_product(group->count, records + n->unprojected, record_stride(r),
                       &r->directions[group->direction].projection, group->product, n->state);
    group->multiply(&product);
    for (int64_t i = 0; i < group->count; i++) {
        if (time < r->lengths[group->first + i])
            copy_reals(group->h + i * n->state, group->product + i * n->state, n->state);
    }
}

/* A sequence that has ended goes through the products with the others, and keeps its states. */
static void update_states(const forward_pass *pass, const sequence_group *group, real *records,
                          int64_t time)
{
    const recurrence *r = &pass->r;
    const recurrent_sizes *n = &r->n;
    for (int64_t i = 0; i < group->count; i++) {
        real *record = records + i * record_stride(r);
        if (time >= r->lengths[group->first + i]) {
            clear_reals(record, n->record);
            continue;
        }
        if (pass->kept)
            copy_reals(record + n->old_h, group->h + i * n->state, n->state);
        cell_step step = step_of(r, group, records, i);
        cell_forward(&r->directions[group->direction].cell, &step);
    }
    if (n->projects)
        project(r, group, records, time);
}

static void write_outputs(const recurrence *r, const sequence_group *group, int64_t time)
{
    int64_t state = r->n.state;
    for (int64_t i = 0; i < group->count; i++) {
        real *y = sequence_row(r->call->outputs[RECURRENT_Y], time, group->first + i) +
                  group->direction * state;
        if (time < r->lengths[group->first + i])
            copy_reals(y, group->h + i * state, state);
        else
            clear_reals(y, state);
    }
}

static void multiply_inputs(const recurrence *r, const sequence_group *group, real *records)
{
    const recurrent_direction *d = &r->directions[group->direction];
    const real *inputs = gather_inputs(r, group->direction, group->first, group->count);
    gemm_problem product = weight_product(group->count * r->steps, inputs, r->n.features, &d->input,
                                          records, r->n.record);
    product.bias = d->bias_ih;
    multiply_in_parallel(r, &product);
}

static void run_steps(const recurrence *r, const sequence_group *group)
{
    const forward_pass *pass = (const forward_pass *)r;
    const recurrent_sizes *n = &r->n;
    const recurrent_direction *d = &r->directions[group->direction];
    gemm_problem product =
        weight_product(group->count, group->h, n->state, &d->hidden, group->product, n->sums);
    product.bias = d->bias_hh;
    real *window = records_of(pass, group);
    multiply_inputs(r, group, window);
    for (int64_t step = 0; step < r->steps; step++) {
        real *records = window + step * n->record;
        int64_t time = time_of(r, group->direction, r->first_step + step);
        group->multiply(&product);
        if (r->attrs->resets_first)
            multiply_after_reset(r, group, records);
        update_states(pass, group, records, time);
        write_outputs(r, group, time);
    }
}

static void prepare_forward(op_call *call)
{
    forward_pass pass = describe_pass(call);
    call->packed_size = pass.r.packed_size;
    call->scratch_size = pass.scratch_size;
}

static void run_forward(const op_call *call)
{
    forward_pass pass = describe_pass(call);
    recurrence *r = &pass.r;
    if (!start_recurrence(r, call->inputs[RECURRENT_H0], call->inputs[RECURRENT_C0]))
        return;
    for (int64_t step = 0; step < r->n.steps; step += r->window) {
        enter_window(r, step);
        for_each_sequence_group(r, run_steps);
    }
    clear_empty_sequences(r);
    store_states(r, call->outputs[RECURRENT_H], call->outputs[RECURRENT_C]);
}

const kernel PER_VARIANT(recurrent_forward_kernels)[] = {
    {&recurrent_op, run_forward, prepare_forward, pack_recurrence,
     .packed_inputs = RECURRENT_WEIGHT_BITS, .replaced_inputs = RECURRENT_WEIGHT_BITS,
     TAKES_HALVES(halves_of_recurrence)},
    {0},
};
