/* Attention, a block of queries at a time against all the keys that they see. Only one block's
 * scores exist at once, and the backward pass computes them again. */
#include "libtensor/ops/attention.h"

#include <math.h>
#include <string.h>

#include "libtensor/cpu/batch.h"
#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/attention_values.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/cpu/vector/product_dots.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

enum {
    BLOCK_QUERIES = 32
};

/* A worker's scratch memory. */
typedef struct attention_buffers {
    real *weights, *keys_by_column, *values; /* `values` is by column in the backward pass */
    real *weights_grad, *keys, *block;       /* for the backward pass alone */
    real *room, *key_sums, *value_sums;      /* for halves alone */
} attention_buffers;

typedef struct attention_job {
    const op_call *call;
    const wk_tensor *whole; /* it has the result's shape */
    real scale;
    bool causal, backward;
    int64_t heads, queries, keys, features, width; /* `heads` counts those of the whole batch */
    int64_t sharing; /* how many heads in a row have the same keys and values */
    int64_t joined;  /* how many heads of one query each count as one head's queries, or 1 */
    int64_t score_stride;
    size_t worker_size;
} attention_job;

/* One head's operands, and the block of its queries that is being worked on. */
typedef struct attention_head {
    const attention_job *job;
    attention_buffers buffers;
    strided_matrix query, key, value;
    int64_t index;
    int64_t first, rows, seen; /* the block sees the keys below `seen` */
} attention_head;

static attention_buffers lay_out(const attention_job *job, workspace *space)
{
    attention_buffers parts = {0};
    int64_t rows = min_int64(BLOCK_QUERIES, max_int64(job->queries, job->sharing));
    bool halves = holds_halves(job->whole->dtype);
    int64_t longest = max_int64(job->keys, max_int64(job->features, job->width));
    if (halves)
        parts.room = workspace_take(space, gemm_room_count(rows, longest, longest), sizeof(real));
    parts.weights = workspace_take(space, job->score_stride, (size_t)rows * sizeof(real));
    parts.keys_by_column =
        workspace_take(space, gemm_packed_count(job->features, job->keys), sizeof(real));
    if (!job->backward) {
        parts.values =
            workspace_take(space, gemm_packed_count(job->keys, job->width), sizeof(real));
        return parts;
    }
    parts.values = workspace_take(space, gemm_packed_count(job->width, job->keys), sizeof(real));
    parts.weights_grad = workspace_take(space, job->score_stride, (size_t)rows * sizeof(real));
    parts.keys = workspace_take(space, gemm_packed_count(job->keys, job->features), sizeof(real));
    parts.block = workspace_take(
        space, gemm_packed_count(rows, max_int64(job->features, job->width)), sizeof(real));
    if (halves) {
        parts.key_sums =
            workspace_take(space, job->keys, round_up_to_vectors(job->features) * sizeof(real));
        parts.value_sums =
            workspace_take(space, job->keys, round_up_to_vectors(job->width) * sizeof(real));
    }
    return parts;
}

/* When decoding, the heads that share a cache go through it together, as far as that leaves work
 * for all threads. */
static void join_heads(attention_job *job)
{
    const wk_tensor *whole = job->whole;
    if (job->backward || job->causal || whole->rank < 3 || whole->numel == 0)
        return;
    int64_t for_key = heads_sharing(job->call->inputs[ATTENTION_KEY], whole);
    int64_t for_value = heads_sharing(job->call->inputs[ATTENTION_VALUE], whole);
    for (int64_t count = 2; count <= min_int64(for_key, BLOCK_QUERIES); count++) {
        if (for_key % count != 0 || for_value % count != 0)
            continue;
        job->sharing = count;
        if (job->queries == 1 && job->heads >= count * parallel_workers())
            job->joined = count;
    }
    job->heads /= job->joined;
    job->queries *= job->joined;
}

/* The dimension of the result along which a head's queries lie. */
static int query_dim(const attention_job *job)
{
    return job->whole->rank - (job->joined > 1 ? 3 : 2);
}

static attention_job describe_job(const op_call *call)
{
    const attention_attrs *attrs = call->attrs;
    const wk_tensor *key = call->inputs[ATTENTION_KEY];
    bool backward = call->op == &attention_backward_op;
    const wk_tensor *whole = backward ? call->inputs[ATTENTION_GRAD] : call->outputs[0];
    attention_job job = {call,
                         whole,
                         (real)attrs->scale,
                         attrs->causal,
                         backward,
                         .heads = dims_product(shape_of(whole), 0, whole->rank - 2),
                         .queries = whole->sizes[whole->rank - 2],
                         .keys = key->sizes[key->rank - 2],
                         .features = key->sizes[key->rank - 1],
                         .width = whole->sizes[whole->rank - 1],
                         .sharing = 1,
                         .joined = 1};
    join_heads(&job);
    /* An odd number of vectors spreads a column of scores over the cache. */
    job.score_stride = round_up_to_vectors(job.keys) | VEC_WIDTH;
    workspace space = {0};
    lay_out(&job, &space);
    job.worker_size = space.size;
    return job;
}

