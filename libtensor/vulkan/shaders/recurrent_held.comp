#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "recurrent_held.glsl"

void run()
{
    enter_layer(false);
    float h = 0, c = 0;
    vec4 fetched = vec4(0);
    if (leads) {
        h = load_state(args.h_in, args.hidden);
        c = IS_LSTM ? load_state(args.c_in, args.hidden) : 0;
        fetched = load_gates(way.sums, row_of(args.first_step), GATES);
    }
    for (int step = args.first_step; step < args.end_step; step++) {
        uint vector = first_vector_of(step);
        publish(vector, h);
        barrier();
        vec4 from_x = fetched;
        if (leads && step + 1 < args.end_step)
            fetched = load_gates(way.sums, row_of(step + 1), GATES);
        vec4 from_h = team_sum(multiply_held(vector, 0), LANES);
        if (RESETS_FIRST != 0) {
            publish(vector + 1, leads ? reset_state(step, from_x.x + from_h.x, h) : 0);
            barrier();
            from_h.z = team_sum(multiply_held(vector + 1, 0), LANES).z;
        }
        if (leads)
            h = emit(step, h, advance(step, from_x, from_h, h, c));
    }
    if (leads)
        store_state(args.h_out, args.hidden, h);
    if (leads && IS_LSTM)
        store_state(args.c_out, args.hidden, c);
}
