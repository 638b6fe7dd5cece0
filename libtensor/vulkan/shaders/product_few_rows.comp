#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "product.glsl"
#include "product_blocks.glsl"
#include "product_results.glsl"

number4 sums[TILE_ROWS]; /* at most 8 */

#include "product_strip.glsl"

void multiply_rows(uvec2 corner, uint lane)
{
    const uint row_blocks = (TILE_ROWS + 3) / 4;
    block columns, rows[2];
    aim_block(columns, B, corner.y);
    UNROLLED (n, row_blocks)
        aim_block(rows[n], A, corner.x + 4 * n);
    UNROLLED (i, TILE_ROWS)
        sums[i] = number4(0);
    for (uint depth = depth_begin + 4 * lane; depth < depth_end; depth += 4 * STRIP_LANES) {
        number4 a[2][4], b[4];
        fetch_block(columns, B, depth);
        UNROLLED (n, row_blocks)
            fetch_block(rows[n], A, depth);
        unpack_block(columns, B, b);
        UNROLLED (n, row_blocks)
            unpack_block(rows[n], A, a[n]);
        UNROLLED (i, TILE_ROWS) {
            UNROLLED (k, 4)
                sums[i] += a[i / 4][k][i % 4] * b[k];
        }
    }
}

/* A few rows, as in decoding. Reading B takes all the time, so a group shares out the depth of a
 * strip of it, with neighbouring threads on neighbours in memory. */
void run()
{
    uint spacing = is_outer_denser(B) ? STRIP_QUADS : 1;
    uint lane = local_index() / spacing % STRIP_LANES;
    uint quad = spacing == 1 ? local_index() / STRIP_LANES : local_index() % STRIP_QUADS;
    uvec2 corner = enter_tile() + uvec2(0, 4 * quad);
    multiply_rows(corner, lane);
    finish_strip(corner, spacing);
}
