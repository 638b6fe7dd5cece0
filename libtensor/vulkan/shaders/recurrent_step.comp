#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "recurrent_step.glsl"

void run()
{
    bool has_unit = enter_step(), projects = args.directions[0].unprojected != 0;
    int step = args.first_step;

    /* These loads are under way during the product. */
    vec4 from_x = vec4(0);
    float h = 0, c = 0;
    if (has_unit && (PHASE == PHASE_PROJECTION || !projects))
        h = load_state(args.h_in, args.state);
    if (has_unit && PHASE != PHASE_PROJECTION) {
        enter_cell();
        from_x = load_gates(way.sums, row_of(step), GATES);
        c = IS_LSTM ? load_state(args.c_in, args.hidden) : 0;
    }
    vec4 product = multiply_step(has_unit);
    if (!has_unit)
        return;
    if (PHASE == PHASE_RESET) {
        store_gates(way.sums, row_of(step), GATES, from_x + product);
        reset_state(step, from_x.x + product.x, h);
        return;
    }
    float new_h = product.x;
    if (PHASE == PHASE_CELL) {
        new_h = advance(step, from_x, RESETS_FIRST != 0 ? vec4(0, 0, product.x, 0) : product, h, c);
        if (IS_LSTM)
            store_state(args.c_out, args.hidden, c);
    }
    if (PHASE == PHASE_CELL && projects)
        store_unit(way.unprojected, row_of(step), args.hidden, new_h);
    else
        store_state(args.h_out, args.state, emit(step, h, new_h));
}
