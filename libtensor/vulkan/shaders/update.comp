#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "elementary.glsl"
#include "update_args.h"

ARGS(update_args);
CONSTANT(5, RULE);

#define OPERAND_COUNT 5
#include "operands.glsl"

#define option(name) value_of(args.name)

/* Each rule takes the states in the order of ops/update.h, and returns the direction that the
 * parameter moves against. */

number sgd(const number g, inout number velocity)
{
    if (FORM_2 == ABSENT)
        return g;
    velocity = fma(velocity, option(momentum), option(share) * g);
    return args.nesterov != 0 ? fma(velocity, option(momentum), g) : velocity;
}

number average_square(const number before, const number g)
{
    return fma(before, option(square_decay), option(square_share) * (g * g));
}

number adam(const number g, inout number mean, inout number square, inout number peak)
{
    mean = fma(mean, option(momentum), option(share) * g);
    square = average_square(square, g);
    peak = FORM_4 != ABSENT && peak > square ? peak : square;
    return mean / fma(sqrt_of(peak), option(root_scale), option(eps));
}

number rmsprop(const number g, inout number square, inout number velocity, inout number mean)
{
    square = average_square(square, g);
    mean = fma(mean, option(square_decay), option(square_share) * g);
    number step = g / (sqrt_of(FORM_4 != ABSENT ? square - mean * mean : square) + option(eps));
    velocity = FORM_3 != ABSENT ? fma(velocity, option(momentum), step) : step;
    return velocity;
}

number adagrad(const number g, inout number sum)
{
    sum += g * g + option(square_offset);
    return g / (sqrt_of(sum) + option(eps));
}

void run()
{
    if (!find_run())
        return;
    number4 p = load_numbers(0, FORM_0), grads = load_numbers(1, FORM_1);
    number4 a = load_numbers(2, FORM_2), b = load_numbers(3, FORM_3), c = load_numbers(4, FORM_4);
    FOR_EACH_LANE (i) {
        number g = args.maximize != 0 ? -grads[i] : grads[i];
        g = option(weight_decay) != 0 ? fma(p[i], option(weight_decay), g) : g;
        number direction = RULE == SGD_RULE       ? sgd(g, a[i])
                           : RULE == ADAM_RULE    ? adam(g, a[i], b[i], c[i])
                           : RULE == RMSPROP_RULE ? rmsprop(g, a[i], b[i], c[i])
                                                  : adagrad(g, a[i]);
        p[i] = fma(direction, -option(lr), option(kept) * p[i]);
    }
    store_numbers(0, FORM_0, p);
    if (FORM_2 != ABSENT)
        store_numbers(2, FORM_2, a);
    if (FORM_3 != ABSENT)
        store_numbers(3, FORM_3, b);
    if (FORM_4 != ABSENT)
        store_numbers(4, FORM_4, c);
}
