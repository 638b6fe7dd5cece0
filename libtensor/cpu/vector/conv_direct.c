/* Convolution as a matrix product whose rows are pixels. The product reads the input in place,
 * through a table of the windows' addresses; a pointwise convolution needs not even that. */
#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/os/parallel.h"

enum {
    BLOCK_PIXELS = 32 * TILE_ROWS,
    GRAD_BLOCK_PIXELS = 20 * TILE_ROWS,
    GATHER_WIDTH = 256 /* the gradient takes narrow taps together, up to this many numbers */
};

static bool is_pointwise(const conv_problem *p)
{
    for (int axis = 0; axis < CONV_AXES; axis++) {
        conv_axis a = p->axes[axis];
        if (a.window != 1 || a.stride != 1 || a.padding != 0 || a.inputs != a.outputs)
            return false;
    }
    return true;
}

typedef struct direct_job {
    const conv_problem *p;
    conv_phase phase;
    int64_t first_tap; /* of the phase, among the packed ones */
    bool scatters;     /* the phase's outputs are not adjacent */
    int64_t table_size;
    const real **tables;
    real *results;
} direct_job;

static gemm_problem panel_product(const direct_job *job, conv_panel panel, int64_t first,
                                  int64_t count, const real **table)
{
    const conv_problem *p = job->p;
    int64_t offset = panel.group * p->depth;
    gemm_problem product = {
        .rows = count,
        .columns = panel.columns,
        .depth = p->depth,
        .a = {.step = 1, .table = table, .segments = job->phase.taps, .offset = offset},
        .b = {element_at(p->weights, panel.offset + job->first_tap * p->depth * panel.width,
                         p->weights_dtype),
              panel.width, .dtype = p->weights_dtype},
        .bias = p->bias ? p->bias + panel.channel : NULL};
    if (!table)
        product.a = (gemm_left){
            .data = p->x + first * p->x_channels + offset, .row_stride = p->x_channels, .step = 1};
    return product;
}

static void multiply_in_place(const conv_problem *p, gemm_problem product, int64_t at)
{
    product.c = p->y + at;
    product.addend = p->residual ? p->residual + at : NULL;
    product.c_stride = product.addend_stride = p->y_channels;
    product.clamps = p->clamps;
    product.lowest = p->lowest;
    product.highest = p->highest;
    gemm(&product);
}

static void multiply_and_scatter(const conv_problem *p, gemm_problem product, real *results,
                                 const real *const *outputs, int64_t channel)
{
    product.c = results;
    product.c_stride = TILE_COLUMNS;
    gemm(&product);
    for (int64_t i = 0; i < product.rows; i++, results += TILE_COLUMNS) {
        for (int64_t j = 0; j < product.columns; j += VEC_WIDTH)
            conv_store(p, outputs[i] - p->y + channel + j,
                       vec_load_up_to(results + j, product.columns - j), product.columns - j);
    }
}

/* While a panel's product runs, it fetches its share of `count` pixels of `channels` numbers. */
static void fetch_pixels(gemm_problem *product, const real *pixels, int64_t count, int64_t channels,
                         int64_t share, int64_t shares)
{
    int64_t size = count * channels / shares;
    product->upcoming = pixels + share * size;
    product->upcoming_step = size / ceil_div(product->rows, TILE_ROWS) * (int64_t)sizeof(real);
}

/* Few weights stay in the cache, and the wait is for the results, or the residual. */
static bool fetches_results(const direct_job *job, conv_part part)
{
    const conv_layout *layout = &job->p->layout;
    return !job->scatters && conv_layout_count(layout) <= CACHED_NUMBERS &&
           part.end_panel - part.first_panel == conv_panel_count(layout);
}

