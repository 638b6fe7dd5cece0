#include "libtensor/cpu/reduce_loop.h"

#include <float.h>
#include <math.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/os/parallel.h"

enum {
    /* A term is only read, so a thread needs more of them than of an elementwise op's elements. */
    TERM_GRAIN = 2 * ELEMENTWISE_GRAIN,
    /* With fewer results than this for each, threads divide the terms instead. */
    RESULT_GRAIN = 256
};

typedef struct reduction_job {
    const op_call *call;
    const reducer *method;
    iterator terms; /* those of one result */
} reduction_job;

/* Neighbouring results that are worked on together. */
typedef struct result_tile {
    const reduction_job *job;
    int64_t offset, stride; /* of their first terms in the input, in bytes */
    int64_t count;
    accumulator *totals;
} result_tile;

static void fold_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const result_tile *tile = context;
    term_block block = {
        tile->job->call, data[0] + tile->offset,           count, strides[0], tile->count,
        tile->stride,    tile->job->call->inputs[0]->dtype};
    tile->job->method->fold(tile->totals, &block);
}

static accumulator *worker_totals(const result_tile *tile, int worker)
{
    accumulator *others = tile->job->call->scratch;
    return worker == 0 ? tile->totals : others + (worker - 1) * REDUCTION_TILE;
}

static void fold_range(void *context, int64_t begin, int64_t end, int worker)
{
    result_tile tile = *(const result_tile *)context;
    tile.totals = worker_totals(&tile, worker);
    int64_t identity = tile.job->method->identity.integer; /* its bits, whichever kind it is */
    for (int64_t i = 0, count = tile.count; i < count; i++)
        tile.totals[i].integer = identity;
    iterator_run(&tile.job->terms, begin, end, fold_row, &tile);
}

/* One result, term by term in double precision. */
typedef struct careful_fold {
    int64_t offset;
    wk_dtype dtype;
    double power;
    double unit; /* 0 in the pass that finds the largest term */
    double total;
} careful_fold;

static void fold_carefully(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    careful_fold fold = *(careful_fold *)context;
    const char *at = data[0] + fold.offset;
    for (int64_t i = 0; i < count; i++, at += strides[0]) {
        double x = fold.dtype == WK_FLOAT32 ? *(const float *)at : load_real(fold.dtype, at);
        if (fold.unit == 0) {
            fold.total = fabs(x) > fold.total ? fabs(x) : fold.total;
            continue;
        }
        x /= fold.unit;
        fold.total += fold.power == 1 ? x : fold.power == 2 ? x * x : pow(fabs(x), fold.power);
    }
    ((careful_fold *)context)->total = fold.total;
}

static void compute_in_units(const reduction_job *job, int64_t offset, accumulator *result)
{
    const reducer *method = job->method;
    careful_fold fold = {offset, job->call->inputs[0]->dtype, .power = method->power};
    iterator_run(&job->terms, 0, job->terms.count, fold_carefully, &fold);
    if (fold.total == 0 || isinf(fold.total))
        return;
    /* A power of two rounds nothing, which matters where terms cancel. */
    fold.unit = method->power <= 2 ? ldexp(1, ilogb(fold.total)) : fold.total;
    fold.total = 0;
    iterator_run(&job->terms, 0, job->terms.count, fold_carefully, &fold);
    result->real = fold.total;
    if (method->finish)
        method->finish(result, 1, job->call);
    result->real = result->real * fold.unit * (method->is_quadratic ? fold.unit : 1);
}

/* It compares the magnitudes' bits, which vectorises: a difference has its sign bit set if one is
 * beyond that end. */
static bool are_all_within(const accumulator *totals, int64_t count, double smallest)
{
    int64_t lowest = (accumulator){smallest}.integer, highest = (accumulator){DBL_MAX}.integer;
    int64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t size = totals[i].integer & INT64_MAX;
        signs |= (size - lowest) | (highest - size);
    }
    return signs >= 0;
}

static void compute_tile(result_tile *tile)
{
    const reduction_job *job = tile->job;
    int64_t grain = TERM_GRAIN / tile->count;
    int workers = parallel_range_count(job->terms.count, grain);
    if (workers == 1)
        fold_range(tile, 0, job->terms.count, 0);
    else
        parallel_for(job->terms.count, grain, fold_range, tile);
    for (int worker = 1; worker < workers; worker++) {
        const accumulator *part = worker_totals(tile, worker);
        for (int64_t i = 0; i < tile->count; i++)
            tile->totals[i] = job->method->merge(tile->totals[i], part[i]);
    }
    if (job->method->finish)
        job->method->finish(tile->totals, tile->count, job->call);
    double smallest = job->method->smallest;
    if (!(job->method->power > 0) || are_all_within(tile->totals, tile->count, smallest))
        return;
    for (int64_t i = 0; i < tile->count; i++) {
        if (!are_all_within(&tile->totals[i], 1, smallest))
            compute_in_units(job, tile->offset + i * tile->stride, &tile->totals[i]);
    }
}

static void compute_results(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const reduction_job *job = context;
    wk_dtype dtype = job->call->outputs[0]->dtype;
    accumulator totals[REDUCTION_TILE];
    for (int64_t first = 0; first < count; first += REDUCTION_TILE) {
        result_tile tile = {job, data[0] - job->terms.data[0] + first * strides[0], strides[0],
                            min_int64(count - first, REDUCTION_TILE), totals};
        compute_tile(&tile);
        char *to = data[1] + first * strides[1];
        if (is_floating(dtype))
            dtypes[dtype].store_reals(to, strides[1], (const double *)totals, tile.count);
        else
            dtypes[dtype].store_integers(to, strides[1], (const int64_t *)totals, tile.count);
    }
}

wk_tensor output_with_kept_dims(const op_call *call, int index)
{
    const reduce_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[index];
    wk_tensor kept = collapse_dims(call->inputs[0], attrs->dims);
    return dense_tensor_over(output->data, output->dtype, &kept);
}

void prepare_reduction(op_call *call)
{
    int workers = parallel_range_count(call->inputs[0]->numel, TERM_GRAIN / 2);
    call->scratch_size = (size_t)(workers - 1) * REDUCTION_TILE * sizeof(accumulator);
}

void run_reduction(const op_call *call, const reducer *method)
{
    const reduce_attrs *attrs = call->attrs;
    wk_tensor terms = collapse_dims(call->inputs[0], ~attrs->dims);
    wk_tensor first_terms = collapse_dims(call->inputs[0], attrs->dims);
    wk_tensor output = output_with_kept_dims(call, 0);
    reduction_job job = {.call = call, .method = method};
    iterator results;
    iterator_init(&job.terms, WK_ARRAY(const wk_tensor *, &terms), 1);
    iterator_init(&results, WK_ARRAY(const wk_tensor *, &first_terms, &output), 2);
    int64_t grain = max_int64(TERM_GRAIN / max_int64(terms.numel, 1), RESULT_GRAIN);
    iterator_run_parallel(&results, grain, compute_results, &job);
}
