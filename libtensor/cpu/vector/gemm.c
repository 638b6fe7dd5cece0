/* The loops around the register tile. */
#include "libtensor/cpu/vector/gemm.h"

#include "libtensor/cpu/vector/tile.h"
#include "libtensor/os/parallel.h"

/* A block of A stays in the second-level cache while the panels of B pass over it. */
enum {
    BLOCK_DEPTH = 512,
    BLOCK_ROWS = 32 * TILE_ROWS,
    BLOCK_COLUMNS = 512 /* of a C whose sums wait for an activation, or in the room for halves */
};

/* The rows that are left after the whole tiles go in tiles of 4, 2 and 1. */
ALWAYS_INLINE void run_strip_of(const tile_strip *strip, int vectors)
{
    int64_t rows = strip->problem.rows, left = rows % TILE_ROWS;
    if (left == 2 && rows > TILE_ROWS)
        left += TILE_ROWS; /* two tiles of 4 keep the CPU busier than one of 6 and one of 2 */
    tile_run(strip, 0, rows - left, TILE_ROWS, vectors);
    tile_run(strip, rows - left, rows - left % 4, 4, vectors);
    tile_run(strip, rows - left % 4, rows - left % 2, 2, vectors);
    tile_run(strip, rows - left % 2, rows, 1, vectors);
}

static __attribute__((noinline)) void run_strip(const tile_strip *strip)
{
    int64_t vectors = ceil_div(strip->problem.columns, VEC_WIDTH);
    if (vectors == 1)
        run_strip_of(strip, 1);
#if VEC_REGISTERS == 32
    else if (vectors == 2)
        run_strip_of(strip, 2);
    else if (vectors == 3)
        run_strip_of(strip, 3);
#endif
    else
        run_strip_of(strip, TILE_VECTORS);
}

/* Leaves at most `count` rows, from `first` on. */
static void keep_rows(gemm_problem *p, int64_t first, int64_t count)
{
    p->rows = min_int64(count, p->rows - first);
    if (p->a.table)
        p->a.table += first * p->a.segments;
    else
        p->a.data = element_at(p->a.data, first * p->a.row_stride, p->a.dtype);
    p->c = element_at(p->c, first * p->c_stride, p->c_dtype);
    if (p->addend)
        p->addend += first * p->addend_stride;
    if (p->kept)
        p->kept += first * p->c_stride;
}

static void keep_panels(gemm_problem *p, int64_t first, int64_t count)
{
    int64_t column = first * TILE_COLUMNS;
    p->columns = min_int64(count * TILE_COLUMNS, p->columns - column);
    p->b.data = element_at(p->b.data, first * p->b.panel_stride, p->b.dtype);
    p->c = element_at(p->c, column, p->c_dtype);
    if (p->bias)
        p->bias += column;
    if (p->addend)
        p->addend += column;
    if (p->kept)
        p->kept += column;
}

static uintptr_t b_moved_by(const gemm_problem *p, int64_t offset)
{
    return (uintptr_t)p->b.data + (uintptr_t)(offset * stored_size(p->b.dtype));
}

static void choose_what_to_fetch(tile_strip *strip, uintptr_t next_b)
{
    const gemm_problem *p = &strip->problem;
    /* One tile reads B as one stream, which the CPU follows best unaided. */
    if (p->rows <= TILE_ROWS / 2)
        next_b = (uintptr_t)p->b.data;
    strip->next = p->upcoming ? (uintptr_t)p->upcoming : next_b;
    strip->share_size =
        (uintptr_t)(p->upcoming ? p->upcoming_step : CACHE_LINE * strip->segment_count * p->depth);
    strip->share_mask = p->upcoming ? UINTPTR_MAX : LINES_IN_B_ROW - 1;
    strip->line_step = CACHE_LINE;
    if (!p->upcoming && p->b.row_stride > TILE_COLUMNS) { /* B is read in place */
        strip->share_size = CACHE_LINE;
        strip->line_step = (uintptr_t)(p->b.row_stride * stored_size(p->b.dtype));
    }
}

