#include "libtensor/ops/index.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/indexed.h"
#include "libtensor/cpu/items.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

enum {
    /* Threads that wrote closer together than this would keep taking each other's cache lines. */
    SMALLEST_SHARE_BYTES = 256
};

typedef struct index_check {
    int64_t lowest, size;
    const int64_t *wrong; /* the first index out of range, or NULL */
} index_check;

static void check_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    index_check *check = context;
    int64_t i = 0;
    if (strides[0] == sizeof(int64_t))
        i = find_dense_loops()->count_within((int64_t *)data[0], count, check->lowest,
                                             check->size - 1);
    for (; i < count && !check->wrong; i++) {
        const int64_t *index = (const int64_t *)(data[0] + i * strides[0]);
        if (*index < check->lowest || *index >= check->size)
            check->wrong = index;
    }
}

static bool check_indices(const wk_tensor *index, int dim, int64_t lowest, int64_t size)
{
    index_check check = {lowest, size, NULL};
    wk_tensor distinct = distinct_part(index);
    iterator walk;
    iterator_init(&walk, WK_ARRAY(const wk_tensor *, &distinct), 1);
    iterator_run(&walk, 0, walk.count, check_row, &check);
    return !check.wrong ||
           fail(WK_ERROR_INDEX,
                "index %" PRId64 " is out of range for dimension %d, of size %" PRId64,
                *check.wrong, dim, size);
}

enum {
    VALUES = INDEXED_VALUES,
    TABLE = INDEXED_TABLE,
    INDEX = INDEXED_INDEX
};

typedef struct indexed_walk {
    wk_tensor operands[INDEXED_OPERANDS];
    int64_t table_stride; /* of the indexed dimension, in bytes */
    bool gathers, accumulate;
    int split_dim;       /* not indexed, so threads that divide it write to different places */
    int64_t item_length; /* how many adjacent elements one index stands for */
    int64_t first_owned,
        owned; /* the indices that are this thread's, where threads share by rows */
} indexed_walk;

/* The fewest items of a dimension that a thread may have. */
static int64_t smallest_share(const indexed_walk *plan, int dim)
{
    const wk_tensor *table = &plan->operands[TABLE];
    return ceil_div(SMALLEST_SHARE_BYTES, max_int64(table->strides[dim] * element_size(table), 1));
}

static int64_t shares_along(const indexed_walk *plan, int dim)
{
    return min_int64(plan->operands[TABLE].sizes[dim] / smallest_share(plan, dim),
                     parallel_workers());
}

static void plan_walk(const op_call *call, const wk_tensor *table, const wk_tensor *values,
                      indexed_walk *plan)
{
    const index_attrs *attrs = call->attrs;
    unsigned along = place_indexed_operands(call, table, values, plan->operands);
    plan->table_stride = table->strides[attrs->dim] * element_size(table);
    plan->gathers = call->input_count == 2;
    plan->accumulate = attrs->accumulate;
    plan->split_dim = -1;

#pragma GCC unroll 1
    for (int d = 0; d < plan->operands[TABLE].rank; d++) {
        if (!(along >> d & 1) && plan->operands[TABLE].sizes[d] > 1 &&
            (plan->split_dim < 0 || shares_along(plan, d) > shares_along(plan, plan->split_dim)))
            plan->split_dim = d;
    }
}

/* Where a whole row has one index and no gaps, the walk is over such rows. */
static void start_walk(iterator *walk, indexed_walk *plan)
{
    const wk_tensor *operands = plan->operands;
    iterator_init(walk,
                  (const wk_tensor *[]){&operands[VALUES], &operands[TABLE], &operands[INDEX]},
                  INDEXED_OPERANDS);
    int64_t size = element_size(&operands[TABLE]), steps[INDEXED_OPERANDS];
    const int64_t *along = walk->strides[0];
    bool by_rows =
        walk->rank > 1 && along[INDEX] == 0 && along[VALUES] == size && along[TABLE] == size;
    plan->item_length = by_rows ? iterator_take_rows(walk, steps) : 1;
}

