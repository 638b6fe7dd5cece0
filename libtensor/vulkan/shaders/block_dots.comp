#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "blocks_args.h"
#include "group.glsl"

ARGS(block_dots_args);

#include "blocks.glsl"

CONSTANT(2, ROWS);

DEFINE_TEAM_REDUCTION(team_sum, vec4, ADD)

const uint MOST_ROWS = 4, QUADS = CHUNK_LEVELS / 4;

/* Each element has four levels in its lowest bits. */
uvec4 load_chunk(uint row, uint term)
{
    if (BITS == 8)
        return Bits4x32(place_of_level(row, term)).value;
    return Bits2x32(place_of_level(row, term)).value.xxyy >> uvec4(0, 16, 0, 16);
}

/* Past the last filter or row, a team repeats that one and stores nothing. */
void add_chunk(inout vec4 sums[MOST_ROWS], uint first_filter, uint first_row, uint term)
{
    vec4 x[MOST_ROWS][QUADS];
    [[unroll]] for (uint r = 0; r < ROWS; r++)
    {
        uint start = min(first_row + r, args.rows - 1) * args.chunks * CHUNK_LEVELS + term;
        [[unroll]] for (uint q = 0; q < QUADS; q++) x[r][q] =
            load4(args.x, int(start + 4 * q), WK_FLOAT32);
    }
    [[unroll]] for (uint f = 0; f < TEAM_FILTERS; f++)
    {
        uint own = min(first_filter + f, args.weight.filters - 1);
        uvec4 levels = load_chunk(own, term);
        float zero = zero_at(own, term), scale = scale_at(own, term);
        vec4 dots = vec4(0);
        [[unroll]] for (uint q = 0; q < QUADS; q++)
        {
            vec4 steps = steps_in(levels[q], zero);
            [[unroll]] for (uint r = 0; r < ROWS; r++) dots[r] += dot(steps, x[r][q]);
        }
        [[unroll]] for (uint r = 0; r < ROWS; r++) sums[r][f] += dots[r] * scale;
    }
}

void run()
{
    uint member = local_index() & (args.team_size - 1);
    uint team = thread_index() >> findLSB(args.team_size);
    uint first_row = take_coordinate(team, args.row_tiles) * ROWS;
    uint first_filter = team * TEAM_FILTERS;
    vec4 sums[MOST_ROWS] = vec4[](vec4(0), vec4(0), vec4(0), vec4(0));
    for (uint chunk = member; chunk < args.chunks; chunk += args.team_size)
        add_chunk(sums, first_filter, first_row, chunk * CHUNK_LEVELS);
    [[unroll]] for (uint r = 0; r < ROWS; r++)
    {
        vec4 total = team_sum(sums[r], args.team_size);
        uint own = first_filter + member;
        if (member < TEAM_FILTERS && own < args.weight.filters && first_row + r < args.rows)
            store(args.y, int((first_row + r) * args.weight.filters + own), WK_FLOAT32,
                  total[member]);
    }
}
