/* Elementwise ops on integers and bools. The loops take whole blocks, so the compiler vectorises
 * them without code for a rest. */
#include "libtensor/cpu/integer_loops.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/cpu/simd/vec.h"

#if !defined(VARIANT_AVX512) && !defined(REAL_IS_DOUBLE)

/* A case of the switch on a step, from an expression in the unsigned a, b and c. */
#define LOOP(operation, result_type, expression)                                    \
    case operation:                                                                 \
        INDEPENDENT_ITERATIONS                                                      \
        for (int64_t i = 0; i < (count & -INTEGER_BLOCK); i++) {                    \
            __attribute__((unused)) lane a = first[i], b = second[i], c = third[i]; \
            ((result_type *)output)[i] = (result_type)(expression);                 \
        }                                                                           \
        break;

/* With its top bit flipped, an unsigned value has its order as a signed one. */
#define ORDERED(x) ((signed_lane)((x) ^ flip))
#define MAXIMUM(x, y) ((x) > (y) ? (x) : (y))
#define MINIMUM(x, y) ((x) < (y) ? (x) : (y))

/* All bits are set if x is negative. */
#define SIGN(x) ((lane)((signed_lane)(x) < 0 ? sign_bits : 0))

/* Products and shifts are made in `wide`, since C would make them in a signed int. */
#define BLOCK_LOOP(name, bits, wide)                                                             \
    static void name(const integer_step *step, void *output, const void *const *inputs,          \
                     int64_t count)                                                              \
    {                                                                                            \
        typedef uint##bits##_t lane;                                                             \
        typedef int##bits##_t signed_lane;                                                       \
        const lane *first = inputs[0], *second = inputs[1], *third = inputs[2];                  \
        const bool is_signed = dtypes[step->dtype].is_signed;                                    \
        const lane sign_bits = is_signed ? UINT##bits##_MAX : 0;                                 \
        const lane flip = is_signed ? 0 : (lane)INT##bits##_MIN;                                 \
        const uint8_t negates = step->negates;                                                   \
        switch (step->operation) {                                                               \
            LOOP(INTEGER_ADD, lane, a + b)                                                       \
            LOOP(INTEGER_SUB, lane, a - b)                                                       \
            LOOP(INTEGER_MUL, lane, (wide)a *b)                                                  \
            LOOP(INTEGER_NEG, lane, -a)                                                          \
            LOOP(INTEGER_ABS, lane, (a ^ SIGN(a)) - SIGN(a))                                     \
            LOOP(INTEGER_RELU, lane, a & ~SIGN(a))                                               \
            LOOP(INTEGER_LARGER, lane, (lane)MAXIMUM(ORDERED(a), ORDERED(b)) ^ flip)             \
            LOOP(INTEGER_SMALLER, lane, (lane)MINIMUM(ORDERED(a), ORDERED(b)) ^ flip)            \
            LOOP(INTEGER_CLAMP, lane,                                                            \
                 (lane)MINIMUM((signed_lane)MAXIMUM(ORDERED(a), ORDERED(b)), ORDERED(c)) ^ flip) \
            LOOP(INTEGER_AND, lane, (a & b))                                                     \
            LOOP(INTEGER_OR, lane, a | b)                                                        \
            LOOP(INTEGER_XOR, lane, a ^ b)                                                       \
            LOOP(INTEGER_NOT, lane, ~a)                                                          \
            LOOP(INTEGER_LEFT_SHIFT, lane, ((wide)a << b % (bits)) & -(lane)(b < (bits)))        \
            LOOP(INTEGER_RIGHT_SHIFT, lane,                                                      \
                 (((wide)(lane)(a ^ SIGN(a)) >> b % (bits)) & -(lane)(b < (bits))) ^ SIGN(a))    \
            LOOP(INTEGER_EQUAL, uint8_t, (a == b) ^ negates)                                     \
            LOOP(INTEGER_LESS, uint8_t, (ORDERED(a) < ORDERED(b)) ^ negates)                     \
        case INTEGER_WHERE:                                                                      \
            INDEPENDENT_ITERATIONS                                                               \
            for (int64_t i = 0; i < (count & -INTEGER_BLOCK); i++) {                             \
                lane a = first[i], b = second[i];                                                \
                ((lane *)output)[i] = ((const uint8_t *)third)[i] ? a : b;                       \
            }                                                                                    \
        }                                                                                        \
    }

