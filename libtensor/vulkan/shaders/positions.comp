#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "positions_args.h"

ARGS(positions_args);

void run()
{
    uint row = thread_index();
    if (row >= args.rows)
        return;
    uint low = 0, high = args.elements - 1;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (load_bits(args.ends, int(middle), 8) > row)
            high = middle;
        else
            low = middle + 1;
    }
    for (int d = int(args.rank) - 1; d >= 0; d--)
        store_bits(args.result, int(row * args.rank) + d, 8, take_coordinate(low, args.sizes[d]));
}
