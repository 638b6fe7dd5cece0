/* Probability distributions, as in torch.distributions. Each function takes the parameters as
 * floating tensors, and all but the two _sample functions have gradients. */
#ifndef WICK_DISTRIBUTION_H
#define WICK_DISTRIBUTION_H

#include <wick/random.h>

WK_BEGIN_API

/* For `logits` [..., classes], one int64 class for each row: [...]. The logits need not be
 * normalised, and may be -inf. For probabilities, pass their wk_log. */
wk_tensor *wk_categorical_sample(wk_tensor *logits, wk_generator *generator);

/* The log-probabilities of the integer classes in `value`, which broadcasts with the rows. */
wk_tensor *wk_categorical_log_prob(wk_tensor *logits, wk_tensor *value);

/* The entropy of each row, in nats. */
wk_tensor *wk_categorical_entropy(wk_tensor *logits);

/* A normal sample for each element of `mean` and `std`, which broadcast. It has no gradient. In all
 * the normal functions a negative `std` is an error, except in a traced call, which cannot read it.
 */
wk_tensor *wk_normal_sample(wk_tensor *mean, wk_tensor *std, wk_generator *generator);

/* The same as mean + std * noise, through which gradients flow. */
wk_tensor *wk_normal_rsample(wk_tensor *mean, wk_tensor *std, wk_generator *generator);

/* The log-density at `value`. All three broadcast. */
wk_tensor *wk_normal_log_prob(wk_tensor *mean, wk_tensor *std, wk_tensor *value);

/* The entropy in nats, in the shape that `mean` and `std` broadcast to. */
wk_tensor *wk_normal_entropy(wk_tensor *mean, wk_tensor *std);

WK_END_API

#endif
