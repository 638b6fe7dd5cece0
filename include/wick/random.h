/* Random numbers.
 *
 * Each thread has a default generator, which a NULL generator stands for. The values depend on the
 * seed and on the calls made since, never on the thread count. They are not PyTorch's values for
 * that seed. While a call is being traced, all its draws come from the default generator.
 *
 * A thread that has set no seed gets one of its own when it first draws. That depends on the last
 * wk_seed of any thread, on how many threads have got theirs since, and on the process's rank. With
 * no wk_seed at all, the first thread of rank 0 gets seed 0.
 *
 * In a forked child, such threads get new streams, which depend on the order of the forks. A thread
 * that has set a seed or a state keeps its stream, as in PyTorch, so all its children draw the same
 * numbers until they call wk_seed. */
#ifndef WICK_RANDOM_H
#define WICK_RANDOM_H

#include <wick/creation.h>

WK_BEGIN_API

/* Restarts this thread's default generator from `seed`, which gives the same numbers on any thread
 * and any rank. */
void wk_seed(uint64_t seed);

/* Sets this process's rank among several, which starts as 0, so that they draw different numbers
 * where they set no seed. It holds for this thread, and for those that have not drawn yet.
 * libwick_mpi calls it with the rank in MPI_COMM_WORLD. */
void wk_set_random_rank(uint64_t rank);

/* A generator of its own, for one thread to use at a time. */
wk_generator *wk_generator_new(uint64_t seed);

/* Restarts `generator` from `seed`. */
void wk_generator_seed(wk_generator *generator, uint64_t seed);

/* A copy of the generator's state, as an int64 vector that can be saved like any tensor. */
wk_tensor *wk_generator_get_state(const wk_generator *generator);

/* Returns `generator` to a state that wk_generator_get_state gave. */
wk_status wk_generator_set_state(wk_generator *generator, const wk_tensor *state);

/* Floating values drawn evenly from [0, 1). */
wk_tensor *wk_rand(wk_dims shape, const wk_tensor_opts *opts);

/* Floating values from the normal distribution with mean 0 and standard deviation 1. */
wk_tensor *wk_randn(wk_dims shape, const wk_tensor_opts *opts);

/* Whole numbers drawn evenly from [low, high), int64 by default. The dtype must hold them all. */
wk_tensor *wk_randint(int64_t low, int64_t high, wk_dims shape, const wk_tensor_opts *opts);

/* wk_rand with the shape of `x`, and by default its dtype. */
wk_tensor *wk_rand_like(wk_tensor *x, const wk_tensor_opts *opts);

/* wk_randn with the shape of `x`, and by default its dtype. */
wk_tensor *wk_randn_like(wk_tensor *x, const wk_tensor_opts *opts);

/* wk_randint with the shape of `x`, and by default its dtype. */
wk_tensor *wk_randint_like(wk_tensor *x, int64_t low, int64_t high, const wk_tensor_opts *opts);

/* The numbers from 0 to n - 1 in a random order, int64 by default. */
wk_tensor *wk_randperm(int64_t n, const wk_tensor_opts *opts);

/* Fills the floating tensor `x` with values drawn evenly from [low, high), and returns x. */
wk_tensor *wk_uniform_(wk_tensor *x, double low, double high, wk_generator *generator);

/* Fills the floating tensor `x` from a normal distribution, and returns x. */
wk_tensor *wk_normal_(wk_tensor *x, double mean, double std, wk_generator *generator);

/* For each of the floating `probabilities`, 1 with that probability and else 0, in their dtype. One
 * outside [0, 1] is an error. */
wk_tensor *wk_bernoulli(wk_tensor *probabilities, wk_generator *generator);

/* Fills `x`, of any dtype, with 1 at the probability `p` and else 0, and returns x. */
wk_tensor *wk_bernoulli_(wk_tensor *x, double p, wk_generator *generator);

/* Draws `num_samples` int64 indices for each row of `weights`, [classes] or [rows, classes]. The
 * weights must be finite and not negative, and a row's sum positive. Without `replacement` no index
 * comes twice, and those of weight 0 come only when no other is left. */
wk_tensor *wk_multinomial(wk_tensor *weights, int64_t num_samples, bool replacement,
                          wk_generator *generator);

/* Zeroes each element with the probability `p`, and scales the others by 1 / (1 - p). If `training`
 * is false or `p` is 0, it returns `x` itself. */
wk_tensor *wk_dropout(wk_tensor *x, double p, bool training);

/* wk_rand, wk_randn, wk_randint, wk_randperm and wk_multinomial with sizes that may be dynamic: see
 * wick/dynamic.h. */
wk_tensor *wk_rand_dynamic(wk_tensor *shape, const wk_tensor_opts *opts);
wk_tensor *wk_randn_dynamic(wk_tensor *shape, const wk_tensor_opts *opts);
wk_tensor *wk_randint_dynamic(wk_tensor *low, wk_tensor *high, wk_tensor *shape,
                              const wk_tensor_opts *opts);
wk_tensor *wk_randperm_dynamic(wk_tensor *n, const wk_tensor_opts *opts);
wk_tensor *wk_multinomial_dynamic(wk_tensor *weights, wk_tensor *num_samples, bool replacement,
                                  wk_generator *generator);

WK_END_API

#endif
