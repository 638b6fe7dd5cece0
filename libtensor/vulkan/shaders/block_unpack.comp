#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "blocks_args.h"

ARGS(block_unpack_args);

#include "blocks.glsl"

void run()
{
    uint row = thread_index();
    if (row >= args.count)
        return;
    uint term = 4 * take_coordinate(row, args.quads);
    row += args.first_filter;
    uint bits = uint(load_bits(place_of_level(row, term), 0, BITS / 2));
    store4(args.to, int(4 * thread_index()), WK_FLOAT32,
           steps_in(bits, zero_at(row, term)) * scale_at(row, term));
}
