#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "runs.glsl"
#include "taps_args.h"

ARGS(taps_args);

uint own_signal, own_run;

address place_in(address data, int items, int item)
{
    return element_at(data, int((own_signal * items + item) * args.runs.size + own_run),
                      args.run_bytes);
}

address place_in_ring(int instant)
{
    uint64_t capacity = args.capacity;
    uint64_t position = Bits64(args.clock).value * args.rate % capacity + capacity;
    return place_in(args.ring, args.capacity, int((position + int64_t(instant)) % capacity));
}

/* The ring has room for the history and the block, so no thread writes what another reads. */
void run()
{
    own_signal = thread_index();
    if (own_signal >= args.count)
        return;
    own_run = take_coordinate(own_signal, args.runs);
    int item = int(take_coordinate(own_signal, args.items));
    if (item >= args.result_length) {
        int instant = args.block_length - (int(args.items.size) - item);
        move_run(place_in_ring(instant), place_in(args.block, args.block_length, instant),
                 args.run_bytes);
        return;
    }
    uint window = item, tap = take_coordinate(window, args.taps);
    int instant = int(window) * args.stride + int(tap) * args.dilation - args.history;
    move_run(place_in(args.result, args.result_length, item),
             instant < 0 ? place_in_ring(instant)
                         : place_in(args.block, args.block_length, instant),
             args.run_bytes);
}
