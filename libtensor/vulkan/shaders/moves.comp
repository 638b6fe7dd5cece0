#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "moves_args.h"
#include "runs.glsl"

ARGS(moves_args);

uint find_own_move()
{
    uint own = 0;
    [[unroll]] for (uint step = 16; step > 0; step /= 2)
    {
        if (own + step < args.count && args.moves[own + step].first_group <= group_index())
            own += step;
    }
    return own;
}

void run()
{
    uint own = find_own_move();
    uint index = (group_index() - args.moves[own].first_group) * GROUP_SIZE + local_index();
    if (index >= args.moves[own].count)
        return;
    int to = 0, from = 0;
    [[unroll]] for (uint d = 0; d < MOVE_DIMS; d++)
    {
        int at = int(d + 1 < MOVE_DIMS ? take_coordinate(index, args.moves[own].sizes[d]) : index);
        to += at * args.moves[own].to_strides[d];
        from += at * args.moves[own].from_strides[d];
    }
    move_run(element_at(args.moves[own].to, to, args.element_size),
             element_at(args.moves[own].from, from, args.element_size), args.moves[own].run_bytes);
}