static void visit_items(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const indexed_walk *plan = context;
    const wk_tensor *model = &plan->operands[TABLE];
    item_places values = {data[VALUES], strides[VALUES], 0};
    item_places table = {data[TABLE], strides[TABLE], plan->table_stride};
    item_transfer items = {plan->gathers ? values : table, plan->gathers ? table : values,
                           data[INDEX], strides[INDEX], count};
    int64_t length = plan->item_length, size = element_size(model);
    if (strides[INDEX] == 0 && length == 1 && values.step == size && table.step == size) {
        length = count;
        items.count = 1;
    }
    if (plan->accumulate)
        add_items(&items, length, model->dtype);
    else
        move_items(&items, length * size);
}

static void visit_owned_items(void *context, char *const *data, const int64_t *strides,
                              int64_t count)
{
    const indexed_walk *plan = context;
    for (int64_t i = 0; i < count; i++) {
        char *item[] = {data[VALUES] + i * strides[VALUES], data[TABLE] + i * strides[TABLE],
                        data[INDEX] + i * strides[INDEX]};
        if ((uint64_t)(*(const int64_t *)item[INDEX] - plan->first_owned) < (uint64_t)plan->owned)
            visit_items(context, item, strides, 1);
    }
}

static bool check_call(const op_call *call)
{
    const index_attrs *attrs = call->attrs;
    return check_indices(call->inputs[1], attrs->dim, 0, call->inputs[0]->sizes[attrs->dim]);
}

static void run_gather(const op_call *call)
{
    if (!check_call(call))
        return;
    indexed_walk plan;
    iterator walk;
    plan_walk(call, call->inputs[0], call->outputs[0], &plan);
    start_walk(&walk, &plan);
    iterator_run_parallel(&walk, ceil_div(ELEMENTWISE_GRAIN, plan.item_length), visit_items, &plan);
}

static void scatter_part(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    indexed_walk plan = *(const indexed_walk *)context;
    for (int i = 0; plan.split_dim >= 0 && i < INDEXED_OPERANDS; i++)
        plan.operands[i] = part_of(&plan.operands[i], plan.split_dim, begin, end - begin, 1);
    iterator walk;
    start_walk(&walk, &plan);
    iterator_run(&walk, 0, walk.count, visit_items, &plan);
}

/* Each thread reads every index, and writes the rows that it owns. */
static void scatter_owned_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    indexed_walk plan = *(const indexed_walk *)context;
    plan.first_owned = begin;
    plan.owned = end - begin;
    iterator walk;
    start_walk(&walk, &plan);
    iterator_run(&walk, 0, walk.count, visit_owned_items, &plan);
}

/* Whether the threads would otherwise divide long rows, of which each would fetch the others' part
 * too. */
static bool is_shared_by_rows(indexed_walk *plan, int64_t rows)
{
    if (plan->split_dim < 0 || plan->operands[TABLE].strides[plan->split_dim] != 1 ||
        rows < 2 * parallel_workers() ||
        parallel_range_count(plan->operands[VALUES].numel, ELEMENTWISE_GRAIN) == 1)
        return false;
    iterator walk;
    start_walk(&walk, plan);
    return plan->item_length * element_size(&plan->operands[TABLE]) >= 2 * SMALLEST_SHARE_BYTES;
}

