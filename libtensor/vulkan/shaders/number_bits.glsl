/* What follows from the format of `number`. */
#ifndef NUMBER_BITS_GLSL
#define NUMBER_BITS_GLSL

#ifdef FLOAT64
#define BY_PRECISION(for_float32, for_float64) (for_float64)
#define number_bits uint64_t
#define bits_of_number doubleBitsToUint64
#define number_of_bits uint64BitsToDouble
#else
#define BY_PRECISION(for_float32, for_float64) (for_float32)
#define number_bits uint
#define bits_of_number floatBitsToUint
#define number_of_bits uintBitsToFloat
#endif

#define FRACTION_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
#define SIGN_BIT (number_bits(1) << BY_PRECISION(31, 63))

bool has_sign_bit(const number x)
{
    return bits_of_number(x) >= SIGN_BIT;
}

number copy_sign(const number size, const number sign)
{
    return number_of_bits(bits_of_number(size) & ~SIGN_BIT | bits_of_number(sign) & SIGN_BIT);
}

/* For the exponent of a normal number. */
number two_to_the(const int n)
{
    return number_of_bits(number_bits(n + EXPONENT_BIAS) << FRACTION_BITS);
}

/* For up to twice such an exponent, where ldexp is undefined. */
number times_two_to_the(const number x, const int n)
{
    precise number scaled = x * two_to_the(n >> 1) * two_to_the(n - (n >> 1));
    return scaled;
}

/* |x| = result 2^exponent, for a finite x. */
uint64_t digits_of(const number x, out int exponent)
{
    number_bits bits = bits_of_number(x) & ~SIGN_BIT;
    int above_lowest = max(int(bits >> FRACTION_BITS) - 1, 0);
    exponent = above_lowest + 1 - EXPONENT_BIAS - FRACTION_BITS;
    return bits - (number_bits(above_lowest) << FRACTION_BITS);
}

/* The leading half of the digits, so that a product of two is exact. */
number leading_half(const number x)
{
    return number_of_bits(bits_of_number(x) & ~number_bits(0) << FRACTION_BITS / 2 + 1);
}

/* near - a b, where that is small, with no rounding of the product. fma need not be fused. */
number beyond_product(const number near, const number a, const number b)
{
    number a_high = leading_half(a), b_high = leading_half(b);
    precise number a_low = a - a_high, b_low = b - b_high;
    precise number rest = near - a_high * b_high - a_high * b_low - a_low * b_high - a_low * b_low;
    return rest;
}

#endif
