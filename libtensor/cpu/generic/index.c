/* Selecting items is gathering with an index that is broadcast, and writing them is scattering with
 * one. So two loops serve all these ops. */
#include "libtensor/ops/index.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

typedef struct index_check {
    int64_t lowest, size;
    const int64_t *wrong; /* the first index out of range, or NULL */
} index_check;

static void check_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    index_check *check = context;
    if (strides[0] == sizeof(int64_t)) {
        /* This loop vectorises: a difference has its sign bit set if an index is beyond that end.
         */
        uint64_t signs = 0, lowest = (uint64_t)check->lowest, highest = (uint64_t)check->size - 1;
        for (int64_t i = 0; i < count; i++)
            signs |= (((uint64_t *)data[0])[i] - lowest) | (highest - ((uint64_t *)data[0])[i]);
        if (signs >> 63 == 0)
            return;
    }
    for (int64_t i = 0; i < count && !check->wrong; i++) {
        const int64_t *index = (const int64_t *)(data[0] + i * strides[0]);
        if (*index < check->lowest || *index >= check->size)
            check->wrong = index;
    }
}

static bool check_indices(const wk_tensor *index, int dim, int64_t lowest, int64_t size)
{
    index_check check = {lowest, size, NULL};
    iterator walk;
    iterator_init(&walk, &index, 1);
    iterator_run(&walk, 0, walk.count, check_row, &check);
    return !check.wrong ||
           fail(WK_ERROR_INDEX,
                "index %" PRId64 " is out of range for dimension %d, of size %" PRId64,
                *check.wrong, dim, size);
}

/* The operands of a walk, all of one shape. */
enum {
    VALUES, /* what is gathered into, or scattered from */
    TABLE,  /* the indexed tensor, held at index 0 */
    INDEX,
    OPERAND_COUNT
};

typedef struct indexed_walk {
    wk_tensor operands[OPERAND_COUNT];
    int64_t table_stride; /* of the indexed dimension, in bytes */
    wk_dtype dtype;
    bool accumulate;
    int split_dim; /* one that is not indexed, so threads that divide it write to different places
                    */
} indexed_walk;

/* `x` in a shape whose dimensions from `first` on are its own. It repeats along the others. */
static wk_tensor placed_in(const wk_tensor *x, wk_dims shape, int first)
{
    wk_tensor placed = {.data = x->data,
                        .dtype = x->dtype,
                        .rank = shape.count,
                        .numel = dims_product(shape, 0, shape.count)};
    memcpy(placed.sizes, shape.items, sizeof placed.sizes);
    for (int d = 0; d < x->rank; d++)
        placed.strides[first + d] = x->sizes[d] == 1 ? 0 : x->strides[d];
    return placed;
}

static void plan_walk(const op_call *call, const wk_tensor *table, const wk_tensor *values,
                      indexed_walk *plan)
{
    const index_attrs *attrs = call->attrs;
    const wk_tensor *index = call->inputs[1];
    bool by_element = call->op == &gather_op || call->op == &scatter_op;
    int dim = attrs->dim, span = by_element ? 1 : index->rank;
    wk_dims shape =
        by_element ? shape_of(index) : selected_shape(shape_of(table), dim, shape_of(index));
    plan->operands[VALUES] = placed_in(values, shape, shape.count - values->rank);
    plan->operands[INDEX] = placed_in(index, shape, by_element ? 0 : dim);
    plan->operands[TABLE] =
        placed_in(&(wk_tensor){.data = table->data, .dtype = table->dtype}, shape, 0);
    plan->table_stride = table->strides[dim] * element_size(table);
    plan->dtype = table->dtype;
    plan->accumulate = attrs->accumulate;
    plan->split_dim = -1;
    for (int d = 0; d < table->rank; d++) {
        int place = d < dim ? d : d + span - 1;
        if (d == dim)
            continue;
        plan->operands[TABLE].strides[place] = table->strides[d];
        if (plan->split_dim < 0 || shape.items[plan->split_dim] < parallel_workers())
            plan->split_dim = place;
    }
}

static void start_walk(iterator *walk, const wk_tensor *operands)
{
    iterator_init(walk,
                  (const wk_tensor *[]){&operands[VALUES], &operands[TABLE], &operands[INDEX]},
                  OPERAND_COUNT);
}

static inline char *table_element(const indexed_walk *plan, char *const *data,
                                  const int64_t *strides, int64_t i)
{
    int64_t index = *(const int64_t *)(data[INDEX] + i * strides[INDEX]);
    return data[TABLE] + i * strides[TABLE] + index * plan->table_stride;
}

/* Inlined with constants for `size` and `gathers`, so that each memcpy is one move. */
static inline __attribute__((always_inline)) void move_each(const indexed_walk *plan,
                                                            char *const *data,
                                                            const int64_t *strides, int64_t count,
                                                            size_t size, bool gathers)
{
    char *values = data[VALUES], *table = data[TABLE], *index = data[INDEX];
    int64_t values_step = strides[VALUES], table_step = strides[TABLE], index_step = strides[INDEX];
    int64_t table_stride = plan->table_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        char *value = values + i * values_step;
        char *element =
            table + i * table_step + *(int64_t *)(index + i * index_step) * table_stride;
        memcpy(gathers ? value : element, gathers ? element : value, size);
    }
}

static inline __attribute__((always_inline)) void move_row(const indexed_walk *plan,
                                                           char *const *data,
                                                           const int64_t *strides, int64_t count,
                                                           bool gathers)
{
    strided_row values = {data[VALUES], strides[VALUES], plan->dtype};
    strided_row table = {table_element(plan, data, strides, 0), strides[TABLE], plan->dtype};
    int size = dtypes[plan->dtype].size;
    if (strides[INDEX] == 0)
        convert_row(gathers ? values : table, gathers ? table : values, count);
    else if (size == 4)
        move_each(plan, data, strides, count, 4, gathers);
    else if (size == 8)
        move_each(plan, data, strides, count, 8, gathers);
    else if (size == 2)
        move_each(plan, data, strides, count, 2, gathers);
    else
        move_each(plan, data, strides, count, 1, gathers);
}

