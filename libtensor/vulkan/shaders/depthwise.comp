#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "product.glsl"
#include "product_results.glsl"

#include "depthwise.glsl"

/* A thread takes a quad of channels of a few pixels. The group stages its weights and the places of
 * their taps, STRIP_LANES taps at a time. */

const uint QUADS = STRIP_COLUMNS / 4, PIXELS = TILE_ROWS / STRIP_LANES;

shared number4 weights[STRIP_LANES][QUADS + 1];
shared ivec4 taps[STRIP_LANES];

void stage_taps(uint first_column, uint first_tap)
{
    uint tap = local_index() % STRIP_LANES, quad = local_index() / STRIP_LANES;
    if (first_tap + tap >= depth_end)
        return;
    weights[tap][quad] = load_columns(B, depth_place(B, first_tap + tap),
                                      column_offsets(B, first_column + 4 * quad));
    if (quad == 0)
        taps[tap] = depth_place(A, first_tap + tap);
}

void run()
{
    uvec2 corner = enter_tile();
    if (corner.x >= phase.rows)
        return;
    uint quad = local_index() % QUADS, row = corner.x + local_index() / QUADS;
    ivec4 columns = column_offsets(A, corner.y + 4 * quad), pixels[PIXELS];
    number4 sums[PIXELS];
    UNROLLED (i, PIXELS) {
        pixels[i] = outer_place(A, row + i * STRIP_LANES);
        sums[i] = number4(0);
    }
    for (uint first = depth_begin; first < depth_end; first += STRIP_LANES) {
        barrier();
        stage_taps(corner.y, first);
        barrier();
        for (uint tap = 0; tap < min(depth_end - first, STRIP_LANES); tap++) {
            number4 values[PIXELS];
            UNROLLED (i, PIXELS)
                values[i] = load_columns(A, pixels[i] + taps[tap], columns);
            UNROLLED (i, PIXELS)
                sums[i] = fma(values[i], weights[tap][quad], sums[i]);
        }
    }
    ROLLED (i, PIXELS) {
        finish(row + i * STRIP_LANES, corner.y + 4 * quad, sums[0]);
        UNROLLED (n, PIXELS - 1)
            sums[n] = sums[n + 1];
    }
}