/* The forward pass is split into blocks. The backward pass is split into heads, since all blocks
 * add to the gradients of the keys. */
static int64_t items_in_head(const attention_job *job)
{
    return job->backward ? 1 : ceil_div(job->queries, BLOCK_QUERIES);
}

static int64_t item_grain(const attention_job *job)
{
    int64_t rows = job->backward ? job->queries : min_int64(job->queries, BLOCK_QUERIES);
    int64_t row_cost = job->keys * (job->features + job->width + VEC_WIDTH) + 1;
    return ceil_div(ceil_div(GEMM_GRAIN, row_cost), max_int64(rows, TILE_ROWS));
}

static void prepare_attention(op_call *call)
{
    attention_job job = describe_job(call);
    workspace space = {0};
    workspace_take(&space, parallel_range_count(job.heads * items_in_head(&job), item_grain(&job)),
                   job.worker_size);
    call->scratch_size = space.size;
}

static strided_matrix matrix_of_head(const attention_head *head, const wk_tensor *x)
{
    const wk_tensor *whole = head->job->whole;
    const void *data =
        element_at(x->data, batch_offset(x, whole, whole->rank - 2, head->index), x->dtype);
    int last = x->rank - 1;
    return (strided_matrix){
        data, x->sizes[last - 1], x->sizes[last], x->strides[last - 1], x->strides[last], x->dtype};
}

/* The same for a tensor that has a row for each query. */
static strided_matrix queries_of_head(const attention_head *head, const wk_tensor *x)
{
    strided_matrix m = matrix_of_head(head, x);
    m.rows = head->job->queries;
    if (head->job->joined > 1)
        m.row_stride = broadcast_stride(x, head->job->whole, query_dim(head->job));
    return m;
}

static attention_head start_head(const attention_job *job, int64_t index, int worker)
{
    workspace space = {job->call->scratch, (size_t)worker * job->worker_size};
    if (!space.memory) /* only `prepare` lacks it */
        __builtin_unreachable();
    attention_head head = {job, lay_out(job, &space), .index = index * job->joined};
    head.query = queries_of_head(&head, job->call->inputs[ATTENTION_QUERY]);
    head.key = matrix_of_head(&head, job->call->inputs[ATTENTION_KEY]);
    head.value = matrix_of_head(&head, job->call->inputs[ATTENTION_VALUE]);
    return head;
}

static void start_block(attention_head *head, int64_t first)
{
    const attention_job *job = head->job;
    head->first = first;
    head->rows = min_int64(BLOCK_QUERIES, job->queries - first);
    head->seen = job->causal ? min_int64(job->keys, first + head->rows) : job->keys;
}

/* The block's rows of a matrix that has one for each query. */
static strided_matrix block_of(const attention_head *head, strided_matrix m)
{
    m.rows = head->rows;
    return shifted_matrix(m, head->first * m.row_stride);
}

static strided_matrix scores_at(const attention_head *head, const real *buffer)
{
    return (strided_matrix){buffer, head->rows, head->seen, head->job->score_stride, 1, REAL_DTYPE};
}

/* `c` is a part of an output or of the scratch memory, and its columns are adjacent. */
static void multiply(const attention_head *head, strided_matrix c, strided_matrix a, gemm_right b,
                     bool accumulate)
{
    gemm(&(gemm_problem){a.rows, c.columns, a.columns, gemm_left_of(a), b, (void *)c.data,
                         c.row_stride, .addend = accumulate ? c.data : NULL,
                         .addend_stride = c.row_stride, .c_dtype = c.dtype,
                         .room = head->buffers.room});
}

/* Scales the block's scores, and adds the mask. */
static void add_mask(const attention_head *head, const wk_tensor *mask)
{
    const wk_tensor *whole = head->job->whole;
    int64_t start = batch_offset(mask, whole, whole->rank - 2, head->index), seen = head->seen;
    int64_t row_stride = broadcast_stride(mask, whole, query_dim(head->job));
    int64_t step = broadcast_stride(mask, whole, whole->rank - 1);
    real scale = head->job->scale;
    for (int64_t i = 0; i < head->rows; i++) {
        real *restrict row = head->buffers.weights + i * head->job->score_stride;
        int64_t at = start + (head->first + i) * row_stride;
        if (mask->dtype == WK_BOOL) {
            const uint8_t *visible = (const uint8_t *)mask->data + at;
            for (int64_t j = 0; j < seen; j++)
                row[j] = row[j] * scale + (visible[j * step] ? 0 : -(real)INFINITY);
        } else {
            const real *addend = (const real *)mask->data + at;
            for (int64_t j = 0; j < seen; j++)
                row[j] = row[j] * scale + addend[j * step];
        }
    }
}

