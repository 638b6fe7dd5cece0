/* Chooses the shader of a product, its tile, and the splits of its depth. */
#include "libtensor/vulkan/kernels/product_launch.h"
#include "libtensor/vulkan/kernels/product_work.h"

extern const shader depthwise_shader, depthwise_weights_shader, product_direct_shader,
    product_few_rows_shader, product_matrices_shader, product_tile_shader;

/* A rough model of a large GPU, in cycles. A smaller one loses little by it, and all devices then
 * take the same paths. */
enum {
    PROCESSORS = 128,
    BUSY_GROUPS = 4 * PROCESSORS,
    STEP_LATENCY = 900, /* of a step that waits for memory */
    LAUNCH_CYCLES = 5000,
    RESULTS_PER_CYCLE = 16,   /* that a processor stores */
    PARTIALS_PER_CYCLE = 250, /* that the device stores and loads again */
};

enum {
    SHORTEST_SPAN = 64,      /* the depth of a tile's split */
    LONGEST_SPAN = 1 << 15,  /* for the bound on a thread's loops */
    STAGED_BYTES = 24 << 10, /* leaves room for the gaps and the row sums */
    DEPTHWISE_PIXELS = 4,
    DEPTHWISE_TAPS = 9
};

typedef struct tiling {
    block_shape tile, part;
    int step_cycles; /* of a busy processor */
} tiling;

static const tiling tilings[] = {
    {{128, 128, 16}, {8, 8, 1}, 2560}, {{128, 64, 16}, {8, 4, 1}, 1460},
    {{64, 64, 32}, {4, 4, 1}, 1860},   {{128, 32, 16}, {4, 4, 1}, 1020},
    {{128, 16, 16}, {4, 4, 1}, 730},   {{32, 32, 32}, {4, 4, 1}, 680},
};

/* Their parts are the device's matrices. */
static const tiling matrix_tilings[] = {
    {{128, 128, 32}, .step_cycles = 700},
    {{128, 64, 32}, .step_cycles = 480},
    {{64, 64, 32}, .step_cycles = 300},
};

/* The smallest tile must divide among the subgroups, as shaders/product_matrices.comp does it. */
bool can_multiply_with(block_shape matrix, int subgroup_size)
{
    const int results_room = 2048; /* floats of shared memory */
    block_shape tile = matrix_tilings[COUNT_OF(matrix_tilings) - 1].tile;
    int subgroups = GROUP_SIZE / subgroup_size, across = subgroups > 8 ? 4 : 2;
    return product_matrices_shader.float32.items && subgroups >= across && matrix.rows % 8 == 0 &&
           matrix.columns % 8 == 0 && matrix.depth % 8 == 0 &&
           tile.rows % (subgroups / across * matrix.rows) == 0 &&
           tile.columns % (across * matrix.columns) == 0 && tile.depth % matrix.depth == 0 &&
           subgroups * matrix.rows * matrix.columns <= results_room;
}

static int64_t count_tiles(product_size size, block_shape tile)
{
    return size.items * ceil_div(size.rows, tile.rows) * ceil_div(size.columns, tile.columns);
}

/* Enough to reach `wanted` groups, but none with a depth below `least_span`. */
static int64_t count_splits(int64_t groups, int64_t wanted, int64_t depth, int64_t least_span)
{
    int64_t fewest = max_int64(ceil_div(depth, LONGEST_SPAN), 1);
    return max_int64(min_int64(wanted / groups, depth / least_span), fewest);
}

static double estimate_cycles(product_size size, const tiling *way, int64_t tiles, int64_t splits)
{
    int64_t turns = ceil_div(tiles * splits, PROCESSORS);
    double steps = (double)ceil_div(ceil_div(size.depth, splits), way->tile.depth);
    int64_t storing = turns * way->tile.rows * way->tile.columns / RESULTS_PER_CYCLE;
    double partials = (double)(size.items * size.rows * size.columns) * (double)splits;
    return steps * (double)max_int64(turns * way->step_cycles, STEP_LATENCY) + (double)storing +
           (splits > 1 ? LAUNCH_CYCLES + partials / PARTIALS_PER_CYCLE : 0);
}

