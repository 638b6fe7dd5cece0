#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "recurrent_held.glsl"

float sum_over_team(const float share)
{
    return team_sum(vec4(share), LANES).x;
}

void run()
{
    enter_layer(true);
    float dh = 0, dc = 0, fetched_y_grad = 0;
    record fetched = record(vec4(0), 0, 0);
    if (leads) {
        dh = load_state(args.h_in, args.hidden);
        dc = IS_LSTM ? load_state(args.c_in, args.hidden) : 0;
        fetched = load_record(args.end_step - 1);
        fetched_y_grad = load_y_grad(args.end_step - 1);
    }
    for (int step = args.end_step - 1; step >= args.first_step; step--) {
        uint vector = first_vector_of(step);
        record past = fetched;
        dh += fetched_y_grad;
        if (leads && step > args.first_step) {
            fetched = load_record(step - 1);
            fetched_y_grad = load_y_grad(step - 1);
        }
        vec4 grads = leads ? retreat(step, past, dh, dc) : vec4(0);
        UNROLLED (g, GATES)
            publish(vector + g, grads[g]);
        barrier();
        if (RESETS_FIRST != 0) {
            float reset_grad = sum_over_team(multiply_held(vector + 2, 0).z);
            publish(vector, leads ? retreat_reset(step, past, reset_grad, dh) : 0);
            barrier();
        }
        vec4 shares = multiply_held(vector, 1);
        dh += sum_over_team(shares.x + shares.y + (RESETS_FIRST != 0 ? 0 : shares.z + shares.w));
    }
    if (leads)
        store_state(args.h_out, args.hidden, dh);
    if (leads && IS_LSTM)
        store_state(args.c_out, args.hidden, dc);
}
