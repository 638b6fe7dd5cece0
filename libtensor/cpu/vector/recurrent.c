#include "libtensor/cpu/vector/recurrent_problem.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/vector/product_dots.h"
#include "libtensor/os/parallel.h"

/* The steps in a window times the batch: enough for a product to run at its full speed. */
enum {
    WINDOW_ROWS = 512
};

/* Places the weights in packed memory, and with `fills` also writes them there. */
typedef struct weight_packer {
    const op_call *call;
    workspace space;
    bool fills;
    bool stays; /* the matrices are used as they are, where the kernel can */
} weight_packer;

/* A call of a few steps and sequences, such as a cell's, would spend most of its time packing. The
 * forward pass takes dot products then, with all of its matrices or none. */
static bool skips_packing(const op_call *call, const recurrent_sizes *n)
{
    if (call->packs_once)
        return false;
    int64_t rows = n->steps * n->batch;
    if (call->op != &recurrent_op)
        return rows <= 2 * TILE_COLUMNS;
    for (int i = RECURRENT_WEIGHTS; i < RECURRENT_INPUT_COUNT; i++) {
        const wk_tensor *x = call->inputs[i];
        if (x && x->rank == 2 && (x->dtype != REAL_DTYPE || x->strides[1] != 1))
            return false;
    }
    return dots_pay(rows, (n->features + n->state) / 2, REAL_DTYPE);
}

static weight_packer start_packer(const op_call *call, const recurrent_sizes *n, bool fills)
{
    return (weight_packer){call, {call->packed, 0}, fills, skips_packing(call, n)};
}

static packed_weight place_matrix(weight_packer *packer, int input, int64_t first_row, int64_t rows)
{
    const wk_tensor *x = packer->call->inputs[input];
    if (!x || rows == 0)
        return (packed_weight){0};
    strided_matrix m = {NULL, rows, x->sizes[1], x->strides[0], x->strides[1], x->dtype};
    if (x->data)
        m.data = element_at(x->data, first_row * x->strides[0], x->dtype);
    bool forward = packer->call->op == &recurrent_op;
    if (packer->stays && forward)
        return (packed_weight){gemm_right_of(m), m.columns, m.rows};
    if (packer->stays && m.dtype == REAL_DTYPE && gemm_fits_in_place(m))
        return (packed_weight){gemm_right_of(m), m.rows, m.columns};
    if (forward)
        m = transposed_matrix(m);
    real *place =
        workspace_take(&packer->space, gemm_packed_count(m.rows, m.columns), sizeof(real));
    if (packer->fills)
        gemm_pack_parallel(place, m);
    return (packed_weight){gemm_packed(place, m.rows, m.columns), m.rows, m.columns};
}

static void copy_densely(void *to, wk_dtype dtype, const wk_tensor *from)
{
    wk_tensor dense = dense_tensor_over(to, dtype, from);
    copy_elements(&dense, from);
}

static const real *place_vector(weight_packer *packer, int input)
{
    const wk_tensor *x = packer->call->inputs[input];
    if (x && packer->stays && x->contiguous && x->dtype == REAL_DTYPE)
        return x->data;
    real *place = x ? workspace_take(&packer->space, x->numel, sizeof(real)) : NULL;
    if (x && packer->fills)
        copy_densely(place, REAL_DTYPE, x);
    return place;
}

static recurrent_direction place_direction(weight_packer *packer, const recurrent_sizes *n, int d)
{
    const recurrent_attrs *attrs = packer->call->attrs;
    int64_t meet_h = attrs->resets_first ? 2 * n->hidden : n->sums;
    recurrent_direction placed;
    placed.input = place_matrix(packer, weight_input(d, WEIGHT_IH), 0, n->sums);
    placed.hidden = place_matrix(packer, weight_input(d, WEIGHT_HH), 0, meet_h);
    placed.candidate = place_matrix(packer, weight_input(d, WEIGHT_HH), meet_h, n->sums - meet_h);
    placed.projection = place_matrix(packer, weight_input(d, WEIGHT_HR), 0, n->state);
    placed.bias_ih = place_vector(packer, weight_input(d, BIAS_IH));
    placed.bias_hh = place_vector(packer, weight_input(d, BIAS_HH));
    placed.cell = describe_cell(attrs, n, d, place_vector(packer, weight_input(d, PEEPHOLE)));
    return placed;
}

