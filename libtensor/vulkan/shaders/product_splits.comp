#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "group.glsl"
#include "product.glsl"
#include "product_results.glsl"

/* Adds up the splits of a product. TILE_DEPTH threads share those of a quad. */

DEFINE_TEAM_REDUCTION(sum_lanes, number4, ADD)

void run()
{
    const uint spacing = GROUP_SIZE / TILE_DEPTH;
    uint count = args.items.size * args.rows.size * args.quads.size;
    uint index = group_index() * spacing + local_index() % spacing, lane = local_index() / spacing;
    uvec2 at = enter_quad(min(index, count - 1), 0);
    bool exists = index < count && at.x < phase.rows;
    number4 sums = number4(0);
    for (uint part = lane; exists && part < args.splits; part += TILE_DEPTH)
        sums += load4(partial_quad(part, at.x, at.y), 0, SUM_DTYPE);
    sums = sum_lanes(sums, TILE_DEPTH, spacing);
    if (!exists || lane > 0)
        return;
    if (at.y < args.columns)
        store_results(at.x, at.y, sums);
    else
        store(args.row_sums, int(at.x), C_DTYPE, sums.x);
}
