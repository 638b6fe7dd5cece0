#include <float.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/vector/recurrent_problem.h"
#include "libtensor/os/parallel.h"

typedef struct backward_pass {
    recurrence r;

    /* [directions, rows of a window, row]. A row starts with the gradient of the input's part of
     * the sums. At these offsets follow those of the part from h, of the projection's result and of
     * the peepholes. */
    real *grads;
    int64_t product, projected, peephole, row;

    real *packed_operands; /* of a weight's gradient, for each direction */
    int64_t packed_count;
    bool accumulates; /* an earlier window has written the weights' gradients */
    size_t scratch_size;
} backward_pass;

static const wk_tensor *grad_of_output(const op_call *call, int output)
{
    return call->inputs[RECURRENT_INPUT_COUNT + output];
}

static backward_pass describe_pass(const op_call *call)
{
    workspace scratch = {call->scratch, 0};
    backward_pass pass = {.r = describe_recurrence(call, &scratch)};
    const recurrent_sizes *n = &pass.r.n;
    bool peeps = call->inputs[weight_input(0, PEEPHOLE)] || call->inputs[weight_input(1, PEEPHOLE)];
    pass.product = pass.r.attrs->cell == CELL_GRU && !pass.r.attrs->resets_first ? n->sums : 0;
    pass.projected = pass.product + n->sums;
    pass.peephole = pass.projected + (n->projects ? n->state : 0);

    /* Whole vectors can be read from any part. An odd number of them spreads a column over the
     * cache's sets. */
    int64_t used = pass.peephole + (peeps ? 3 * n->hidden : 0);
    pass.row = ((ceil_div(used, VEC_WIDTH) + 1) | 1) * VEC_WIDTH;

    int64_t rows = pass.r.window * n->batch;
    int64_t widest = max_int64(n->features, max_int64(n->hidden, n->state));
    pass.grads = workspace_take(&scratch, n->directions * rows, (size_t)pass.row * sizeof(real));
    pass.packed_count = rows * gemm_packed_count(1, widest);
    pass.packed_operands =
        workspace_take(&scratch, pass.packed_count, (size_t)n->directions * sizeof(real));
    pass.scratch_size = scratch.size;
    return pass;
}

/* Rows of records and of gradients that belong together. */
typedef struct step_rows {
    const real *records;
    real *grads;
    int64_t record_stride, grad_stride; /* from one sequence to the next */
} step_rows;

static step_rows rows_at(const backward_pass *pass, int direction, int64_t step, int64_t sequence)
{
    const recurrence *r = &pass->r;
    const real *records = r->call->inputs[RECURRENT_INPUT_COUNT + RECURRENT_RECORDS]->data;
    return (step_rows){records + (record_row(r, direction, sequence) + step) * r->n.record,
                       pass->grads + (window_row(r, direction, sequence) + step) * pass->row,
                       r->steps * r->n.record, r->steps * pass->row};
}

static cell_grads grads_of(const backward_pass *pass, const sequence_group *group, step_rows rows,
                           int64_t i)
{
    const recurrent_sizes *n = &pass->r.n;
    const real *record = rows.records + i * rows.record_stride;
    real *grads = rows.grads + i * rows.grad_stride;
    return (cell_grads){.sums = record,
                        .old_h = record + n->old_h,
                        .memory = record + n->memory,
                        .h = n->projects ? group->product + i * n->hidden : group->h + i * n->state,
                        .c = group->c + i * n->hidden,
                        .input_sums = grads,
                        .product = grads + pass->product,
                        .peephole = grads + pass->peephole};
}

/* A sequence that has ended gets a row of zeros, so the products leave its states as they are. */
static void take_output_grads(const backward_pass *pass, const sequence_group *group,
                              step_rows rows, int64_t time)
{
    const recurrence *r = &pass->r;
    const wk_tensor *y = grad_of_output(r->call, RECURRENT_Y);
    int64_t state = r->n.state;
    for (int64_t i = 0; i < group->count; i++) {
        real *h = group->h + i * state, *grads = rows.grads + i * rows.grad_stride;
        if (time >= r->lengths[group->first + i]) {
            clear_reals(grads, pass->row);
            continue;
        }
        if (y)
            add_reals(h,
                      sequence_row(y, time, group->first + i) +
                          group->direction * state * y->strides[2],
                      y->strides[2], state);
        if (r->n.projects) {
            copy_reals(grads + pass->projected, h, state);
            clear_reals(h, state);
        }
    }
}

