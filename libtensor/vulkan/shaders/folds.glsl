/* What each FOLD of reduce.comp keeps in a total of four numbers:
 *
 *     sum        the sum, and the sum of the shrunken terms in case that overflows
 *     product    the product
 *     extremes   the value, and its position in two digits that a float holds exactly
 *     squares    their sum, and those of the shrunken and of the grown terms
 *     powers     the size of the term that counts most, and the sum in units of that
 */
#include "elementary.glsl"

#if defined(FLOAT64)
#define SHRINK ldexp(1.0lf, -540)
#define GROW ldexp(1.0lf, 600)
#define LEAST_SAFE_TOTAL ldexp(1.0lf, -900)
#else
#define SHRINK uintBitsToFloat((127 - 80) << 23)
#define GROW uintBitsToFloat((127 + 86) << 23)
#define LEAST_SAFE_TOTAL uintBitsToFloat((127 - 80) << 23)
#endif

const bool FINDS_EXTREME = FOLD == FOLD_LARGEST || FOLD == FOLD_SMALLEST;
const uint NOWHERE = 1u << 31;

number4 found_at(number value, uint position)
{
    return number4(value, position >> 16, position & 0xffff, 0);
}

uint position_in(number4 total)
{
    return uint(total.y) << 16 | uint(total.z);
}

/* It makes the wanted extreme the largest, and is its own inverse. */
number ordered(number x)
{
#ifdef INT64
    x ^= DTYPE == WK_UINT64 ? int64_t(1ul << 63) : 0l;
    return FOLD == FOLD_SMALLEST ? ~x : x;
#else
    return FOLD == FOLD_SMALLEST ? -x : x;
#endif
}

/* NaN wins, and of equals the first does. */
bool wins(number4 a, number4 b)
{
    bool is_earlier = a.y < b.y || (a.y == b.y && a.z < b.z);
#ifndef INT64
    if (isnan(a.x) || isnan(b.x))
        return isnan(a.x) && (is_earlier || !isnan(b.x));
#endif
    return a.x > b.x || (a.x == b.x && is_earlier);
}

number4 total_of_nothing()
{
#ifdef INT64
    if (FINDS_EXTREME)
        return found_at(int64_t(1ul << 63), NOWHERE);
#else
    if (FINDS_EXTREME)
        return found_at(-INFINITY, NOWHERE);
    if (FOLD == FOLD_POWERS)
        return number4(value_of(args.operand) > 0 ? 0 : INFINITY, 0, 0, 0);
#endif
    return number4(FOLD == FOLD_PRODUCT ? 1 : 0, 0, 0, 0);
}

number4 total_of(number x, uint position)
{
    if (FINDS_EXTREME)
        return found_at(ordered(x), position);
#ifndef INT64
    precise number shrunken = x * SHRINK, grown = x * GROW;
    if (FOLD == FOLD_SQUARES)
        return number4(x * x, shrunken * shrunken, grown * grown, 0);
    if (FOLD == FOLD_POWERS)
        return number4(abs(x), 1, 0, 0);
    if (FOLD == FOLD_SUM)
        return number4(x, shrunken, 0, 0);
#endif
    return number4(x, 0, 0, 0);
}

#ifndef INT64
number4 combine_powers(number4 a, number4 b)
{
    number p = value_of(args.operand);
    bool keeps_a = p > 0 ? a.x > b.x : a.x < b.x;
    number4 kept = keeps_a ? a : b, other = keeps_a ? b : a;
    number share = kept.x == other.x ? 1 : pow_of(quotient_of(other.x, kept.x), p);
    return number4(kept.x, kept.y + other.y * share, 0, 0);
}
#endif

number4 combine(number4 a, number4 b)
{
    if (FINDS_EXTREME)
        return wins(a, b) ? a : b;
#ifndef INT64
    if (FOLD == FOLD_POWERS)
        return combine_powers(a, b);
#endif
    precise number4 total = FOLD == FOLD_PRODUCT ? number4(a.x * b.x, 0, 0, 0) : a + b;
    return number4(total.xy, FOLD == FOLD_SQUARES ? total.z : 0, 0);
}

#ifndef INT64
number result_of_squares(number4 total)
{
    number by = args.divisor_tensor != 0 ? load(args.divisor_tensor, 0, DTYPE) : 1;
    bool is_huge = isinf(total.x), is_tiny = total.x < LEAST_SAFE_TOTAL;
    number mean = quotient_of(is_huge ? total.y : is_tiny ? total.z : total.x, by);
    number unit = is_huge ? 1 / SHRINK : is_tiny ? 1 / GROW : 1;
    precise number result = (args.takes_root != 0 ? sqrt_of(mean) : mean * unit) * unit;
    return result;
}
#endif

number result_of(number4 total)
{
    if (FINDS_EXTREME)
        return ordered(total.x);
#ifndef INT64
    if (FOLD == FOLD_SQUARES)
        return result_of_squares(total);
    number operand = value_of(args.operand);
    if (FOLD == FOLD_SUM) {
        bool is_lost = isinf(total.x) || isnan(total.x);
        precise number result =
            quotient_of(is_lost ? total.y : total.x, operand) * (is_lost ? 1 / SHRINK : 1);
        return result;
    }
    if (FOLD == FOLD_POWERS)
        return total.x * pow_of(total.y, quotient_of(1, operand));
#endif
    return total.x;
}
