#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "product.glsl"
#include "product_blocks.glsl"
#include "product_results.glsl"
#include "product_rows.glsl"

/* A thread for each quad of results: for integers, and where a tile would be all but empty. */
void run()
{
    uint of_split = group_index();
    uint index = take_coordinate(of_split, args.across) * GROUP_SIZE + local_index();
    if (index >= args.items.size * args.rows.size * args.quads.size)
        return;
    uvec2 corner = enter_quad(index, of_split);
    multiply_rows(corner, 0, 4);
    finish(corner.x, corner.y, sums[0]);
}