/* Takes gradients back through a weight whose other side has the hidden size, into `product`. */
static void multiply_back(const backward_pass *pass, const sequence_group *group, const real *grads,
                          const packed_weight *weight)
{
    gemm_problem product = weight_product(group->count, grads, pass->r.steps * pass->row, weight,
                                          group->product, weight->columns);
    group->multiply(&product);
}

static void run_step(const backward_pass *pass, const sequence_group *group, int64_t step)
{
    const recurrence *r = &pass->r;
    const recurrent_direction *d = &r->directions[group->direction];
    const int64_t *lengths = r->lengths + group->first;
    int64_t time = time_of(r, group->direction, r->first_step + step);
    step_rows rows = rows_at(pass, group->direction, step, group->first);
    take_output_grads(pass, group, rows, time);
    if (r->n.projects)
        multiply_back(pass, group, rows.grads + pass->projected, &d->projection);
    for (int64_t i = 0; i < group->count; i++) {
        cell_grads grads = grads_of(pass, group, rows, i);
        if (time < lengths[i])
            cell_backward(&d->cell, &grads);
    }
    if (r->attrs->resets_first) {
        multiply_back(pass, group, rows.grads + d->hidden.depth, &d->candidate);
        for (int64_t i = 0; i < group->count; i++) {
            cell_grads grads = grads_of(pass, group, rows, i);
            if (time < lengths[i])
                cell_reset_backward(&d->cell, &grads, group->product + i * r->n.hidden);
        }
    }
    gemm_problem product = weight_product(group->count, rows.grads + pass->product,
                                          rows.grad_stride, &d->hidden, group->h, r->n.state);
    product.addend = group->h;
    product.addend_stride = r->n.state;
    group->multiply(&product);
}

/* A gradient that fades over many steps can stick at a denormal, on which many CPUs are very slow.
 */
static void flush_denormals(real *grads, int64_t count)
{
    const real smallest = (real)(sizeof(real) == sizeof(float) ? FLT_MIN : DBL_MIN);
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec grad = vec_load_up_to(grads + i, count - i);
        vec_store_up_to(grads + i, vec_select((vec_mask)(vec_abs(grad) < smallest), (vec){0}, grad),
                        count - i);
    }
}

/* The input's gradient goes to `inputs` at first, since both directions have a share in it. */
static void run_steps(const recurrence *r, const sequence_group *group)
{
    const backward_pass *pass = (const backward_pass *)r;
    for (int64_t step = r->steps - 1; step >= 0; step--) {
        run_step(pass, group, step);
        flush_denormals(group->h, group->count * r->n.state);
        if (r->attrs->cell == CELL_LSTM)
            flush_denormals(group->c, group->count * r->n.hidden);
    }
    if (!r->call->outputs[RECURRENT_X])
        return;
    int64_t row = window_row(r, group->direction, group->first);
    gemm_problem product = weight_product(group->count * r->steps, pass->grads + row * pass->row,
                                          pass->row, &r->directions[group->direction].input,
                                          r->inputs + row * r->n.features, r->n.features);
    gemm_parallel(&product);
}

/* Sums a product over the window's rows into part of a weight's gradient. */
static void sum_over_window(const backward_pass *pass, gemm_problem *product)
{
    product->depth = pass->r.steps * pass->r.n.batch;
    product->c_stride = product->addend_stride = product->columns;
    product->addend = pass->accumulates ? product->c : NULL;
    gemm_parallel(product);
}

/* For the rows from `first` up to `end` of a weight, which met `operand` and gave what has `grads`.
 */
static void add_matrix_grad(const backward_pass *pass, int d, recurrent_weight weight,
                            int64_t first, int64_t end, const real *grads, const real *operand,
                            int64_t operand_stride)
{
    const wk_tensor *output = pass->r.call->outputs[weight_input(d, weight)];
    if (!output || first == end)
        return;
    int64_t columns = output->sizes[1];
    strided_matrix b = {operand,   pass->r.steps * pass->r.n.batch, columns, operand_stride, 1,
                        REAL_DTYPE};
    sum_over_window(
        pass,
        &(gemm_problem){end - first, columns,
                        .a = {.data = grads + first, .row_stride = 1, .step = pass->row},
                        .b = gemm_pack_parallel(pass->packed_operands + d * pass->packed_count, b),
                        .c = (real *)output->data + first * columns});
}