/* Scales the first `visible` scores, hides the others up to `length`, and returns the highest. */
ALWAYS_INLINE real scale_row(real *row, int64_t visible, int64_t length, real scale)
{
    vec lanes, hidden = vec_splat(-(real)INFINITY), highest = hidden;
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        lanes[lane] = (real)lane;
    for (int64_t j = 0; j < length; j += VEC_WIDTH) {
        vec scores =
            vec_select((vec_mask)(lanes < (real)(visible - j)), vec_load(row + j) * scale, hidden);
        vec_store(row + j, scores);
        highest = vec_max(scores, highest);
    }
    return vec_largest(highest);
}

/* Each pass goes over all rows, so that the CPU overlaps their sums. */
static void softmax_block(const attention_head *head, real scale)
{
    real of_row[BLOCK_QUERIES], *weights = head->buffers.weights;
    int64_t stride = head->job->score_stride, rows = head->rows, seen = head->seen;
    for (int64_t i = 0; i < rows; i++) {
        int64_t visible = head->job->causal ? min_int64(seen, head->first + i + 1) : seen;
        of_row[i] = scale_row(weights + i * stride, visible, seen, scale);
    }
    for (int64_t i = 0; i < rows; i++) {
        real *row = weights + i * stride, highest = of_row[i] == -(real)INFINITY ? 0 : of_row[i];
        vec sum = vec_splat(0);
        for (int64_t j = 0; j < seen; j += VEC_WIDTH) {
            vec weight = vec_exp(vec_load(row + j) - highest);
            vec_store(row + j, weight);
            sum += weight;
        }
        of_row[i] = vec_sum(sum);
    }
    for (int64_t i = 0; i < rows; i++) {
        real *row = weights + i * stride, factor = of_row[i] == 0 ? 0 : 1 / of_row[i];
        for (int64_t j = 0; j < seen; j += VEC_WIDTH)
            vec_store(row + j, vec_load(row + j) * factor);
    }
}

/* Turns the block's scores into weights, which are padded with zeros to whole vectors. */
static void weigh_block(const attention_head *head)
{
    const wk_tensor *mask = head->job->call->inputs[ATTENTION_MASK];
    if (mask)
        add_mask(head, mask);
    softmax_block(head, mask ? 1 : head->job->scale);
}

static gemm_right right_operand(const attention_job *job, real *buffer, strided_matrix b)
{
    bool in_place = job->queries <= BLOCK_QUERIES && gemm_fits_in_place(b);
    return in_place ? gemm_right_of(b) : gemm_pack(buffer, b);
}

static void score_by_dots(const attention_head *head)
{
    strided_matrix keys = head->key;
    keys.rows = head->seen;
    run_dots(&(dots){block_of(head, head->query), keys, head->buffers.weights, REAL_DTYPE,
                     head->job->score_stride, 1, .few_are_rows = true});
}

/* Does items `begin` to `end` of a head. They take blocks from its two ends in turn, so that under
 * a causal mask all ranges cost alike. */
static void attend(attention_head *head, int64_t begin, int64_t end)
{
    const attention_job *job = head->job;
    bool by_dots = head->query.column_stride == 1 && head->key.column_stride == 1 &&
                   dots_pay(job->queries, job->features, head->key.dtype);
    gemm_right keys =
        by_dots ? (gemm_right){0}
                : right_operand(job, head->buffers.keys_by_column, transposed_matrix(head->key));
    gemm_right values = right_operand(job, head->buffers.values, head->value);
    strided_matrix output = queries_of_head(head, job->whole);
    for (int64_t item = begin; item < end; item++) {
        start_block(head,
                    (item % 2 ? items_in_head(job) - 1 - item / 2 : item / 2) * BLOCK_QUERIES);
        strided_matrix weights = scores_at(head, head->buffers.weights);
        if (by_dots)
            score_by_dots(head);
        else
            multiply(head, weights, block_of(head, head->query), keys, false);
        weigh_block(head);
        if (by_dots && can_sum_values(head->value))
            sum_values(block_of(head, output), weights, head->value);
        else
            multiply(head, block_of(head, output), weights, values, false);
    }
}