/* An odd number of vectors spreads lines over the cache's sets. */
static int64_t spread_stride(int64_t length)
{
    return round_up_to_vectors(length) | VEC_WIDTH;
}

/* The room holds the sums, if there are several blocks, and then a block of A either way round. */
static int64_t room_for_sums(int64_t rows, int64_t columns, int64_t depth)
{
    return depth <= BLOCK_DEPTH
               ? 0
               : min_int64(rows, BLOCK_ROWS) * spread_stride(min_int64(columns, BLOCK_COLUMNS));
}

int64_t gemm_room_count(int64_t rows, int64_t columns, int64_t depth)
{
    return room_for_sums(rows, columns, depth) + spread_stride(min_int64(rows, BLOCK_ROWS)) *
                                                     spread_stride(min_int64(depth, BLOCK_DEPTH));
}

static void widen_a(gemm_problem *p)
{
    gemm_left a = p->a;
    bool by_columns = a.row_stride == 1 && a.step != 1 && p->rows > 1;
    half_lines lines =
        by_columns
            ? (half_lines){a.data, a.dtype, p->rows, 1, p->depth, a.step, LINES_AHEAD * a.step}
            : (half_lines){a.data,
                           a.dtype,
                           p->depth,
                           a.step,
                           p->rows,
                           a.row_stride,
                           LINES_AHEAD * a.row_stride};
    int64_t stride = spread_stride(lines.length);
    widen_lines(p->room, stride, &lines);
    p->a = (gemm_left){p->room, by_columns ? 1 : stride, .step = by_columns ? stride : 1};
}

/* It moves `block` from panel to panel. */
static void run_block(tile_strip *block)
{
    gemm_problem *p = &block->problem;
    if (holds_halves(p->a.dtype))
        widen_a(p);
    uintptr_t next_rows = b_moved_by(p, block->segment_count * p->depth * p->b.row_stride);
    int64_t left = p->columns;
    for (; left > TILE_COLUMNS; left -= TILE_COLUMNS) {
        p->columns = TILE_COLUMNS;
        choose_what_to_fetch(block, b_moved_by(p, p->b.panel_stride));
        run_strip(block);
        keep_panels(p, 1, 1);
    }
    p->columns = left;
    choose_what_to_fetch(block, next_rows);
    run_strip(block);
}

/* The size of the fewest even parts, of at most `limit`, that make up `count`. */
static int64_t even_part(int64_t count, int64_t limit)
{
    return count <= limit ? count : ceil_div(count, ceil_div(count, limit));
}

static int64_t depth_of(const gemm_problem *p)
{
    return max_int64(p->depth * (p->a.table ? p->a.segments : 1), 1);
}

/* The first block adds the bias and the addend, the others accumulate, and the last one clamps. */
static void run_depth_blocks(const gemm_problem *p)
{
    int64_t segments = p->a.table ? p->a.segments : 1;
    if (segments * p->depth <= BLOCK_DEPTH) {
        run_block(&(tile_strip){*p, .segment_count = segments});
        return;
    }
    gemm_problem unfinished = *p;
    unfinished.clamps = false;
    if (holds_halves(p->c_dtype)) {
        unfinished.c = p->room;
        unfinished.c_stride = spread_stride(p->columns);
        unfinished.c_dtype = REAL_DTYPE;
        unfinished.room += p->rows * unfinished.c_stride;
    }
    int64_t depth = even_part(p->depth, BLOCK_DEPTH);
    int64_t together = depth < p->depth ? 1 : even_part(segments, BLOCK_DEPTH / depth);
    for (int64_t s = 0; s < segments; s += together) {
        for (int64_t k = 0; k < p->depth; k += depth) {
            bool is_last = s + together >= segments && k + depth >= p->depth;
            tile_strip block = {*(is_last ? p : &unfinished),
                                .segment_count = min_int64(together, segments - s)};
            gemm_problem *part = &block.problem;
            part->room = unfinished.room;
            part->depth = min_int64(depth, p->depth - k);
            part->b.data = element_at(p->b.data, (s * p->depth + k) * p->b.row_stride, p->b.dtype);
            if (p->a.table) {
                part->a.table += s;
                part->a.offset += k * p->a.step;
            } else {
                part->a.data = element_at(p->a.data, k * p->a.step, p->a.dtype);
            }
            if (s > 0 || k > 0) {
                part->bias = NULL;
                part->addend = unfinished.c;
                part->addend_stride = unfinished.c_stride;
            }
            run_block(&block);
        }
    }
}

