/* Initialisers. Each overwrites the floating tensor `x`, also one that requires a gradient, without
 * recording that, and returns x. A NULL generator means the thread's default one.
 *
 * For a weight of two or more dimensions, [outputs, inputs, kernel...], fan_in is inputs times the
 * kernel's elements, and fan_out is outputs times them. */
#ifndef WICK_INIT_H
#define WICK_INIT_H

#include <wick/creation.h>

WK_BEGIN_API

/* The gain that suits "linear", "sigmoid", "tanh", "relu", "selu", a convolution such as "conv2d",
 * or "leaky_relu", which alone reads `negative_slope`. It is NaN on failure. */
double wk_calculate_gain(const char *nonlinearity, double negative_slope);

/* Even or normal values with the deviation gain * sqrt(2 / (fan_in + fan_out)). */
wk_tensor *wk_xavier_uniform_(wk_tensor *x, double gain, wk_generator *generator);
wk_tensor *wk_xavier_normal_(wk_tensor *x, double gain, wk_generator *generator);

typedef struct wk_kaiming_opts {
    size_t struct_size;
    double a;                 /* 0: the negative slope of a leaky ReLU */
    const char *nonlinearity; /* "leaky_relu": for wk_calculate_gain */
    wk_generator *generator;  /* NULL */
    bool fan_out;             /* false: use fan_out in place of fan_in */
} wk_kaiming_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_kaiming_opts_init(wk_kaiming_opts *opts, size_t size);

/* Even or normal values with the deviation gain / sqrt(fan_in). */
wk_tensor *wk_kaiming_uniform_(wk_tensor *x, const wk_kaiming_opts *opts);
wk_tensor *wk_kaiming_normal_(wk_tensor *x, const wk_kaiming_opts *opts);

/* `gain` times a random matrix whose rows, or columns if those are fewer, are orthonormal. All
 * dimensions after the first count as one. */
wk_tensor *wk_orthogonal_(wk_tensor *x, double gain, wk_generator *generator);

/* Normal values that are held to [low, high]. These are values, not multiples of `std`; PyTorch's
 * defaults are -2 and 2. */
wk_tensor *wk_trunc_normal_(wk_tensor *x, double mean, double std, double low, double high,
                            wk_generator *generator);

WK_END_API

#endif
