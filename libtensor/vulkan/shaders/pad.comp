#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "pad_args.h"
#include "runs.glsl"

ARGS(pad_args);

/* The item of the input that a place outside it repeats. */
uint repeated_item(uint place, int before, uint size)
{
    if (args.mode == PAD_REPLICATE || size == 1)
        return int(place) < before ? 0 : size - 1;
    uint period = args.mode == PAD_CIRCULAR ? size : 2 * (size - 1), phase = place % period;
    phase += (phase < uint(before) ? period : 0) - uint(before);
    return phase < size ? phase : period - phase;
}

void run()
{
    uint index = thread_index();
    if (index >= args.count)
        return;
    address to = element_at(args.to, int(index), args.run_bytes);
    int from = 0;
    for (uint d = 0; d < args.rank; d++) {
        uint place = take_coordinate(index, args.dims[d].size);
        uint item = place - uint(args.dims[d].before);
        if (item >= args.dims[d].from_size) {
            if (args.mode == PAD_CONSTANT) {
                store_run(
                    to, args.run_bytes,
                    uvec4(args.constant[0], args.constant[1], args.constant[2], args.constant[3]));
                return;
            }
            item = repeated_item(place, args.dims[d].before, args.dims[d].from_size);
        }
        from += int(item) * args.dims[d].from_stride;
    }
    move_run(to, element_at(args.from, from, args.element_size), args.run_bytes);
}
