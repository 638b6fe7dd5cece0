/* Reading and writing elements. A dtype or size should be a CONSTANT, so that the driver keeps only
 * its branch. An offset counts elements. */

/* The values of wk_dtype. */
const uint WK_BOOL = 0, WK_UINT8 = 1, WK_INT8 = 2, WK_UINT16 = 3, WK_INT16 = 4, WK_UINT32 = 5,
           WK_INT32 = 6, WK_UINT64 = 7, WK_INT64 = 8, WK_FLOAT16 = 9, WK_BFLOAT16 = 10,
           WK_FLOAT32 = 11, WK_FLOAT64 = 12;

// clang-format off
#define POINTER(name, type, alignment) \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) buffer name { type value; }
// clang-format on

POINTER(Bits8, uint8_t, 1);
POINTER(Bits16, uint16_t, 2);
POINTER(Bits32, uint, 4);
POINTER(Bits64, uint64_t, 8);
POINTER(Bits2x32, uvec2, 8);
POINTER(Bits4x32, uvec4, 16);

address element_at(address data, int offset, uint size)
{
    return data + uint64_t(int64_t(offset) * int64_t(size));
}

uint size_of(uint dtype)
{
    return dtype <= WK_INT8                                                   ? 1
           : dtype <= WK_INT16 || dtype == WK_FLOAT16 || dtype == WK_BFLOAT16 ? 2
           : dtype <= WK_INT32 || dtype == WK_FLOAT32                         ? 4
                                                                              : 8;
}

/* An element of `size` bytes, whatever it means. */
uint64_t load_bits(address data, int offset, uint size)
{
    address place = element_at(data, offset, size);
    if (size == 8)
        return Bits64(place).value;
    if (size == 4)
        return Bits32(place).value;
    return size == 2 ? uint(Bits16(place).value) : uint(Bits8(place).value);
}

void store_bits(address data, int offset, uint size, uint64_t bits)
{
    address place = element_at(data, offset, size);
    if (size == 8)
        Bits64(place).value = bits;
    else if (size == 4)
        Bits32(place).value = uint(bits);
    else if (size == 2)
        Bits16(place).value = uint16_t(uint(bits));
    else
        Bits8(place).value = uint8_t(uint(bits));
}

/* For bool and the integers. A uint64 keeps its bits, and a store wraps around. The sign is
 * extended by arithmetic, since Mesa 22 compares a widened int with a constant wrongly. */
int64_t decode_integer(const uint64_t bits, const uint dtype)
{
    bool is_signed = dtype == WK_INT8 || dtype == WK_INT16 || dtype == WK_INT32;
    uint64_t sign = is_signed ? 1ul << 8 * size_of(dtype) - 1 : 0;
    return dtype == WK_BOOL ? int64_t(bits != 0) : int64_t((bits ^ sign) - sign);
}

uint64_t encode_integer(const int64_t value, const uint dtype)
{
    return dtype == WK_BOOL ? uint64_t(value != 0) : uint64_t(value);
}

int64_t load_integer(address data, int offset, uint dtype)
{
    return decode_integer(load_bits(data, offset, size_of(dtype)), dtype);
}

void store_integer(address data, int offset, uint dtype, int64_t value)
{
    store_bits(data, offset, size_of(dtype), encode_integer(value, dtype));
}

float widen_half(uint bits, uint dtype)
{
    return dtype == WK_FLOAT16 ? unpackHalf2x16(bits).x : uintBitsToFloat(bits << 16);
}

/* To nearest, with ties to even, which packHalf2x16 does not promise. */
uint narrow_to_half(float value, uint dtype)
{
    uint bits = floatBitsToUint(value), magnitude = bits & 0x7fffffffu;
    bool is_nan = magnitude > 0x7f800000u;
    if (dtype == WK_BFLOAT16)
        return is_nan ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
    uint rebased = magnitude - ((127u - 15u) << 23);
    uint rounded = magnitude < (127u - 14u) << 23 ? uint(roundEven(abs(value) * 16777216.0))
                                                  : (rebased + 0xfffu + (rebased >> 13 & 1u)) >> 13;
    return (bits >> 16 & 0x8000u) | (is_nan ? 0x7e00u : min(rounded, 0x7c00u));
}

#ifdef INT64
#define load load_integer
#define store store_integer
#else

/* For the floating dtypes. Only the float64 variant takes that one. */
number load(address data, int offset, uint dtype)
{
#ifdef FLOAT64
    if (dtype == WK_FLOAT64)
        return uint64BitsToDouble(Bits64(element_at(data, offset, 8)).value);
#endif
    if (dtype == WK_FLOAT32)
        return uintBitsToFloat(Bits32(element_at(data, offset, 4)).value);
    return widen_half(uint(Bits16(element_at(data, offset, 2)).value), dtype);
}

void store(address data, int offset, uint dtype, number value)
{
#ifdef FLOAT64
    if (dtype == WK_FLOAT64) {
        Bits64(element_at(data, offset, 8)).value = doubleBitsToUint64(value);
        return;
    }
#endif
    if (dtype == WK_FLOAT32)
        Bits32(element_at(data, offset, 4)).value = floatBitsToUint(float(value));
    else
        Bits16(element_at(data, offset, 2)).value = uint16_t(narrow_to_half(float(value), dtype));
}

/* Four neighbours in one access. Their address is a multiple of their size, or of 16. */
number4 load4(address data, int offset, uint dtype)
{
#ifdef FLOAT64
    return number4(load(data, offset, dtype), load(data, offset + 1, dtype),
                   load(data, offset + 2, dtype), load(data, offset + 3, dtype));
#else
    if (dtype == WK_FLOAT32)
        return uintBitsToFloat(Bits4x32(element_at(data, offset, 4)).value);
    uvec2 pairs = Bits2x32(element_at(data, offset, 2)).value;
    return vec4(widen_half(pairs.x, dtype), widen_half(pairs.x >> 16, dtype),
                widen_half(pairs.y, dtype), widen_half(pairs.y >> 16, dtype));
#endif
}

void store4(address data, int offset, uint dtype, number4 values)
{
#ifdef FLOAT64
    [[unroll]] for (int i = 0; i < 4; i++) store(data, offset + i, dtype, values[i]);
#else
    if (dtype == WK_FLOAT32)
        Bits4x32(element_at(data, offset, 4)).value = floatBitsToUint(values);
    else
        Bits2x32(element_at(data, offset, 2)).value =
            uvec2(narrow_to_half(values.x, dtype) | narrow_to_half(values.y, dtype) << 16,
                  narrow_to_half(values.z, dtype) | narrow_to_half(values.w, dtype) << 16);
#endif
}

#define INFINITY number(uintBitsToFloat(0x7f800000u))
#define NAN number(uintBitsToFloat(0x7fc00000u))
#endif
