/* Philox4x32-10, from "Parallel Random Numbers: As Easy as 1, 2, 3" by Salmon and others. Any block
 * of a stream is computed from its number alone, so threads can share a stream in any way. */
#ifndef LIBTENSOR_CPU_PHILOX_H
#define LIBTENSOR_CPU_PHILOX_H

#include "libtensor/tensor/generator.h"

enum {
    PHILOX_LANES = 64, /* counters side by side, so that the compiler can vectorise a round */
    PHILOX_BLOCK = 4 * PHILOX_LANES,
    PHILOX_ROUNDS = 10
};

static inline void philox_round(uint32_t *words, uint32_t key0, uint32_t key1)
{
    uint32_t *a = words, *b = a + PHILOX_LANES, *c = b + PHILOX_LANES, *d = c + PHILOX_LANES;
    for (int i = 0; i < PHILOX_LANES; i++) {
        uint64_t first = (uint64_t)a[i] * 0xD2511F53U, second = (uint64_t)c[i] * 0xCD9E8D57U;
        a[i] = (uint32_t)(second >> 32) ^ b[i] ^ key0;
        c[i] = (uint32_t)(first >> 32) ^ d[i] ^ key1;
        b[i] = (uint32_t)second;
        d[i] = (uint32_t)first;
    }
}

/* Stores PHILOX_BLOCK words. */
static inline void philox_block(random_state source, int64_t block, uint32_t *words)
{
    uint64_t first = (uint64_t)block * PHILOX_LANES;
    for (int i = 0; i < PHILOX_LANES; i++) {
        words[i] = (uint32_t)first + (uint32_t)i;
        words[PHILOX_LANES + i] = (uint32_t)(first >> 32);
        words[2 * PHILOX_LANES + i] = (uint32_t)source.stream;
        words[3 * PHILOX_LANES + i] = (uint32_t)(source.stream >> 32);
    }
    for (uint32_t round = 0; round < PHILOX_ROUNDS; round++)
        philox_round(words, (uint32_t)source.seed + round * 0x9E3779B9U,
                     (uint32_t)(source.seed >> 32) + round * 0xBB67AE85U);
}

/* The 64 bits of two words. */
static inline uint64_t join_words(const uint32_t *words)
{
    return (uint64_t)words[1] << 32 | words[0];
}

/* A number in [0, 1). */
static inline double unit_double(uint64_t bits)
{
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

#endif