void pack_recurrence(const op_call *call)
{
    if (call->packed_size == 0)
        return;
    recurrent_sizes n = recurrent_sizes_of(call->inputs, call->attrs);
    weight_packer packer = start_packer(call, &n, true);
    for (int d = 0; d < n.directions; d++)
        place_direction(&packer, &n, d);
}

operand_set halves_of_recurrence(const op_call *call)
{
    (void)call;
    return RECURRENT_WEIGHT_BITS | INPUT_BIT(RECURRENT_H0) | INPUT_BIT(RECURRENT_C0);
}

recurrence describe_recurrence(const op_call *call, workspace *scratch)
{
    recurrent_sizes n = recurrent_sizes_of(call->inputs, call->attrs);
    recurrence r = {.call = call, .attrs = call->attrs, .n = n};
    weight_packer packer = start_packer(call, &n, false);
    r.by_dots = packer.stays && call->op == &recurrent_op;
    for (int d = 0; d < n.directions; d++)
        r.directions[d] = place_direction(&packer, &n, d);
    r.packed_size = packer.space.size;

    int64_t longest = max_int64(WINDOW_ROWS / max_int64(n.batch, 1), 1);
    r.window = ceil_div(n.steps, ceil_div(n.steps, longest));
    size_t row_size = (size_t)n.directions * sizeof(real);
    r.lengths = workspace_take(scratch, n.batch, sizeof(int64_t));
    r.h = workspace_take(scratch, n.batch, (size_t)n.state * row_size);
    r.c = workspace_take(scratch, n.batch, (size_t)n.hidden * row_size);
    r.product = workspace_take(scratch, n.batch, (size_t)max_int64(n.sums, n.state) * row_size);
    r.inputs = workspace_take(scratch, r.window * n.batch, (size_t)n.features * row_size);
    return r;
}

static void load_state(real *to, const wk_tensor *from, int64_t count)
{
    if (from)
        copy_densely(to, REAL_DTYPE, from);
    else
        clear_reals(to, count);
}

bool start_recurrence(const recurrence *r, const wk_tensor *h, const wk_tensor *c)
{
    const recurrent_sizes *n = &r->n;
    const wk_tensor *lengths = r->call->inputs[RECURRENT_LENGTHS];
    if (lengths)
        copy_densely(r->lengths, WK_INT64, lengths);
    for (int64_t b = 0; b < n->batch; b++) {
        if (!lengths)
            r->lengths[b] = n->steps;
        if (r->lengths[b] < 0 || r->lengths[b] > n->steps)
            return fail(WK_ERROR_ARGUMENT,
                        "sequence %" PRId64 " has the length %" PRId64
                        ", and the input has %" PRId64 " steps",
                        b, r->lengths[b], n->steps);
    }
    load_state(r->h, h, n->directions * n->batch * n->state);
    load_state(r->c, c, n->directions * n->batch * n->hidden);
    return true;
}

void enter_window(recurrence *r, int64_t first_step)
{
    r->first_step = first_step;
    r->steps = min_int64(r->window, r->n.steps - first_step);
    for (int d = 0; d < r->n.directions; d++)
        r->directions[d].cell.next_record = (r->n.batch > 1 ? r->steps : 1) * r->n.record;
}

void clear_empty_sequences(const recurrence *r)
{
    for (int64_t row = 0; row < r->n.directions * r->n.batch; row++) {
        if (r->lengths[row % r->n.batch] == 0) {
            clear_reals(r->h + row * r->n.state, r->n.state);
            clear_reals(r->c + row * r->n.hidden, r->n.hidden);
        }
    }
}

void store_states(const recurrence *r, const wk_tensor *h, const wk_tensor *c)
{
    if (h)
        copy_reals(h->data, r->h, h->numel);
    if (c)
        copy_reals(c->data, r->c, c->numel);
}

typedef struct gathering {
    const recurrence *r;
    int direction;
    int64_t first;
    real *rows;
} gathering;

static void gather_sequences(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const gathering *job = context;
    const recurrence *r = job->r;
    const wk_tensor *x = r->call->inputs[RECURRENT_X];
    int64_t features = r->n.features, stride = x->strides[2];
    real *to = job->rows + begin * r->steps * features;
    for (int64_t b = job->first + begin; b < job->first + end; b++) {
        for (int64_t step = 0; step < r->steps; step++, to += features) {
            int64_t time = time_of(r, job->direction, r->first_step + step);
            const real *from = sequence_row(x, time, b);
            if (time >= r->lengths[b]) {
                clear_reals(to, features);
            } else if (stride == 1 && features >= VEC_WIDTH) {
                copy_reals(to, from, features);
            } else {
                for (int64_t i = 0; i < features; i++)
                    to[i] = from[i * stride];
            }
        }
    }
}

