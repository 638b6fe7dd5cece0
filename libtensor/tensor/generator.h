/* The state of a generator. It is plain data, so assignment saves and restores it. */
#ifndef LIBTENSOR_TENSOR_GENERATOR_H
#define LIBTENSOR_TENSOR_GENERATOR_H

#include <stdint.h>

/* Each random op takes one stream: the endless series of bits that a seed and a number name. */
typedef struct random_state {
    uint64_t seed;
    uint64_t stream;
} random_state;

struct wk_generator {
    random_state state;
    enum {
        SEED_MISSING, /* a default generator before its first use */
        SEED_DERIVED,
        SEED_GIVEN
    } origin;
};

/* This thread's default generator, which gets a seed now if it has none. */
random_state *default_random_state(void);

/* Advances that generator, and returns the stream that it stood at. Kernels call this, and ops have
 * no state in their attributes, so traces compare equal and a replay draws new values. */
random_state take_random_stream(void);

/* Exchanges the state of `generator`, which may be NULL, with the default one. A call on each side
 * of an op makes it draw from `generator`. */
void swap_generator(struct wk_generator *generator);

#endif