void activate_rows(const bound_row *activation, real *x, const real *kept, int64_t rows,
                   int64_t columns, int64_t stride)
{
    int64_t together = columns == stride ? rows : 1;
    for (int64_t row = 0; row < rows; row += together)
        activate(activation, x + row * stride, kept ? kept + row * stride : NULL,
                 together * columns);
}

void gemm(const gemm_problem *problem)
{
    int64_t rows =
        even_part(ceil_div(problem->rows, TILE_ROWS), BLOCK_ROWS / TILE_ROWS) * TILE_ROWS;
    int64_t panels = ceil_div(problem->columns, TILE_COLUMNS), together = panels;
    if (problem->activation || (holds_halves(problem->c_dtype) && depth_of(problem) > BLOCK_DEPTH))
        together = even_part(panels, BLOCK_COLUMNS / TILE_COLUMNS);
    for (int64_t row = 0; row < problem->rows; row += rows) {
        for (int64_t panel = 0; panel < panels; panel += together) {
            gemm_problem part = *problem;
            keep_rows(&part, row, rows);
            keep_panels(&part, panel, together);
            run_depth_blocks(&part);
            if (part.activation)
                activate_rows(part.activation, part.c, part.kept, part.rows, part.columns,
                              part.c_stride);
        }
    }
}

/* C in rectangles, one for each thread. */
typedef struct grid {
    const gemm_problem *problem;
    int64_t rows, panels; /* of each rectangle */
    int64_t across;       /* how many lie side by side */
} grid;

/* The grid whose rectangles have the least to compute and to fetch. */
static grid choose_grid(const gemm_problem *p, int threads)
{
    enum {
        FETCH_COST = 2 * VEC_WIDTH /* of a number, in multiply-adds */
    };
    int64_t least = INT64_MAX, panels = ceil_div(p->columns, TILE_COLUMNS);
    grid best = {p, p->rows, panels, 1};
    for (int64_t across = 1; across <= min_int64(threads, panels); across++) {
        grid g = {p, ceil_div(ceil_div(p->rows, threads / across), 2) * 2, ceil_div(panels, across),
                  0};
        g.across = ceil_div(panels, g.panels);
        int64_t columns = min_int64(g.panels * TILE_COLUMNS, p->columns);
        /* The ops that follow share out C by rows, so they fetch what others wrote in theirs. */
        int64_t handed_over = 2 * g.rows * columns * (g.across - 1) / g.across / depth_of(p);
        int64_t cost = g.rows * columns + FETCH_COST * (g.rows + columns + handed_over);
        if (cost < least) {
            least = cost;
            best = g;
        }
    }
    return best;
}

static void run_rectangles(void *context, int64_t begin, int64_t end, int worker)
{
    const grid *g = context;
    for (int64_t i = begin; i < end; i++) {
        gemm_problem part = *g->problem;
        if (part.room)
            part.room += worker * gemm_room_count(part.rows, part.columns, depth_of(&part));
        keep_rows(&part, i / g->across * g->rows, g->rows);
        keep_panels(&part, i % g->across * g->panels, g->panels);
        gemm(&part);
    }
}

void gemm_parallel(const gemm_problem *problem)
{
    /* A product of few rows waits for B as long as a whole tile would compute. */
    int64_t outputs = max_int64(problem->rows, TILE_ROWS) * round_up_to_vectors(problem->columns);
    int threads = parallel_range_count(outputs, ceil_div(GEMM_GRAIN, depth_of(problem)));
    if (threads == 1 || problem->rows == 0) {
        gemm(problem);
        return;
    }
    grid g = choose_grid(problem, threads);
    parallel_for(ceil_div(problem->rows, g.rows) * g.across, 1, run_rectangles, &g);
}