static void gather_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    move_row(context, data, strides, count, true);
}

static void scatter_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    move_row(context, data, strides, count, false);
}

static inline void add_element(wk_dtype dtype, void *sum, const void *value)
{
    if (is_floating(dtype))
        store_real(dtype, sum, load_real(dtype, sum) + load_real(dtype, value));
    else
        store_integer(
            dtype, sum,
            (int64_t)((uint64_t)load_integer(dtype, sum) + (uint64_t)load_integer(dtype, value)));
}

static void add_halves(uint16_t *sums, const uint16_t *values, int64_t count, wk_dtype dtype)
{
    const half_conversions *convert = find_half_conversions();
    float wide[2][256];
    for (int64_t first = 0; first < count; first += COUNT_OF(*wide)) {
        int64_t length = min_int64(COUNT_OF(*wide), count - first);
        convert->widen(wide[0], sums + first, length, dtype);
        convert->widen(wide[1], values + first, length, dtype);
        for (int64_t i = 0; i < length; i++)
            wide[0][i] += wide[1][i];
        convert->narrow(sums + first, wide[0], length, dtype);
    }
}

static void scatter_add_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const indexed_walk *plan = context;
    int size = dtypes[plan->dtype].size;
    bool dense = strides[INDEX] == 0 && strides[VALUES] == size && strides[TABLE] == size;
    if (dense && is_half(plan->dtype)) {
        add_halves((uint16_t *)table_element(plan, data, strides, 0), (uint16_t *)data[VALUES],
                   count, plan->dtype);
        return;
    }
    if (dense && plan->dtype == WK_FLOAT32) {
        float *restrict sums = (float *)table_element(plan, data, strides, 0);
        const float *values = (const float *)data[VALUES];
        for (int64_t i = 0; i < count; i++)
            sums[i] += values[i];
        return;
    }
    for (int64_t i = 0; plan->dtype == WK_FLOAT32 && i < count; i++)
        *(float *)table_element(plan, data, strides, i) +=
            *(float *)(data[VALUES] + i * strides[VALUES]);
    for (int64_t i = 0; plan->dtype != WK_FLOAT32 && i < count; i++)
        add_element(plan->dtype, table_element(plan, data, strides, i),
                    data[VALUES] + i * strides[VALUES]);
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
    start_walk(&walk, plan.operands);
    iterator_run_parallel(&walk, ELEMENTWISE_GRAIN, gather_row, &plan);
}

static void scatter_part(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    indexed_walk *plan = context;
    wk_tensor parts[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++)
        parts[i] = plan->split_dim < 0
                       ? plan->operands[i]
                       : part_of(&plan->operands[i], plan->split_dim, begin, end - begin, 1);
    iterator walk;
    start_walk(&walk, parts);
    iterator_run(&walk, 0, walk.count, plan->accumulate ? scatter_add_row : scatter_row, plan);
}

static void run_scatter(const op_call *call)
{
    const wk_tensor *output = call->outputs[0];
    if (!check_call(call))
        return;
    if (output->data != call->inputs[0]->data)
        copy_elements(output, call->inputs[0]);
    indexed_walk plan;
    plan_walk(call, output, call->inputs[2], &plan);
    const wk_tensor *values = &plan.operands[VALUES];
    if (values->numel == 0)
        return;
    int64_t parts = plan.split_dim < 0 ? 1 : values->sizes[plan.split_dim];
    parallel_for(parts, ceil_div(ELEMENTWISE_GRAIN, values->numel / parts), scatter_part, &plan);
}

static void run_wrap_index(const op_call *call)
{
    const wrap_index_attrs *attrs = call->attrs;
    if (!check_indices(call->inputs[0], attrs->dim, -attrs->size.concrete, attrs->size.concrete))
        return;
    copy_elements(call->outputs[0], call->inputs[0]);
    int64_t *index = call->outputs[0]->data;
    for (int64_t i = 0; i < call->outputs[0]->numel; i++)
        index[i] += index[i] < 0 ? attrs->size.concrete : 0;
}

typedef struct nonzero_search {
    const wk_tensor *x;
    int64_t *positions;
    int64_t visited, found;
} nonzero_search;

static void store_position(const wk_tensor *x, int64_t element, int64_t *position)
{
    for (int d = x->rank - 1; d > 0; d--) {
        position[d] = element % x->sizes[d];
        element /= x->sizes[d];
    }
    if (x->rank > 0)
        position[0] = element;
}

static void search_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    nonzero_search *search = context;
    const wk_tensor *x = search->x;
    double values[256];
    for (int64_t first = 0; first < count; first += COUNT_OF(values)) {
        int64_t length = min_int64(COUNT_OF(values), count - first);
        dtypes[x->dtype].load_reals(values, data[1] + first * strides[1], strides[1], length);
        for (int64_t i = 0; i < length; i++) {
            if (search->positions && values[i] != 0)
                store_position(x, search->visited + i, search->positions + search->found * x->rank);
            search->found += values[i] != 0;
        }
        search->visited += length;
    }
}

int64_t find_nonzero(const wk_tensor *x, int64_t *positions)
{
    /* A first operand that never moves makes the walk row-major. */
    wk_tensor still = placed_in(&(wk_tensor){.data = x->data}, shape_of(x), 0);
    nonzero_search search = {.x = x};
    search.positions = positions;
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