/* Turns the gradient of the weights into that of the unscaled scores. */
static void differentiate_softmax(const attention_head *head)
{
    real means[BLOCK_QUERIES], scale = head->job->scale;
    int64_t stride = head->job->score_stride, rows = head->rows, seen = head->seen;
    const real *weights = head->buffers.weights;
    real *grad = head->buffers.weights_grad;
    for (int64_t i = 0; i < rows; i++) {
        vec sum = vec_splat(0);
        for (int64_t j = 0, at = i * stride; j < seen; j += VEC_WIDTH, at += VEC_WIDTH)
            sum = vec_fma(vec_load(weights + at), vec_load_up_to(grad + at, seen - j), sum);
        means[i] = vec_sum(sum);
    }
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t at = i * stride; at < i * stride + seen; at += VEC_WIDTH)
            vec_store(grad + at, vec_load(weights + at) * scale * (vec_load(grad + at) - means[i]));
    }
}

/* Zeros to which all blocks add a gradient: in its own place, or for halves in `buffer`. */
static strided_matrix start_sums(strided_matrix m, real *buffer)
{
    if (buffer)
        m = (strided_matrix){buffer, m.rows,    m.columns, round_up_to_vectors(m.columns),
                             1,      REAL_DTYPE};
    for (int64_t i = 0; i < m.rows; i++)
        memset((real *)m.data + i * m.row_stride, 0, (size_t)m.columns * sizeof(real));
    return m;
}

static void finish_sums(strided_matrix m, strided_matrix sums)
{
    if (holds_halves(m.dtype))
        narrow_lines(&(half_lines){m.data, m.dtype, m.columns, 1, m.rows, m.row_stride, 0},
                     sums.data, sums.row_stride);
}

static void differentiate(attention_head *head)
{
    const op_call *call = head->job->call;
    attention_buffers buffers = head->buffers;
    strided_matrix grad = matrix_of_head(head, call->inputs[ATTENTION_GRAD]);
    strided_matrix query_grad = matrix_of_head(head, call->outputs[ATTENTION_QUERY]);
    strided_matrix key_grad = matrix_of_head(head, call->outputs[ATTENTION_KEY]);
    strided_matrix value_grad = matrix_of_head(head, call->outputs[ATTENTION_VALUE]);
    strided_matrix key_sums = start_sums(key_grad, buffers.key_sums);
    strided_matrix value_sums = start_sums(value_grad, buffers.value_sums);
    gemm_right keys = gemm_pack(buffers.keys, head->key);
    gemm_right keys_by_column = gemm_pack(buffers.keys_by_column, transposed_matrix(head->key));
    gemm_right values_by_column = gemm_pack(buffers.values, transposed_matrix(head->value));
    for (int64_t first = 0; first < grad.rows; first += BLOCK_QUERIES) {
        start_block(head, first);
        strided_matrix weights = scores_at(head, buffers.weights),
                       scores_grad = scores_at(head, buffers.weights_grad);
        strided_matrix queries = block_of(head, head->query), block_grad = block_of(head, grad);
        multiply(head, weights, queries, keys_by_column, false);
        weigh_block(head);
        multiply(head, value_sums, transposed_matrix(weights), gemm_pack(buffers.block, block_grad),
                 true);
        multiply(head, scores_grad, block_grad, values_by_column, false);
        differentiate_softmax(head);
        multiply(head, key_sums, transposed_matrix(scores_grad), gemm_pack(buffers.block, queries),
                 true);
        multiply(head, block_of(head, query_grad), scores_grad, keys, false);
    }
    finish_sums(key_grad, key_sums);
    finish_sums(value_grad, value_sums);
}

static void run_items(void *context, int64_t begin, int64_t end, int worker)
{
    const attention_job *job = context;
    int64_t items = items_in_head(job);
    for (int64_t index = begin / items; index * items < end; index++) {
        attention_head head = start_head(job, index, worker);
        if (job->backward)
            differentiate(&head);
        else
            attend(&head, max_int64(begin - index * items, 0),
                   min_int64(end - index * items, items));
    }
}

static void run_attention(const op_call *call)
{
    attention_job job = describe_job(call);
    parallel_for(job.heads * items_in_head(&job), item_grain(&job), run_items, &job);
}

static operand_set all_but_the_mask(const op_call *call)
{
    (void)call;
    return ~INPUT_BIT(ATTENTION_MASK);
}

const kernel PER_VARIANT(attention_kernels)[] = {
    {&attention_op, run_attention, prepare_attention, TAKES_HALVES(all_but_the_mask)},
    {&attention_backward_op, run_attention, prepare_attention, TAKES_HALVES(all_but_the_mask)},
    {0},
};