const real *gather_inputs(const recurrence *r, int direction, int64_t first, int64_t count)
{
    real *rows = r->inputs + window_row(r, direction, first) * r->n.features;
    int64_t grain = ceil_div(ELEMENTWISE_GRAIN / 4, max_int64(r->steps * r->n.features, 1));
    parallel_for(count, grain, gather_sequences, &(gathering){r, direction, first, rows});
    return rows;
}

/* gemm for one sequence, whose steps wait for each other. One row of a tile has too few sums to
 * hide the time that each multiply-add takes, so this spans several panels. */
static void multiply_one_row(const gemm_problem *p)
{
    enum {
        SUMS = 8
    };
    int64_t last = (p->columns - 1) / VEC_WIDTH * VEC_WIDTH;
    for (int64_t first = 0; first <= last; first += SUMS * VEC_WIDTH) {
        const real *b[SUMS];
        vec sums[SUMS];
#pragma GCC unroll 8
        for (int v = 0; v < SUMS; v++) {
            int64_t j = min_int64(first + v * VEC_WIDTH, last);
            b[v] =
                (const real *)p->b.data + j / TILE_COLUMNS * p->b.panel_stride + j % TILE_COLUMNS;
            sums[v] = p->bias ? vec_load_up_to(p->bias + j, p->columns - j) : vec_splat(0);
        }
        for (int64_t k = 0, at = 0; k < p->depth; k++, at += p->b.row_stride) {
#pragma GCC unroll 8
            for (int v = 0; v < SUMS; v++)
                sums[v] =
                    vec_fma(vec_splat(((const real *)p->a.data)[k]), vec_load(b[v] + at), sums[v]);
        }
#pragma GCC unroll 8
        for (int v = 0; v < SUMS; v++) {
            int64_t j = first + v * VEC_WIDTH, count = p->columns - j;
            if (count > 0 && p->addend)
                sums[v] += vec_load_up_to(p->addend + j, count);
            if (count > 0)
                vec_store_up_to((real *)p->c + j, sums[v], count);
        }
    }
}

/* Here the rows of B's memory are its columns. */
static void multiply_by_dots(const gemm_problem *p)
{
    run_dots(&(dots){{p->a.data, p->rows, p->depth, p->a.row_stride, 1, REAL_DTYPE},
                     {p->b.data, p->columns, p->depth, p->b.row_stride, 1, REAL_DTYPE},
                     p->c,
                     REAL_DTYPE,
                     p->c_stride,
                     1,
                     p->bias,
                     true});
}

void multiply_in_parallel(const recurrence *r, const gemm_problem *product)
{
    (r->by_dots ? multiply_by_dots : gemm_parallel)(product);
}

typedef struct grouping {
    const recurrence *r;
    group_task *task;
} grouping;

/* The items are the sequences of the first direction, and then those of the second. */
static void run_groups(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const grouping *job = context;
    const recurrence *r = job->r;
    while (begin < end) {
        sequence_group group = {.direction = begin >= r->n.batch,
                                .first = begin % r->n.batch,
                                .h = r->h + begin * r->n.state,
                                .c = r->c + begin * r->n.hidden,
                                .product = r->product + begin * max_int64(r->n.sums, r->n.state)};
        group.count = min_int64(end - begin, r->n.batch - group.first);
        group.multiply = r->by_dots ? multiply_by_dots : group.count == 1 ? multiply_one_row : gemm;
        job->task(r, &group);
        begin += group.count;
    }
}

static int64_t sequence_grain(const recurrence *r)
{
    return ceil_div(GEMM_GRAIN / r->steps + 1, r->n.sums * r->n.state);
}

int sequence_group_threads(const recurrence *r)
{
    return parallel_range_count(r->n.directions * r->n.batch, sequence_grain(r));
}

void for_each_sequence_group(const recurrence *r, group_task *task)
{
    int64_t count = r->n.directions * r->n.batch, step_cost = r->n.sums * r->n.state;
    if (count == 1 && !r->by_dots && step_cost * TILE_ROWS >= 4 * GEMM_GRAIN)
        task(r, &(sequence_group){0, 0, 1, r->h, r->c, r->product, gemm_parallel});
    else if (r->by_dots) /* threads share out the weights, which are most of the memory */
        run_groups(&(grouping){r, task}, 0, count, 0);
    else
        parallel_for(count, sequence_grain(r), run_groups, &(grouping){r, task});
}
