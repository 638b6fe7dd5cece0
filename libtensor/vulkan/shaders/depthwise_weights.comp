#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "product.glsl"
#include "product_results.glsl"

#include "depthwise.glsl"

number4 sums[TILE_ROWS];

#include "product_strip.glsl"

/* The gradient of the weights. A thread takes a few taps of a quad of channels, and the lanes of a
 * quad share out the pixels. */
void run()
{
    uvec2 corner = enter_tile() + uvec2(0, local_index() % STRIP_QUADS * 4);
    ivec4 a_columns = column_offsets(A, corner.y), b_columns = column_offsets(B, corner.y);
    ivec4 taps[TILE_ROWS];
    UNROLLED (i, TILE_ROWS) {
        taps[i] = outer_place(A, corner.x + i);
        sums[i] = number4(0);
    }
    for (uint pixel = depth_begin + local_index() / STRIP_QUADS; pixel < depth_end;
         pixel += STRIP_LANES) {
        number4 grad = load_columns(B, depth_place(B, pixel), b_columns), values[TILE_ROWS];
        ivec4 place = depth_place(A, pixel);
        UNROLLED (i, TILE_ROWS)
            values[i] = load_columns(A, taps[i] + place, a_columns);
        UNROLLED (i, TILE_ROWS)
            sums[i] = fma(values[i], grad, sums[i]);
    }
    finish_strip(corner, STRIP_QUADS);
}
