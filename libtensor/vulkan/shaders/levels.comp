#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "elementary.glsl"
#include "levels_args.h"

ARGS(levels_args);
CONSTANT(0, QUANTIZES);
CONSTANT(1, LANES);
CONSTANT(2, RESULT);
CONSTANT(3, INPUT);
CONSTANT(4, SCALE);
CONSTANT(5, ZERO);

#include "lanes.glsl"

DEFINE_LOCATE(locate, args.elements, 4)

number load_any(address data, int offset, uint dtype)
{
    if (dtype >= WK_FLOAT16)
        return load(data, offset, dtype);
    int64_t level = load_integer(data, offset, dtype);
    return dtype == WK_UINT64 ? number(uint64_t(level)) : number(level);
}

/* NaN becomes the lowest. */
number level_of(number x, number scale, number zero)
{
    number level = roundEven(quotient_of(x, scale)) + zero;
    return level > value_of(args.lowest) ? min(level, value_of(args.highest))
                                         : value_of(args.lowest);
}

void run()
{
    if (thread_index() >= args.elements.count)
        return;
    int at[4];
    locate(thread_index(), at);
    number scale = load(args.elements.data[2], at[2], SCALE);
    number zero = load_any(args.elements.data[3], at[3], ZERO);
    number4 values = number4(0);
    if (INPUT >= WK_FLOAT16)
        values = load_lanes(args.elements.data[1], at[1], INPUT);
    [[unroll]] for (int i = 0; i < LANES; i++)
    {
        number x =
            INPUT >= WK_FLOAT16 ? values[i] : load_any(args.elements.data[1], at[1] + i, INPUT);
        precise number result = QUANTIZES != 0 ? level_of(x, scale, zero) : (x - zero) * scale;
        values[i] = result;
    }
    if (RESULT >= WK_FLOAT16) {
        store_lanes(args.elements.data[0], at[0], RESULT, values);
        return;
    }
    [[unroll]] for (int i = 0; i < LANES; i++)
        store_integer(args.elements.data[0], at[0] + i, RESULT, int64_t(values[i]));
}