typedef struct contest {
    product_size size;
    product_method best;
    double cycles;
} contest;

static void try_tiling(contest *all, const shader *code, int group_size, const tiling *way)
{
    int64_t tiles = count_tiles(all->size, way->tile), tried = 0;
    for (int64_t groups = 0; groups <= BUSY_GROUPS; groups += PROCESSORS) {
        int64_t splits = count_splits(tiles, groups, all->size.depth, SHORTEST_SPAN);
        if (splits == tried)
            continue;
        tried = splits;
        double cycles = estimate_cycles(all->size, way, tiles, splits);
        if (all->best.shader && cycles >= all->cycles)
            continue;
        all->best = (product_method){code, group_size, way->tile, way->part, .splits = splits};
        all->cycles = cycles;
    }
}

static product_method choose_matrix_tile(block_shape matrix, product_size size)
{
    contest all = {.size = size};
    for (int i = 0; i < COUNT_OF(matrix_tilings); i++)
        try_tiling(&all, &product_matrices_shader, GROUP_SIZE, &matrix_tilings[i]);
    all.best.part = matrix;
    return all.best;
}

static product_method choose_tile(const gpu_traits *traits, const product_work *work,
                                  product_size size)
{
    if (traits->has_matrices && work->dtypes[PRODUCT_A] == WK_FLOAT16 &&
        work->dtypes[PRODUCT_B] == WK_FLOAT16)
        return choose_matrix_tile(traits->matrix, size);
    contest all = {.size = size};
    int number_size = work->dtypes[PRODUCT_A] == WK_FLOAT64 ? 8 : 4;
    for (const tiling *way = tilings; way < tilings + COUNT_OF(tilings); way++) {
        block_shape tile = way->tile;
        int threads = tile.rows / way->part.rows * (tile.columns / way->part.columns);
        if ((tile.rows + tile.columns) * tile.depth * number_size <= STAGED_BYTES)
            try_tiling(&all, &product_tile_shader, threads, way);
    }
    return all.best;
}

/* A split costs a launch, which is worth it if it saves each thread some trips to memory. */
static int64_t splits_by_trips(int64_t groups, int64_t depth, int64_t depth_of_trip)
{
    bool pays = depth > 16 * depth_of_trip;
    return count_splits(groups, pays ? BUSY_GROUPS : 0, depth, 4 * depth_of_trip);
}

static product_method strip_method(const shader *code, int rows, int depth, product_size size)
{
    block_shape tile = {rows, STRIP_COLUMNS, depth};
    return (product_method){code, GROUP_SIZE, tile,
                            .splits = splits_by_trips(count_tiles(size, tile), size.depth, depth)};
}

static product_method direct_method(product_size size)
{
    int64_t groups = groups_for(size.items * size.rows * ceil_div(size.columns, 4), GROUP_SIZE);
    return (product_method){&product_direct_shader, GROUP_SIZE, .tile = {1, 0, 4},
                            .splits = splits_by_trips(groups, size.depth, SHALLOW_DEPTH)};
}

product_method choose_product_method(const gpu_traits *traits, const product_work *work,
                                     product_size size)
{
    if (work->is_depthwise && work->form == ROWS_ARE_TAPS)
        return strip_method(&depthwise_weights_shader, DEPTHWISE_TAPS, STRIP_LANES, size);
    if (work->is_depthwise)
        return strip_method(&depthwise_shader, DEPTHWISE_PIXELS * STRIP_LANES, STRIP_LANES, size);
    bool is_thin = work->form == PLAIN_PRODUCT && min_int64(size.rows, size.columns) <= FEW_ROWS;
    if (!is_floating(work->dtypes[PRODUCT_C]) || (is_thin && size.depth <= SHALLOW_DEPTH))
        return direct_method(size);
    if (!is_thin || size.rows > FEW_ROWS)
        return choose_tile(traits, work, size);
    int rows = size.rows == 1 ? 1 : size.rows <= 4 ? 4 : FEW_ROWS;
    return strip_method(&product_few_rows_shader, rows, 4 * STRIP_LANES, size);
}