static void run_part(void *context, conv_part part)
{
    const direct_job *job = context;
    const conv_problem *p = job->p;
    const real **table = is_pointwise(p) ? NULL : job->tables + part.index * job->table_size;
    const real *outputs[BLOCK_PIXELS];
    int64_t block = conv_block_rows(part, BLOCK_PIXELS);
    const real *awaited = !fetches_results(job, part) ? NULL : p->residual ? p->residual : p->y;
    for (int64_t first = part.first_row; first < part.end_row; first += block) {
        int64_t count = min_int64(block, part.end_row - first);
        int64_t next_count = min_int64(block, part.end_row - first - count);
        if (table)
            conv_locate(&job->phase.inputs, first, count, p->zeros, table);
        if (job->scatters || p->activation)
            conv_locate(&job->phase.outputs, first, count, NULL, outputs);
        for (int64_t i = part.first_panel; i < part.end_panel; i++) {
            conv_panel panel = conv_panel_at(&p->layout, i);
            gemm_problem product = panel_product(job, panel, first, count, table);
            if (awaited && next_count > 0)
                fetch_pixels(&product, awaited + (first + count) * p->y_channels, next_count,
                             p->y_channels, i, part.end_panel);
            if (job->scatters)
                multiply_and_scatter(p, product,
                                     job->results + part.index * BLOCK_PIXELS * TILE_COLUMNS,
                                     outputs, panel.channel);
            else
                multiply_in_place(p, product, first * p->y_channels + panel.channel);
        }
        conv_activate(p, part, outputs, count);
    }
}

void conv_direct(const conv_problem *p, workspace *space)
{
    int64_t phases = conv_phase_count(p), workers = parallel_workers();
    direct_job job = {p, .scatters = phases > 1};
    job.table_size = min_int64(BLOCK_PIXELS, conv_output_pixels(p)) * p->layout.taps;
    job.tables = workspace_take(space, job.table_size, workers * sizeof(real *));
    job.results = workspace_take(space, job.scatters ? workers * BLOCK_PIXELS * TILE_COLUMNS : 0,
                                 sizeof(real));
    for (int64_t i = 0; space->memory && i < phases; i++) {
        job.phase = conv_phase_at(p, i);
        int64_t taps = job.phase.taps * p->depth / p->layout.depth;
        conv_run_parts(conv_share_out(p, job.phase.pixels, taps), run_part, &job);
        job.first_tap += job.phase.taps;
    }
}

/* The weight gradient is the product of the windows, transposed, and the gradient, so its depth is
 * a block of pixels. A thread has a table, a few taps of those windows, and that gradient packed.
 */
typedef struct grad_job {
    const conv_problem *p;
    conv_phase phase;
    int64_t taps_together, gather_stride, packed_size;
    const real **tables;
    real *gathered, *packed, *sums;
} grad_job;

typedef struct grad_block {
    conv_part part;
    int64_t first, count;
    const real **table;
    real *gathered, *packed, *sums;
} grad_block;

static gemm_left gather_taps(const grad_job *job, const grad_block *block, int64_t group,
                             int64_t first_tap, int64_t taps)
{
    const conv_problem *p = job->p;
    int64_t depth = p->depth, offset = group * depth;
    if (is_pointwise(p))
        return (gemm_left){.data = p->x + block->first * p->x_channels + offset,
                           .row_stride = 1,
                           .step = p->x_channels};
    for (int64_t i = 0; i < block->count; i++) {
        const real **window = block->table + i * job->phase.taps + first_tap;
        real *to = block->gathered + i * job->gather_stride;
        for (int64_t tap = 0; tap < taps; tap++, to += depth) {
            const real *from = window[tap] + offset;
            for (int64_t j = 0; j < depth; j += VEC_WIDTH) /* the next tap overwrites spare lanes */
                vec_store(to + j, vec_load_up_to(from + j, depth - j));
        }
    }
    return (gemm_left){.data = block->gathered, .row_stride = 1, .step = job->gather_stride};
}

/* The gradient of a panel's channels, which is packed when the first taps meet it. */
static gemm_right gradient_panel(const conv_problem *p, const grad_block *block, conv_panel panel,
                                 real *packed, bool is_first_use)
{
    strided_matrix grad = {p->y + block->first * p->y_channels + panel.channel,
                           block->count,
                           panel.columns,
                           p->y_channels,
                           1,
                           REAL_DTYPE};
    if (p->y_channels <= TILE_COLUMNS && gemm_fits_in_place(grad))
        return gemm_in_place(grad.data, grad.row_stride);
    return is_first_use ? gemm_pack(packed, grad) : gemm_packed(packed, grad.rows, grad.columns);
}

/* The next block's gradient is fetched under the first half of the panels, and the inputs of a
 * pointwise convolution under the rest. A single panel has time for the gradient alone. */