static void add_vector_grad(const backward_pass *pass, int input, const real *grads)
{
    static const real one = 1;
    const wk_tensor *output = pass->r.call->outputs[input];
    if (output)
        sum_over_window(pass,
                        &(gemm_problem){1, output->numel, .a = {.data = &one},
                                        .b = gemm_in_place(grads, pass->row), .c = output->data});
}

static void add_weight_grads(const backward_pass *pass, int d)
{
    const recurrence *r = &pass->r;
    const recurrent_sizes *n = &r->n;
    step_rows rows = rows_at(pass, d, 0, 0);
    const real *product = rows.grads + pass->product;
    int64_t meet_h = r->directions[d].hidden.depth;
    if (r->call->outputs[weight_input(d, WEIGHT_IH)])
        add_matrix_grad(pass, d, WEIGHT_IH, 0, n->sums, rows.grads,
                        gather_inputs(r, d, 0, n->batch), n->features);
    add_matrix_grad(pass, d, WEIGHT_HH, 0, meet_h, product, rows.records + n->old_h, n->record);
    add_matrix_grad(pass, d, WEIGHT_HH, meet_h, n->sums, product, rows.records + n->memory,
                    n->record);
    add_matrix_grad(pass, d, WEIGHT_HR, 0, n->state, rows.grads + pass->projected,
                    rows.records + n->unprojected, n->record);
    add_vector_grad(pass, weight_input(d, BIAS_IH), rows.grads);
    add_vector_grad(pass, weight_input(d, BIAS_HH), product);
    add_vector_grad(pass, weight_input(d, PEEPHOLE), rows.grads + pass->peephole);
}

static void add_grads_of_directions(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t d = begin; d < end; d++)
        add_weight_grads(context, (int)d);
}

static void scatter_input_grads(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const recurrence *r = context;
    int64_t features = r->n.features;
    for (int d = 0; d < r->n.directions; d++) {
        const real *from = r->inputs + window_row(r, d, begin) * features;
        for (int64_t b = begin; b < end; b++) {
            for (int64_t step = 0; step < r->steps; step++, from += features) {
                int64_t time = time_of(r, d, r->first_step + step);
                real *to = sequence_row(r->call->outputs[RECURRENT_X], time, b);
                if (r->n.directions == 1)
                    copy_reals(to, from, features);
                else
                    add_reals(to, from, 1, features);
            }
        }
    }
}

static void run_window(backward_pass *pass)
{
    recurrence *r = &pass->r;
    for_each_sequence_group(r, run_steps);
    int64_t grain = ceil_div(ELEMENTWISE_GRAIN, max_int64(r->steps * r->n.features, 1));
    if (r->call->outputs[RECURRENT_X])
        parallel_for(r->n.batch, grain, scatter_input_grads, r);
    /* A thread that had a direction to itself keeps it. More threads share each product. */
    bool apart =
        sequence_group_threads(r) == r->n.directions && parallel_workers() == r->n.directions;
    parallel_for(r->n.directions, apart ? 1 : r->n.directions, add_grads_of_directions, pass);
    pass->accumulates = true;
}

static void prepare_backward(op_call *call)
{
    backward_pass pass = describe_pass(call);
    call->packed_size = pass.r.packed_size;
    call->scratch_size = pass.scratch_size;
}

static void run_backward(const op_call *call)
{
    backward_pass pass = describe_pass(call);
    recurrence *r = &pass.r;
    if (!start_recurrence(r, grad_of_output(call, RECURRENT_H), grad_of_output(call, RECURRENT_C)))
        return;
    clear_empty_sequences(r);
    if (call->outputs[RECURRENT_X] && r->n.directions > 1)
        fill_elements(call->outputs[RECURRENT_X], 0);
    for (int64_t step = (r->n.steps - 1) / r->window * r->window; step >= 0; step -= r->window) {
        enter_window(r, step);
        run_window(&pass);
    }
    store_states(r, call->outputs[RECURRENT_H0], call->outputs[RECURRENT_C0]);
}

const kernel PER_VARIANT(recurrent_backward_kernels)[] = {
    {&recurrent_backward_op, run_backward, prepare_backward, pack_recurrence,
     .packed_inputs = RECURRENT_WEIGHT_BITS, TAKES_HALVES(halves_of_recurrence)},
    {0},
};
