#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* Each element gets the words of the stream that it gets on the CPU: see cpu/philox.h. A block has
 * the first word of each of its counters, then each second one, and so on. So a thread takes one
 * counter, or two for draws of 64 bits, and has an element in each quarter of the block. */

#include "angles.glsl"
#include "random_args.h"

ARGS(random_args);
CONSTANT(0, DRAW);
CONSTANT(1, DTYPE);
CONSTANT(2, WORDS); /* of one draw */

const uint QUARTER = COUNTERS_PER_BLOCK / WORDS;

uvec4 philox(const uint counter)
{
    uvec4 words = uvec4(counter, 0, unpackUint2x32(args.stream));
    uvec2 key = unpackUint2x32(args.seed), high, low;
    [[unroll]] for (int i = 0; i < 10; i++)
    {
        umulExtended(words.xz, uvec2(0xD2511F53u, 0xCD9E8D57u), high, low);
        words = uvec4(high.y ^ words.y ^ key.x, low.y, high.x ^ words.w ^ key.y, low.x);
        key += uvec2(0x9E3779B9u, 0xBB67AE85u);
    }
    return words;
}

/* In [0, 1). */
number4 units_of(const u64vec4 bits)
{
    return BY_PRECISION(vec4(uvec4(bits) >> 8), dvec4(bits >> 11)) * two_to_the(-FRACTION_BITS - 1);
}

/* The Box-Muller transform, which pairs the two halves of a block. */
number4 normals_of(const number4 units)
{
    number4 normals;
    [[unroll]] for (int i = 0; i < 2; i++)
    {
        number sine, cosine, radius = sqrt_of(-2 * log_of(1 - units[i]));
        find_sine_and_cosine(4 * QUARTER_TURN * units[i + 2], sine, cosine);
        normals[i] = radius * cosine;
        normals[i + 2] = radius * sine;
    }
    return normals;
}

/* The comparison is in integers, so that a float32 meets all 53 bits. */
bool comes_true(const uint64_t bits, const number probability)
{
    if (!(probability >= 0 && probability <= 1))
        report_fault(0, 0, 0, 0);
    return bits >> 11 < uint64_t(ceil(probability * two_to_the(53)));
}

void store_draw(const int at, const uint64_t bits, const number draw, const number x)
{
    number scale = value_of(args.scale), limit = value_of(args.limit);
    precise number value = value_of(args.offset) + scale * draw;
    if (DRAW == DRAW_UNIFORM) {
        value = value < limit ? value : limit;
    } else if (DRAW == DRAW_BERNOULLI) {
        value = number(comes_true(bits, x));
    } else if (DRAW == DRAW_DROPOUT) {
        number factor = draw >= limit ? scale : 0;
        store(args.factors, at, DTYPE, factor);
        value = x * factor;
    }
    if (DRAW == DRAW_INTEGERS)
        store_bits(args.results, at, 8, args.low + bits % args.range);
    else
        store(args.results, at, DTYPE, value);
}

void run()
{
    uint thread = thread_index();
    uvec4 places = thread / QUARTER * 4 * QUARTER + thread % QUARTER + uvec4(0, 1, 2, 3) * QUARTER;
    number4 inputs = number4(0);
    if (DRAW == DRAW_DROPOUT || DRAW == DRAW_BERNOULLI) {
        [[unroll]] for (int i = 0; i < 4; i++) inputs[i] =
            load(args.inputs, int(min(places[i], args.count - 1)), DTYPE);
    }
    u64vec4 bits = philox(thread * WORDS);
    if (WORDS == 2)
        bits |= u64vec4(philox(thread * WORDS + 1)) << 32;
    number4 draws = DRAW == DRAW_NORMAL ? normals_of(units_of(bits)) : units_of(bits);
    [[unroll]] for (int i = 0; i < 4; i++)
    {
        if (places[i] < args.count)
            store_draw(int(places[i]), bits[i], draws[i], inputs[i]);
    }
}