static void fetch_next_block(gemm_problem *product, const conv_problem *p, const grad_block *block,
                             int64_t panel)
{
    int64_t next = block->first + block->count, panels = conv_panel_count(&p->layout);
    int64_t count = min_int64(block->count, block->part.end_row - next);
    int64_t for_grad = is_pointwise(p) ? ceil_div(panels, 2) : panels;
    if (count == 0 || block->part.end_panel - block->part.first_panel < panels)
        return;
    if (for_grad == panels || panel < for_grad)
        fetch_pixels(product, p->y + next * p->y_channels, count, p->y_channels, panel, for_grad);
    else
        fetch_pixels(product, p->x + next * p->x_channels, count, p->x_channels, panel - for_grad,
                     panels - for_grad);
}

/* Adds to the sums of the panels from `begin` up to `end`, which belong to one group. */
static void add_group(const grad_job *job, const grad_block *block, int64_t begin, int64_t end)
{
    const conv_problem *p = job->p;
    int64_t group = conv_panel_at(&p->layout, begin).group;
    for (int64_t tap = 0; tap < job->phase.taps; tap += job->taps_together) {
        int64_t taps = min_int64(job->taps_together, job->phase.taps - tap);
        gemm_problem product = {.rows = taps * p->depth,
                                .depth = block->count,
                                .a = gather_taps(job, block, group, tap, taps)};
        for (int64_t i = begin; i < end; i++) {
            conv_panel panel = conv_panel_at(&p->layout, i);
            real *packed = block->packed + (i - begin) * GRAD_BLOCK_PIXELS * TILE_COLUMNS;
            product.b = gradient_panel(p, block, panel, packed, tap == 0);
            product.c = block->sums + panel.offset + tap * p->depth * panel.width;
            product.columns = product.c_stride = product.addend_stride = panel.width;
            product.addend = block->first > block->part.first_row ? product.c : NULL;
            fetch_next_block(&product, p, block, i);
            gemm(&product);
        }
    }
}

static void run_grad_part(void *context, conv_part part)
{
    const grad_job *job = context;
    const conv_problem *p = job->p;
    grad_block block = {.part = part,
                        .table = job->tables + part.index * GRAD_BLOCK_PIXELS * job->phase.taps,
                        .gathered =
                            job->gathered + part.index * GRAD_BLOCK_PIXELS * job->gather_stride,
                        .packed = job->packed + part.index * job->packed_size,
                        .sums = job->sums + part.row_part * conv_layout_count(&p->layout)};
    int64_t pixels = conv_block_rows(part, GRAD_BLOCK_PIXELS);
    int64_t in_group = conv_panel_count(&p->layout) / p->layout.groups;
    for (block.first = part.first_row; block.first < part.end_row; block.first += pixels) {
        block.count = min_int64(pixels, part.end_row - block.first);
        if (!is_pointwise(p))
            conv_locate(&job->phase.inputs, block.first, block.count, p->zeros, block.table);
        for (int64_t begin = part.first_panel, end; begin < part.end_panel; begin = end) {
            end = min_int64((begin / in_group + 1) * in_group, part.end_panel);
            add_group(job, &block, begin, end);
        }
    }
}

void conv_direct_grad(const conv_problem *p, workspace *space, const wk_tensor *grad)
{
    grad_job job = {p, .phase = conv_phase_at(p, 0)};
    conv_share share = conv_share_out(p, job.phase.pixels, p->layout.taps);
    int64_t parts = share.row_parts * share.panel_parts;
    job.taps_together = min_int64(job.phase.taps, max_int64(GATHER_WIDTH / p->depth, 1));
    /* The spare vector also keeps the stride off the powers of two, which crowd the cache's sets.
     */
    job.gather_stride = round_up_to_vectors(job.taps_together * p->depth) + VEC_WIDTH;
    job.packed_size = ceil_div(p->layout.columns, TILE_COLUMNS) * GRAD_BLOCK_PIXELS * TILE_COLUMNS;
    job.tables = workspace_take(space, job.phase.taps, parts * GRAD_BLOCK_PIXELS * sizeof(real *));
    job.gathered =
        workspace_take(space, job.gather_stride, parts * GRAD_BLOCK_PIXELS * sizeof(real));
    job.packed = workspace_take(space, job.packed_size, parts * sizeof(real));
    job.sums = workspace_take(space, conv_layout_count(&p->layout), share.row_parts * sizeof(real));
    if (!space->memory)
        return;
    conv_run_parts(share, run_grad_part, &job);
    conv_unpack(&p->layout, job.sums, share.row_parts, grad);
}