static void run_scatter(const op_call *call)
{
    const wk_tensor *output = call->outputs[0];
    if (!check_call(call))
        return;
    copy_elements(output, call->inputs[0]);
    indexed_walk plan;
    plan_walk(call, output, call->inputs[2], &plan);
    const wk_tensor *values = &plan.operands[VALUES];
    if (values->numel == 0)
        return;
    int64_t rows = output->sizes[((const index_attrs *)call->attrs)->dim];
    if (is_shared_by_rows(&plan, rows)) {
        parallel_for(rows, ceil_div(rows, values->numel / ELEMENTWISE_GRAIN), scatter_owned_rows,
                     &plan);
        return;
    }
    int64_t parts = plan.split_dim < 0 ? 1 : values->sizes[plan.split_dim];
    int64_t grain = ceil_div(ELEMENTWISE_GRAIN, values->numel / parts);
    if (plan.split_dim >= 0)
        grain = max_int64(grain, smallest_share(&plan, plan.split_dim));
    parallel_for(parts, grain, scatter_part, &plan);
}

static void run_wrap_index(const op_call *call)
{
    const wrap_index_attrs *attrs = call->attrs;
    if (!check_indices(call->inputs[0], attrs->dim, -attrs->size.concrete, attrs->size.concrete))
        return;
    copy_elements(call->outputs[0], call->inputs[0]);
    uint64_t *index = call->outputs[0]->data, size = (uint64_t)attrs->size.concrete;
    for (int64_t i = 0, count = call->outputs[0]->numel; i < count; i++)
        index[i] += -(index[i] >> 63) & size;
}

typedef struct nonzero_search {
    const wk_tensor *x;
    int64_t *positions;
    int64_t visited, found;
    int64_t row_start, row[WK_MAX_DIMS]; /* the last row that had an element, and its position */
} nonzero_search;

static void store_position(nonzero_search *search, int64_t element)
{
    const wk_tensor *x = search->x;
    int last = x->rank - 1;
    if (element - search->row_start >= x->sizes[last]) {
        int64_t rest = element / x->sizes[last];
        search->row_start = rest * x->sizes[last];
#pragma GCC unroll 1
        for (int d = last - 1; d >= 0; rest /= x->sizes[d--])
            search->row[d] = rest % x->sizes[d];
    }
#pragma GCC unroll 1
    for (int d = 0; d < last; d++) {
        KEEP_SCALAR;
        *search->positions++ = search->row[d];
    }
    *search->positions++ = element - search->row_start;
}

static void search_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    nonzero_search *search = context;
    uint8_t flags[256], hits[COUNT_OF(flags)];
    for (int64_t first = 0; first < count; first += COUNT_OF(flags)) {
        int length = (int)min_int64(COUNT_OF(flags), count - first), found = 0;
        convert_row((strided_row){(char *)flags, 1, WK_BOOL},
                    (strided_row){data[1] + first * strides[1], strides[1], search->x->dtype},
                    length);
        for (int i = 0; !search->positions && i < length; i++)
            found += flags[i] != 0;
        /* With no branch on an element, which would often be mispredicted. */
        for (int i = 0; search->positions && i < length; i++) {
            hits[found] = (uint8_t)i;
            found += flags[i] != 0;
        }
        for (int i = 0; search->positions && i < found; i++)
            store_position(search, search->visited + hits[i]);
        search->found += found;
        search->visited += length;
    }
}

int64_t find_nonzero(const wk_tensor *x, int64_t *positions)
{
    /* A first operand that never moves makes the walk row-major. */
    wk_tensor still = placed_in(&(wk_tensor){.data = x->data}, shape_of(x), 0);
    nonzero_search search = {.x = x};
    search.positions = x->rank > 0 ? positions : NULL;
    iterator walk;
    iterator_init(&walk, (const wk_tensor *[]){&still, x}, 2);
    iterator_run(&walk, 0, walk.count, search_row, &search);
    return search.found;
}

static void run_nonzero(const op_call *call)
{
    find_nonzero(call->inputs[0], call->outputs[0]->data);
}

const kernel index_kernels[] = {
    {&index_select_op, .run = run_gather}, {&embedding_op, .run = run_gather},
    {&gather_op, .run = run_gather},       {&index_write_op, .run = run_scatter},
    {&scatter_op, .run = run_scatter},     {&wrap_index_op, .run = run_wrap_index},
    {&nonzero_op, .run = run_nonzero},     {0},
};
