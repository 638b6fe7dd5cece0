#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "product.glsl"
#include "product_blocks.glsl"
#include "product_results.glsl"
#include "product_rows.glsl"
#include "product_strip.glsl"

/* A few rows, as in decoding. Reading B takes all the time, so a group shares out the depth of a
 * strip of it, with neighbouring threads on neighbours in memory. */
void run()
{
    uint spacing = is_read(B, READ_ALONG_OUTER) ? STRIP_QUADS : 1;
    uint lane = local_index() / spacing % STRIP_LANES;
    uint quad = spacing == 1 ? local_index() / STRIP_LANES : local_index() % STRIP_QUADS;
    uvec2 corner = enter_tile() + uvec2(0, 4 * quad);
    multiply_rows(corner, 4 * lane, 4 * STRIP_LANES);
    finish_strip(corner, spacing);
}
