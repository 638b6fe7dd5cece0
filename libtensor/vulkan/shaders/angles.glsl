/* Trigonometric and hyperbolic functions and their inverses, on the terms of elementary.glsl. */
#ifndef ANGLES_GLSL
#define ANGLES_GLSL

#include "elementary.glsl"

#define QUARTER_TURN number(1.5707963267948966LF)
#define WINDOW_WORDS BY_PRECISION(4, 6)

/* The bits of 2 / pi from a place on, where the point is at 64. The words are moved into position
 * step by step, since an index that varies would take them out of the registers. */
void find_bits_of_two_over_pi(const int place, out uint window[WINDOW_WORDS])
{
    // clang-format off
    uint words[] = {0, 0, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u,
        0x3c439041u, 0xfe5163abu, 0xdebbc561u,
#ifdef FLOAT64
        0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u,
        0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
        0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u,
        0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u,
        0x56033046u, 0xfc7b6babu,
#endif
    };
    // clang-format on
    [[unroll]] for (int power = BY_PRECISION(2, 5); power >= 0; power--)
    {
        bool moves = (place / 32 & 1 << power) != 0;
        [[unroll]] for (int i = 0; i < words.length() - 1; i++)
        {
            uint later = words[min(i + (1 << power), words.length() - 1)];
            words[i] = moves ? later : words[i];
        }
    }
    [[unroll]] for (int i = 0; i < WINDOW_WORDS; i++) window[i] =
        uint(packUint2x32(uvec2(words[i + 1], words[i])) >> 32 - place % 32);
}

/* Payne and Hanek's reduction, for a finite a > 1/2. It multiplies a's digits by just those bits of
 * 2 / pi that give less than a turn, so it is as good for huge angles as for small ones. */
number beyond_quarter_turns(const number a, out uint quarters)
{
    int exponent;
    uvec2 digits = unpackUint2x32(digits_of(a, exponent));
    uint window[WINDOW_WORDS];
    find_bits_of_two_over_pi(exponent + 62, window);
    uint64_t carry = 0, high = 0, low = 0;
    [[unroll]] for (int i = WINDOW_WORDS - 1; i >= 0; i--)
    {
        uint64_t word = window[i];
        uint64_t sum = digits.x * word + uint(carry);
        carry = (carry >> 32) + (sum >> 32) + digits.y * word;
        low = low >> 32 | high << 32;
        high = high >> 32 | sum << 32;
    }
    quarters = uint(high + (1ul << 61) >> 62);
    uint64_t flip = uint64_t(int64_t(high << 2) >> 63);
    number rest =
        number((high << 2 | low >> 62) ^ flip) + number(low << 2 ^ flip) * two_to_the(-64);
    return rest * (flip != 0 ? -QUARTER_TURN : QUARTER_TURN) * two_to_the(-64);
}

void find_sine_and_cosine(const number x, out number sine, out number cosine)
{
    uint quarters = 0;
    number r = abs(x) < INFINITY ? abs(x) : NAN;
    if (r > QUARTER_TURN / 2)
        r = beyond_quarter_turns(r, quarters);
    number odd = fma(r * r * r, sine_curve(r * r), r), even = fma(r * r, cosine_curve(r * r), 1);
    sine = ((quarters & 1) != 0 ? even : odd) * ((quarters & 2) != 0 != has_sign_bit(x) ? -1 : 1);
    cosine = ((quarters & 1) != 0 ? odd : even) * ((quarters + 1 & 2) != 0 ? -1 : 1);
}

number atan2_of(const number y, const number x)
{
    number rise = abs(y), run = abs(x);
    bool is_steep = rise > run;
    number slope = quotient_of(is_steep ? run : rise, is_steep ? rise : run);
    slope = rise == run ? number(run != 0) : slope; /* also zeros and infinities */
    number angle = fma(slope * slope * slope, atan_curve(slope * slope), slope);
    angle = is_steep ? QUARTER_TURN - angle : angle;
    return copy_sign(has_sign_bit(x) ? 2 * QUARTER_TURN - angle : angle, y);
}

/* The cosine for a sine, and the reverse. */
number other_leg(const number x)
{
    precise number square = (1 - x) * (1 + x);
    return sqrt_of(square);
}

number sinh_of(const number x)
{
    number grown = expm1_of(abs(x));
    return copy_sign(abs(x) < 20 ? 0.5 * (grown + grown / (grown + 1)) : scaled_exp(abs(x), 0, -1),
                     x);
}

number cosh_of(const number x)
{
    number rising = scaled_exp(abs(x), 0, -1);
    return abs(x) < 20 ? rising + 0.25 / rising : rising;
}

/* log(1 + t), except that a large x, whose square could overflow in t, gives log(2 x). */
number log1p_or_log_of_twice(const number t, const number x)
{
    return log1p_of(x > 1e9 ? x - 1 : t) + (x > 1e9 ? number(0.6931471805599453LF) : 0);
}

number asinh_of(const number x)
{
    return copy_sign(log1p_or_log_of_twice(abs(x) + x * x / (1 + sqrt_of(1 + x * x)), abs(x)), x);
}

number acosh_of(const number x)
{
    precise number t = x - 1 + sqrt_of(x - 1) * sqrt_of(x + 1);
    return log1p_or_log_of_twice(t, x);
}

number atanh_of(const number x)
{
    return abs(x) > 1 ? NAN : copy_sign(0.5 * log1p_of(2 * abs(x) / (1 - abs(x))), x);
}

#endif
