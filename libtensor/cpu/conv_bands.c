#include "libtensor/cpu/conv_bands.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/widening.h"
#include "libtensor/ops/conv.h"
#include "libtensor/os/parallel.h"

enum {
    BAND_ELEMENTS = 96 * 1024, /* of both images together */
    FEWEST_PIXELS = 192,
    FEWEST_DENSE_PIXELS = 1024, /* under a window, whose weights are transformed for each band */
    ROWS_IN_TILE = 4
};

/* Rows are counted in y, along the first spatial axis. */
typedef struct band_plan {
    const op_call *call;
    const wk_tensor *x, *y, *weight;
    bool sums_weight;        /* the op is the weight's gradient, and y an input */
    int64_t samples, groups; /* in each group but the last, and the groups in the batch */
    int64_t row_unit, cuts;  /* each group is cut into that many bands, at multiples of the unit */
    size_t worker_size;
} band_plan;

typedef struct band {
    op_call call;
    conv_attrs attrs;
    wk_tensor x, y, residual, weight_grad;
    wk_tensor *inputs[CONV_RESIDUAL + 1], *output;
} band;

static int64_t first_row(const band_plan *plan, int64_t cut)
{
    int64_t rows = plan->y->sizes[2];
    return cut == plan->cuts ? rows : rows / plan->row_unit * cut / plan->cuts * plan->row_unit;
}

static wk_tensor part_in_band(const band_plan *plan, const wk_tensor *x, int64_t index,
                              int64_t first, int64_t end)
{
    int64_t sample = index / plan->cuts * plan->samples;
    wk_tensor samples = part_of(x, 0, sample, min_int64(plan->samples, x->sizes[0] - sample), 1);
    return part_of(&samples, 2, first, max_int64(end - first, 0), 1);
}

/* Gives a band the rows of x that meet its rows of y, and the padding that keeps them in place. */
static void find_input_rows(band *part, const band_plan *plan, int64_t index, int64_t first,
                            int64_t end)
{
    int64_t stride = part->attrs.stride.items[0], *padding = &part->attrs.padding.items[0];
    int64_t reach = (plan->weight->sizes[2] - 1) * part->attrs.dilation.items[0];
    int64_t lowest, highest;
    if (plan->call->op == &conv_transpose_op) {
        lowest = max_int64(first + *padding - reach, 0) / stride;
        highest = (end - 1 + *padding) / stride;
        *padding += first - lowest * stride;
    } else {
        lowest = max_int64(first * stride - *padding, 0);
        highest = (end - 1) * stride - *padding + reach;
        *padding += lowest - first * stride;
    }
    part->x = part_in_band(plan, plan->x, index, lowest, min_int64(highest + 1, plan->x->sizes[2]));
}

/* A weight's gradient goes to `floats`. */
static void describe_band(band *part, const band_plan *plan, int64_t index, void *floats)
{
    const op_call *call = plan->call;
    int64_t first = first_row(plan, index % plan->cuts),
            end = first_row(plan, index % plan->cuts + 1);
    part->attrs = *(const conv_attrs *)call->attrs;
    find_input_rows(part, plan, index, first, end);
    part->y = part_in_band(plan, plan->y, index, first, end);
    for (int i = 0; i < call->input_count; i++)
        part->inputs[i] = i == CONV_INPUT ? &part->x : call->inputs[i];
    part->output = &part->y;
    if (plan->sums_weight) {
        part->weight_grad = dense_tensor_over(floats, WK_FLOAT32, plan->weight);
        part->inputs[1] = &part->y;
        part->output = &part->weight_grad;
    } else if (call->input_count > CONV_RESIDUAL && call->inputs[CONV_RESIDUAL]) {
        part->residual = part_in_band(plan, call->inputs[CONV_RESIDUAL], index, first, end);
        part->inputs[CONV_RESIDUAL] = &part->residual;
    }
    part->call = *call;
    part->call.scratch = NULL;
    part->call.scratch_size = 0;
    part->call.attrs = &part->attrs;
    part->call.inputs = part->inputs;
    part->call.outputs = &part->output;
}

