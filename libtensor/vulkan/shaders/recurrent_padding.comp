#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

/* Writes zeros past each sequence's length into `y`, whose steps have `state` elements. */
#include "recurrent_place.glsl"

void run()
{
    uint row = thread_index() / args.state;
    if (row >= args.steps * args.batch)
        return;
    direction = 0;
    unit = thread_index() % args.state;
    sequence = row % args.batch;
    enter_sequence();
    int step = int(row / args.batch);
    if (!is_running(step))
        store(args.y, place_in_y(step), WK_FLOAT32, 0);
}
