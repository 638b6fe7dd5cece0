/* Folding integers and bools. The largest is found in their own width, and all else in int64. */
#include "libtensor/cpu/integer_loops.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/cpu/simd/vec.h"

#if !defined(VARIANT_AVX512) && !defined(REAL_IS_DOUBLE)

/* The terms as int64: where they lie if they are that already, and else in `buffer`. */
static const int64_t *read_terms(int64_t *buffer, wk_dtype dtype, const char *from, int64_t stride,
                                 int64_t count)
{
    if (dtype == WK_INT64 && stride == sizeof *buffer)
        return (const int64_t *)from;
    dtypes[dtype].load_integers(buffer, from, stride, count);
    return buffer;
}

INLINED int64_t combine(bool multiplies, int64_t a, int64_t b)
{
    return (int64_t)(multiplies ? (uint64_t)a * (uint64_t)b : (uint64_t)a + (uint64_t)b);
}

INLINED void fold_wide(accumulator *totals, term_block block, bool multiplies, int64_t flip)
{
    int64_t buffer[REDUCTION_TILE];
    if (block.lines > block.length || (block.lines >= 16 && block.stride < block.step)) {
        for (int64_t i = 0; i < block.length; i++) {
            const int64_t *terms = read_terms(buffer, block.dtype, block.data + i * block.step,
                                              block.stride, block.lines);
            INDEPENDENT_ITERATIONS
            for (int64_t j = 0; j < block.lines; j++)
                totals[j].integer = combine(multiplies, totals[j].integer, terms[j] ^ flip);
        }
        return;
    }
    for (int64_t j = 0; j < block.lines; j++) {
        int64_t total = totals[j].integer;
        for (int64_t first = 0; first < block.length; first += REDUCTION_TILE) {
            int64_t count = min_int64(block.length - first, REDUCTION_TILE);
            const int64_t *terms =
                read_terms(buffer, block.dtype, block.data + j * block.stride + first * block.step,
                           block.step, count);
#pragma GCC unroll 2
            for (int64_t i = 0; i < count; i++)
                total = combine(multiplies, total, terms[i] ^ flip);
        }
        totals[j].integer = total;
    }
}

#define LARGER(x, y) ((x) > (y) ? (x) : (y))

/* `across` takes the whole vectors of lines that lie side by side, and returns how many lines that
 * makes. `along` takes any one line, and a dense one as two halves that may overlap. */
#define EXTREME_LOOPS(across, along, lane, lowest)                                          \
    static int64_t across(accumulator *totals, const term_block *block, int64_t flip)       \
    {                                                                                       \
        lane best[REDUCTION_TILE];                                                          \
        const int64_t lines = block->lines & -(int64_t)(VEC_BYTES / sizeof(lane));          \
        for (int64_t j = 0; j < lines; j++)                                                 \
            best[j] = lowest;                                                               \
        for (int64_t i = 0; i < block->length; i++) {                                       \
            const lane *terms = (const lane *)(block->data + i * block->step);              \
            for (int64_t j = 0; j < lines; j++)                                             \
                best[j] = LARGER(best[j], (lane)(terms[j] ^ (lane)flip));                   \
        }                                                                                   \
        for (int64_t j = 0; j < lines; j++) {                                               \
            KEEP_SCALAR;                                                                    \
            totals[j].integer = max_int64(totals[j].integer, best[j]);                      \
        }                                                                                   \
        return lines;                                                                       \
    }                                                                                       \
    static int64_t along(const char *line, int64_t step, int64_t length, int64_t flip)      \
    {                                                                                       \
        const int64_t width = VEC_BYTES / sizeof(lane);                                     \
        const bool is_dense = step == sizeof(lane) && length >= width;                      \
        const int64_t half = (is_dense ? (length + 1) / 2 + width - 1 : 0) & -width;        \
        const lane *low = (const lane *)line, *high = low + (is_dense ? length - half : 0); \
        lane best = lowest;                                                                 \
        for (int64_t i = 0; i < half; i++) {                                                \
            lane a = (lane)(low[i] ^ (lane)flip), b = (lane)(high[i] ^ (lane)flip);         \
            lane larger = LARGER(a, b);                                                     \
            best = LARGER(best, larger);                                                    \
        }                                                                                   \
        for (int64_t i = 0; !is_dense && i < length; i++) {                                 \
            KEEP_SCALAR;                                                                    \
            best = LARGER(best, (lane)(*(const lane *)(line + i * step) ^ (lane)flip));     \
        }                                                                                   \
        return best;                                                                        \
    }

// NOLINTBEGIN(bugprone-signed-char-misuse): these bytes are numbers
EXTREME_LOOPS(across_8_bits, along_8_bits, int8_t, INT8_MIN)
// NOLINTEND(bugprone-signed-char-misuse)
EXTREME_LOOPS(across_16_bits, along_16_bits, int16_t, INT16_MIN)
EXTREME_LOOPS(across_32_bits, along_32_bits, int32_t, INT32_MIN)
EXTREME_LOOPS(across_64_bits, along_64_bits, int64_t, INT64_MIN)

static void fold_largest(accumulator *totals, const term_block *block, int64_t flip)
{
    static int64_t (*const across[])(accumulator *, const term_block *, int64_t) = {
        across_8_bits, across_16_bits, across_32_bits, across_64_bits};
    static int64_t (*const along[])(const char *, int64_t, int64_t, int64_t) = {
        along_8_bits, along_16_bits, along_32_bits, along_64_bits};
    int size = dtypes[block->dtype].size, width = __builtin_ctz((unsigned)size);
    int64_t j = block->stride == size && block->lines * size >= VEC_BYTES
                    ? across[width](totals, block, flip)
                    : 0;
    for (; j < block->lines; j++)
        totals[j].integer =
            max_int64(totals[j].integer, along[width](block->data + j * block->stride, block->step,
                                                      block->length, flip));
}

integer_fold PER_VARIANT(fold_integers);

void PER_VARIANT(fold_integers)(accumulator *totals, const term_block *block,
                                integer_fold_kind kind, int64_t flip)
{
    if (kind == INTEGER_LARGEST)
        fold_largest(totals, block, flip);
    else if (kind == INTEGER_PRODUCT)
        fold_wide(totals, *block, true, flip);
    else
        fold_wide(totals, *block, false, flip);
}

#endif
