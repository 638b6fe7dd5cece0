#include "libtensor/cpu/lines.h"

#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

typedef struct line_job {
    const line_walk *walk;
    line_visitor *visit;
    void *context;
    int worker;
} line_job;

wk_tensor collapse_dims(const wk_tensor *x, unsigned dims)
{
    wk_tensor part = *x;
    part.numel = 1;
    for (int d = 0; d < x->rank; d++) {
        if (dims >> d & 1)
            part.sizes[d] = 1;
        part.numel *= part.sizes[d];
        if (x->numel == 0)
            part.strides[d] = 0; /* there is no memory to step through */
    }
    part.contiguous = x->contiguous && x->numel > 0 && part.numel == x->numel;
    return part;
}

wk_tensor distinct_part(const wk_tensor *x)
{
    unsigned repeated = 0;
    for (int d = 0; d < x->rank; d++)
        repeated |= (unsigned)(x->strides[d] == 0 && x->numel > 0) << d;
    return repeated ? collapse_dims(x, repeated) : *x;
}

void line_walk_init(line_walk *walk, const wk_tensor *const *operands, int operand_count, int dim)
{
    wk_tensor starts[MAX_OPERANDS];
    const wk_tensor *pointers[MAX_OPERANDS];
    for (int i = 0; i < operand_count; i++) {
        const wk_tensor *x = operands[i];
        starts[i] = collapse_dims(x, 1U << dim);
        pointers[i] = &starts[i];
        walk->dtypes[i] = x->dtype;
        walk->steps[i] = (x->rank > 0 ? x->strides[dim] : 1) * element_size(x);
    }
    walk->length = operands[0]->rank > 0 ? operands[0]->sizes[dim] : 1;
    iterator_init(&walk->starts, pointers, operand_count);
}

static void visit_group(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const line_job *job = context;
    job->visit(job->context, &(line_group){data, job->walk->steps, strides, job->walk->length,
                                           count, job->worker, job->walk->dtypes});
}

static void visit_range(void *context, int64_t begin, int64_t end, int worker)
{
    line_job job = *(const line_job *)context;
    job.worker = worker;
    iterator_run(&job.walk->starts, begin, end, visit_group, &job);
}

static int64_t line_grain(const line_walk *walk)
{
    return ceil_div(ELEMENTWISE_GRAIN / 2, max_int64(walk->length, 1));
}

int line_walk_workers(const line_walk *walk)
{
    return parallel_range_count(walk->starts.count, line_grain(walk));
}

void line_walk_run(const line_walk *walk, line_visitor *visit, void *context)
{
    parallel_for(walk->starts.count, line_grain(walk), visit_range,
                 &(line_job){walk, visit, context, 0});
}
