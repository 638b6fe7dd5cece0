#include "libtensor/ops/sort.h"

#include <string.h>

#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/order.h"
#include "libtensor/dispatch/kernel.h"

enum {
    BUFFER_LENGTH = 256,
    INSERTION_LIMIT = 40,
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS
};

typedef struct sort_entry {
    uint64_t key;
    int64_t index;
} sort_entry;

typedef struct topk_job {
    const op_call *call;
    line_walk walk;
    int64_t capacity; /* how many candidates gather before the best k of them are picked */
} topk_job;

static void insertion_sort(sort_entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        sort_entry moving = entries[i];
        int64_t place = i;
        for (; place > 0 && entries[place - 1].key > moving.key; place--)
            entries[place] = entries[place - 1];
        entries[place] = moving;
    }
}

static void sort_by_digit(sort_entry *to, const sort_entry *from, int64_t count, int shift)
{
    int64_t places[DIGIT_VALUES] = {0};
    for (int64_t i = 0; i < count; i++)
        places[from[i].key >> shift & (DIGIT_VALUES - 1)]++;
    for (int64_t digit = 0, start = 0; digit < DIGIT_VALUES; digit++) {
        int64_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[places[from[i].key >> shift & (DIGIT_VALUES - 1)]++] = from[i];
}

/* A stable radix sort, which skips the bits that all keys share. */
static void sort_entries(sort_entry *entries, sort_entry *spare, int64_t count)
{
    if (count <= INSERTION_LIMIT) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t varying = 0;
    for (int64_t i = 1; i < count; i++)
        varying |= entries[i].key ^ entries[0].key;
    sort_entry *from = entries, *to = spare;
    while (varying) {
        int shift = __builtin_ctzll(varying);
        sort_by_digit(to, from, count, shift);
        varying &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
        to = from;
        from = from == entries ? spare : entries;
    }
    if (from != entries)
        memcpy(entries, from, (size_t)count * sizeof *entries);
}

/* The key that has `*rank` - 1 before it in order. Afterwards `*rank` counts among its equals.
 * The partition has no branch, and the pivots are scattered, so that no pattern in the keys is
 * slow. */
static uint64_t select_key(const sort_entry *entries, sort_entry *spare, int64_t count,
                           int64_t *rank)
{
    uint64_t *lows = (uint64_t *)spare, *highs = lows + count, *keys = lows;
    for (int64_t i = 0; i < count; i++)
        keys[i] = entries[i].key;
    for (uint64_t scatter = 0x9E3779B97F4A7C15;; scatter *= 0x9E3779B97F4A7C15) {
        uint64_t pivot = keys[(scatter >> 16) % (uint64_t)count];
        int64_t lower = 0, higher = 0;
        for (int64_t i = 0; i < count; i++) {
            uint64_t key = lows[lower] = highs[higher] = keys[i];
            lower += key < pivot;
            higher += key > pivot;
        }
        bool is_lower = *rank <= lower, is_higher = *rank > count - higher;
        *rank -= is_lower ? 0 : is_higher ? count - higher : lower;
        if (!is_lower && !is_higher)
            return pivot;
        keys = is_lower ? lows : highs;
        count = is_lower ? lower : higher;
    }
}

/* Moves the best k to the front, with equal keys in their order, and returns the last one's key. */
static uint64_t keep_best(sort_entry *entries, sort_entry *spare, int64_t count, int64_t k)
{
    if (count <= INSERTION_LIMIT) {
        insertion_sort(entries, count);
        return entries[k - 1].key;
    }
    int64_t equals = k;
    uint64_t limit = select_key(entries, spare, count, &equals);
    for (int64_t i = 0, kept = 0; i < count; i++) {
        sort_entry entry = entries[kept] = entries[i];
        equals -= entry.key == limit;
        kept += (entry.key < limit) | ((entry.key == limit) & (equals >= 0));
    }
    return limit;
}

/* Leaves the first k of a line in order in `entries`. Once k candidates are known, an element that
 * comes after all of them is passed over. */
static void select_entries(const topk_job *job, sort_entry *entries, strided_row line)
{
    const topk_attrs *attrs = job->call->attrs;
    sort_entry *spare = entries + job->capacity;
    const int64_t k = attrs->k.concrete;
    uint64_t keys[BUFFER_LENGTH];
    uint64_t limit = UINT64_MAX;
    int64_t count = 0;
    for (int64_t first = 0; first < job->walk.length; first += BUFFER_LENGTH) {
        int64_t length = min_int64(job->walk.length - first, BUFFER_LENGTH);
        load_order_keys(keys,
                        (strided_row){line.data + first * line.stride, line.stride, line.dtype},
                        length, attrs->largest);
        for (int64_t i = 0; i < length; i++) {
            if (keys[i] > limit)
                continue;
            if (count == job->capacity) {
                limit = keep_best(entries, spare, count, k);
                count = k;
            }
            entries[count++] = (sort_entry){keys[i], first + i};
        }
    }
    if (count > max_int64(k, INSERTION_LIMIT)) {
        keep_best(entries, spare, count, k);
        count = k;
    }
    sort_entries(entries, spare, count);
}

static void select_in_lines(void *context, const line_group *lines)
{
    const topk_job *job = context;
    const topk_attrs *attrs = job->call->attrs;
    const wk_tensor *x = job->call->inputs[0];
    size_t size = (size_t)element_size(x);
    sort_entry *entries = (sort_entry *)job->call->scratch + 2 * job->capacity * lines->worker;
    for (int64_t j = 0; j < lines->count; j++) {
        strided_row line = {line_start(lines, 0, j), lines->steps[0], x->dtype};
        char *values = line_start(lines, 1, j), *indices = line_start(lines, 2, j);
        select_entries(job, entries, line);
        for (int64_t i = 0; i < attrs->k.concrete; i++) {
            memcpy(values + i * lines->steps[1], line.data + entries[i].index * line.stride, size);
            *(int64_t *)(indices + i * lines->steps[2]) = entries[i].index;
        }
    }
}

static void init_job(topk_job *job, const op_call *call)
{
    const topk_attrs *attrs = call->attrs;
    const wk_tensor *operands[] = {call->inputs[0], call->outputs[0], call->outputs[1]};
    job->call = call;
    line_walk_init(&job->walk, operands, COUNT_OF(operands), attrs->dim);
    int64_t room =
        attrs->k.concrete + min_int64(attrs->k.concrete + 4, job->walk.length - attrs->k.concrete);
    job->capacity = call->outputs[0]->numel > 0 ? room : 0;
}

static void prepare_topk(op_call *call)
{
    topk_job job;
    init_job(&job, call);
    workspace space = {0};
    workspace_take(&space, job.capacity, 2 * sizeof(sort_entry) * line_walk_workers(&job.walk));
    call->scratch_size = space.size;
}

static void run_topk(const op_call *call)
{
    topk_job job;
    init_job(&job, call);
    if (job.capacity > 0)
        line_walk_run(&job.walk, select_in_lines, &job);
}

const kernel sort_kernels[] = {
    {&topk_op, run_topk, .prepare = prepare_topk},
    {0},
};
