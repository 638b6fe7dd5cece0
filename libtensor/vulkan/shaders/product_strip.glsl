/* Adds up the TILE_ROWS `sums` of the STRIP_LANES threads that share each quad of columns. */
#include "group.glsl"

const uint STRIP_QUADS = STRIP_COLUMNS / 4;

DEFINE_TEAM_REDUCTION(sum_lanes, number4, ADD)

/* The lanes are `spacing` threads apart. Each finishes one row. */
void finish_strip(uvec2 corner, uint spacing)
{
    uint lane = local_index() / spacing % STRIP_LANES;
    number4 own = number4(0);
    ROLLED (i, TILE_ROWS) {
        number4 total = sum_lanes(sums[0], STRIP_LANES, spacing);
        own = lane == i ? total : own;
        UNROLLED (n, TILE_ROWS - 1)
            sums[n] = sums[n + 1];
    }
    if (lane < TILE_ROWS)
        finish(corner.x + lane, corner.y, own);
}
