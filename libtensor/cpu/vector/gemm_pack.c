/* Packing the right operand of a product into panels. A row is padded with zeros to whole vectors.
 */
#include "libtensor/cpu/simd/vec_transpose.h"
#include "libtensor/cpu/vector/gemm.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

static void copy_rows(real *to, int64_t width, strided_matrix b)
{
    for (int64_t k = 0; k < b.rows; k++, to += width) {
        const real *from = (const real *)b.data + k * b.row_stride;
        for (int64_t j = 0; j < b.columns; j += VEC_WIDTH)
            vec_store(to + j, vec_load_up_to(from + j, b.columns - j));
    }
}

/* Turns at most VEC_WIDTH columns of at most VEC_WIDTH adjacent numbers into rows. */
ALWAYS_INLINE void transpose_square(real *to, int64_t width, const real *from, int64_t stride,
                                    int64_t rows, int64_t columns)
{
    vec square[VEC_WIDTH];
#pragma GCC unroll 16
    for (int64_t j = 0; j < VEC_WIDTH; j++)
        square[j] = j < columns ? vec_load_up_to(from + j * stride, rows) : vec_splat(0);
    vec_transpose(square);
#pragma GCC unroll 16
    for (int64_t k = 0; k < VEC_WIDTH; k++) {
        if (k < rows)
            vec_store(to + k * width, square[k]);
    }
}

static void transpose_columns(real *to, int64_t width, strided_matrix b)
{
    vec buffer[STAGED_LENGTH];
    for (int64_t j = 0; j < b.columns; j += VEC_WIDTH) {
        for (int64_t k = 0; k < b.rows; k += VEC_WIDTH) {
            const real *from = shifted_matrix(b, j * b.column_stride + k).data;
            int64_t stride = b.column_stride;
            if (holds_halves(b.dtype)) {
                from = stage_square(
                    buffer, (half_lines){from, b.dtype, b.rows - k, 1, b.columns - j, stride, 0},
                    k);
                stride = STAGED_LENGTH;
            }
            real *corner = to + k * width + j;
            if (b.rows - k >= VEC_WIDTH && b.columns - j >= VEC_WIDTH)
                transpose_square(corner, width, from, stride, VEC_WIDTH, VEC_WIDTH);
            else
                transpose_square(corner, width, from, stride, b.rows - k, b.columns - j);
        }
    }
}

static void gather_elements(real *to, int64_t width, strided_matrix b)
{
    for (int64_t k = 0; k < b.rows; k++, to += width) {
        for (int64_t j = 0; j < b.columns; j += VEC_WIDTH) {
            vec row = vec_splat(0);
            for (int64_t lane = 0; lane < min_int64(VEC_WIDTH, b.columns - j); lane++)
                row[lane] = ((const real *)b.data)[k * b.row_stride + (j + lane) * b.column_stride];
            vec_store(to + j, row);
        }
    }
}

typedef struct packing {
    real *to;
    gemm_right layout;
    strided_matrix from;
} packing;

static void pack_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const packing *job = context;
    for (int64_t i = begin; i < end; i++) {
        strided_matrix panel =
            shifted_matrix(job->from, i * TILE_COLUMNS * job->from.column_stride);
        panel.columns = min_int64(TILE_COLUMNS, panel.columns - i * TILE_COLUMNS);
        real *to = job->to + i * job->layout.panel_stride;
        bool by_rows = panel.column_stride == 1 || panel.columns == 1;
        if (!by_rows && panel.row_stride == 1)
            transpose_columns(to, job->layout.row_stride, panel);
        else if (holds_halves(panel.dtype))
            widen_lines(to, job->layout.row_stride,
                        &(half_lines){panel.data, panel.dtype, panel.columns, panel.column_stride,
                                      panel.rows, panel.row_stride,
                                      LINES_AHEAD * panel.row_stride});
        else if (by_rows)
            copy_rows(to, job->layout.row_stride, panel);
        else
            gather_elements(to, job->layout.row_stride, panel);
    }
}

void gemm_pack_rows(real *packed, int64_t depth, int64_t first_row, strided_matrix part)
{
    gemm_right layout = gemm_packed(packed, depth, part.columns);
    packing job = {packed + first_row * layout.row_stride, layout, part};
    pack_panels(&job, 0, ceil_div(part.columns, TILE_COLUMNS), 0);
}

gemm_right gemm_pack(real *packed, strided_matrix b)
{
    gemm_pack_rows(packed, b.rows, 0, b);
    return gemm_packed(packed, b.rows, b.columns);
}

gemm_right gemm_pack_parallel(real *packed, strided_matrix b)
{
    packing job = {packed, gemm_packed(packed, b.rows, b.columns), b};
    int64_t grain = ceil_div(ELEMENTWISE_GRAIN, max_int64(job.layout.panel_stride, 1));
    parallel_for(ceil_div(b.columns, TILE_COLUMNS), grain, pack_panels, &job);
    return job.layout;
}
