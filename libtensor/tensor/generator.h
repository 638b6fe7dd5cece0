/* The state of a generator. It is plain data, so assignment saves and restores it. */
#ifndef LIBTENSOR_TENSOR_GENERATOR_H
#define LIBTENSOR_TENSOR_GENERATOR_H

#include <stdint.h>

struct wk_generator;

/* Each random op takes one stream: the endless series of bits that a seed and a number name. */
typedef struct random_state {
    uint64_t seed;
    uint64_t stream;
} random_state;

/* This thread's default generator. */
random_state *default_random_state(void);

/* Advances that generator, and returns the stream that it stood at. Kernels call this, and ops have
 * no state in their attributes, so traces compare equal and a replay draws new values. */
random_state take_random_stream(void);

/* Exchanges the state of `generator`, which may be NULL, with the default one. A call on each side
 * of an op makes it draw from `generator`. */
void swap_generator(struct wk_generator *generator);

#endif
