#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

/* A step's first launch starts with the product that takes the later step's gradients back to h. */
#include "recurrent_step.glsl"

void run()
{
    bool has_unit = enter_step();
    bool is_unprojected = PHASE == PHASE_CELL && args.directions[0].unprojected != 0;
    int step = args.first_step;

    /* These loads are under way during the product. */
    record past = record(vec4(0), 0, 0);
    float dh = 0, dc = 0, y_grad = 0;
    if (has_unit && !is_unprojected) {
        dh = load_state(args.h_in, args.state);
        y_grad = PHASE == PHASE_CELL || PHASE == PHASE_PROJECTION ? load_y_grad(step) : 0;
    }
    if (has_unit && (PHASE == PHASE_CELL || PHASE == PHASE_RESET)) {
        enter_cell();
        past = load_record(step);
        dc = IS_LSTM ? load_state(args.c_in, args.hidden) : 0;
    }
    float product = multiply_step(has_unit).x;
    if (!has_unit)
        return;
    if (PHASE == PHASE_RESET)
        retreat_reset(step, past, product, dh);
    else
        dh += product + y_grad;
    if (PHASE == PHASE_CELL) {
        retreat(step, past, dh, dc);
        if (IS_LSTM)
            store_state(args.c_out, args.hidden, dc);
    } else if (PHASE == PHASE_PROJECTION) {
        store_unit(way.projected_grad, row_of(step), args.state, is_running(step) ? dh : 0);
        dh = is_running(step) ? 0 : dh;
    }
    if (!is_unprojected)
        store_state(args.h_out, args.state, dh);
}
