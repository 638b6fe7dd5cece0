#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "product.glsl"
#include "product_results.glsl"

/* A thread for each quad of results: for integers, and where a tile would be all but empty. */
void run()
{
    uint of_split = group_index();
    uint index = take_coordinate(of_split, args.across) * GROUP_SIZE + local_index();
    if (index >= args.items.size * args.rows.size * args.quads.size)
        return;
    uvec2 at = enter_quad(index, of_split);
    ivec4 row = outer_place(A, at.x), columns[4];
    UNROLLED (i, 4)
        columns[i] = outer_place(B, at.y + i);
    number4 sums = number4(0);
    for (uint k = depth_begin; k < depth_end; k++) {
        number a = load(args.batch.data[A], row.w + depth_place(A, k).w, A_DTYPE);
        UNROLLED (i, 4)
            sums[i] += a * load(args.batch.data[B], columns[i].w + depth_place(B, k).w, B_DTYPE);
    }
    finish(at.x, at.y, sums);
}