// NOLINTBEGIN(readability-function-size, readability-function-cognitive-complexity): tables
BLOCK_LOOP(loop_8_bits, 8, uint32_t)
BLOCK_LOOP(loop_16_bits, 16, uint32_t)
BLOCK_LOOP(loop_32_bits, 32, uint32_t)
BLOCK_LOOP(loop_64_bits, 64, uint64_t)
// NOLINTEND(readability-function-size, readability-function-cognitive-complexity)

/* Any byte but 0 is true. */
static void loop_bools(const integer_step *step, void *output, const void *const *inputs,
                       int64_t count)
{
    typedef uint8_t lane;
    const lane *first = inputs[0], *second = inputs[1], *third = inputs[2];
    const lane negates = step->negates;
    switch (step->operation) {
    case INTEGER_MUL:
    case INTEGER_SMALLER:
        LOOP(INTEGER_AND, lane, MINIMUM(a, b) != 0)
    case INTEGER_ADD:
    case INTEGER_LARGER:
        LOOP(INTEGER_OR, lane, (a | b) != 0)
        LOOP(INTEGER_XOR, lane, !a != !b)
        LOOP(INTEGER_NOT, lane, !a)
        LOOP(INTEGER_EQUAL, lane, (!a == !b) ^ negates)
        LOOP(INTEGER_LESS, lane, (!a & (b != 0)) ^ negates)
        LOOP(INTEGER_CLAMP, lane, MINIMUM((lane)(a | b), c) != 0)
    default:
        loop_8_bits(step, output, inputs, count);
    }
}

/* Elements of any width are shifted 64 bits at a time, and lose what came in from their neighbours.
 * A sign bit less its shifted self is a run of ones, which fills the gap. */
static void shift_by_one_amount(const integer_step *step, void *output, const void *const *inputs,
                                int64_t count)
{
    typedef uint64_t words __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));
    const dtype_info *type = &dtypes[step->dtype];
    const uint64_t bits = 8 * (uint64_t)type->size, lane = UINT64_MAX >> (64 - bits),
                   ones = UINT64_MAX / lane;
    const uint64_t wanted = (uint64_t)load_integer(step->dtype, inputs[1]);
    const uint64_t amount = MINIMUM(wanted, bits - 1);
    const bool is_left = step->operation == INTEGER_LEFT_SHIFT;
    const uint64_t signs = !is_left && type->is_signed ? ones << (bits - 1) : 0;
    const uint64_t kept =
        wanted >= bits && !signs ? 0 : ones * (is_left ? lane << amount & lane : lane >> amount);
    const words *from = inputs[0];
    const int64_t vectors = (count & -INTEGER_BLOCK) * type->size / VEC_BYTES;
    for (int64_t i = 0; i < vectors; i++) {
        words x = from[i], sign = x & signs;
        ((words *)output)[i] =
            is_left ? x << amount & kept : (x >> amount & kept) | (sign - (sign >> amount)) << 1;
    }
}

integer_blocks PER_VARIANT(compute_integers);

void PER_VARIANT(compute_integers)(const integer_step *step, void *output,
                                   const void *const *inputs, int64_t count)
{
    static integer_blocks *const loops[] = {loop_8_bits, loop_16_bits, loop_32_bits, loop_64_bits};
    int width = __builtin_ctz((unsigned)dtypes[step->dtype].size);
    (step->dtype == WK_BOOL ? loop_bools
     : step->has_one_amount ? shift_by_one_amount
                            : loops[width])(step, output, inputs, count);
}

#endif
