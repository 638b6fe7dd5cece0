/* Between numbers and the bits of elements, which have zeros above them when they are read. */

#ifdef INT64
#define decode decode_integer
#define encode encode_integer
#else

/* From a floating dtype. */
number decode(const uint64_t bits, const uint dtype)
{
#ifdef FLOAT64
    if (dtype == WK_FLOAT64)
        return uint64BitsToDouble(bits);
#endif
    return dtype == WK_FLOAT32 ? uintBitsToFloat(uint(bits)) : widen_half(uint(bits), dtype);
}

/* To any dtype. Out of an integer's range, it gives what the CPU does. */
uint64_t encode(const number x, const uint dtype)
{
    const number limit = 9223372036854775808.0;
#ifdef FLOAT64
    if (dtype == WK_FLOAT64)
        return doubleBitsToUint64(x);
#endif
    if (dtype >= WK_FLOAT16)
        return dtype == WK_FLOAT32 ? floatBitsToUint(float(x)) : narrow_to_half(float(x), dtype);
    if (dtype == WK_BOOL)
        return uint64_t(!(x == 0));
    if (dtype == WK_UINT64 && x >= limit && x < 2 * limit)
        return uint64_t(x);
    return x >= -limit && x < limit ? uint64_t(int64_t(x)) : 1ul << 63;
}

#endif