static bool choose_cuts(band_plan *plan)
{
    const wk_tensor *y = plan->y, *weight = plan->weight;
    const conv_attrs *attrs = plan->call->attrs;
    int64_t batch = y->sizes[0], pixels = y->numel / batch / y->sizes[1];
    bool dense = attrs->groups == 1 && weight->numel > weight->sizes[0] * weight->sizes[1];
    int64_t wanted = max_int64(BAND_ELEMENTS / ceil_div(plan->x->numel + y->numel, batch * pixels),
                               dense ? FEWEST_DENSE_PIXELS : FEWEST_PIXELS);
    plan->samples = max_int64(wanted / pixels, 1);
    plan->groups = ceil_div(batch, plan->samples);
    /* The phases of a transpose, for which its weights are packed, are the same in each band. */
    plan->row_unit =
        ROWS_IN_TILE *
        (plan->call->op == &conv_transpose_op ? min_int64(attrs->stride.items[0], y->sizes[2]) : 1);
    int64_t workers = parallel_workers(), cuts = max_int64(pixels / wanted, 1);
    if (cuts > 1 && plan->groups % workers != 0)
        cuts = ceil_div(cuts, workers) * workers;
    plan->cuts = max_int64(min_int64(cuts, y->sizes[2] / plan->row_unit), 1);
    int64_t count = plan->groups * plan->cuts;
    bool balances = count % workers == 0 || count > 8 * workers;
    return count > 1 && balances && (!plan->sums_weight || 8 * weight->numel <= BAND_ELEMENTS);
}

/* A worker's memory has two of these, a band's and their sum, before the band's scratch memory. */
static size_t weight_grad_size(const band_plan *plan)
{
    return plan->sums_weight ? align_size((size_t)plan->weight->numel * sizeof(float)) : 0;
}

/* It leaves a prepared band in `part`. A band that meets only padding would have no input. */
static bool measure_bands(band_plan *plan, band *part)
{
    int workers = this_thread.workers;
    this_thread.workers = 1;
    bool fits = true;
    for (int64_t i = 0; fits && i < 2 * plan->cuts; i++) {
        describe_band(part, plan, i < plan->cuts ? i : i + (plan->groups - 2) * plan->cuts, NULL);
        fits = part->x.numel > 0 && part->attrs.padding.items[0] >= 0;
        if (fits)
            prepare_widened(&part->call);
        size_t size = 2 * weight_grad_size(plan) + align_size(part->call.scratch_size);
        plan->worker_size = size > plan->worker_size ? size : plan->worker_size;
    }
    this_thread.workers = workers;
    return fits;
}

static bool plan_bands(band_plan *plan, const op_call *call, band *part)
{
    bool sums_weight = call->op == &conv_weight_grad_op;
    if (!sums_weight && call->op != &conv_op && call->op != &conv_transpose_op)
        return false;
    *plan = (band_plan){call, call->inputs[0], sums_weight ? call->inputs[1] : call->outputs[0],
                        sums_weight ? call->outputs[0] : call->inputs[CONV_WEIGHT],
                        .sums_weight = sums_weight};
    bool widens_weight = call->widened & (sums_weight ? OUTPUT_BIT(0) : INPUT_BIT(CONV_WEIGHT));
    return !widens_weight && plan->x->numel > 0 && plan->y->numel > 0 && choose_cuts(plan) &&
           measure_bands(plan, part);
}

bool prepare_in_bands(op_call *call)
{
    band_plan plan;
    band part;
    if (!plan_bands(&plan, call, &part))
        return false;
    workspace space = {0};
    workspace_take(&space, parallel_range_count(plan.groups * plan.cuts, 1), plan.worker_size);
    call->scratch_size = space.size;
    call->packed_size = part.call.packed_size;
    call->packed_dtype = part.call.packed_dtype;
    return true;
}

static void add_floats(float *restrict sums, const float *terms, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += terms[i];
}

static void run_bands(void *context, int64_t begin, int64_t end, int worker)
{
    const band_plan *plan = context;
    size_t grad_size = weight_grad_size(plan);
    char *sums = (char *)plan->call->scratch + (size_t)worker * plan->worker_size;
    memset(sums, 0, grad_size);
    for (int64_t i = begin; i < end; i++) {
        band part;
        describe_band(&part, plan, i, sums + grad_size);
        part.call.scratch = sums + 2 * grad_size;
        part.call.packs_once = true;
        run_widened(&part.call);
        if (plan->sums_weight)
            add_floats((float *)sums, part.weight_grad.data, plan->weight->numel);
    }
}

bool run_in_bands(const op_call *call)
{
    band_plan plan;
    band part;
    if (!plan_bands(&plan, call, &part))
        return false;
    if (call->kernel->pack && !call->packs_once)
        call->kernel->pack(call);
    int64_t count = plan.groups * plan.cuts;
    parallel_for(count, 1, run_bands, &plan);
    if (!plan.sums_weight)
        return true;
    for (int worker = 1; worker < parallel_range_count(count, 1); worker++)
        add_floats(call->scratch,
                   (float *)((char *)call->scratch + (size_t)worker * plan.worker_size),
                   plan.weight->numel);
    wk_tensor sums = dense_tensor_over(call->scratch, WK_FLOAT32, plan.weight);
    copy_elements(plan.weight, &sums);
    return true;
}
