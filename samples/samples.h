/* The sample table. Each row is a call of the public API and a description of its inputs. The same
 * rows drive the tests of gradients, instruction sets, strides, dtypes, memory, export and devices,
 * and `wick devices --test`. Those of large/ are for devices alone: they have the sizes and values
 * at which a GPU's kernels take other paths. */
#ifndef SAMPLES_SAMPLES_H
#define SAMPLES_SAMPLES_H

#include <wick/wick.h>

WK_BEGIN_API

enum {
    SAMPLE_NO_GRADIENT = 1 << 0, /* finite differences do not apply, as with wk_detach */
    SAMPLE_RANDOM = 1 << 1,      /* the result is random, so only shapes are compared */
    SAMPLE_FIXED_DTYPE = 1 << 2, /* it is written for float32 and float64 inputs alone */
    SAMPLE_FALLS_BACK = 1 << 3,  /* a device may leave it to the CPU */
    SAMPLE_EVERY_FORM = 1 << 4,  /* in large/: it is cheap enough for every form of comparison.h */
};

/* `inputs` lists tensors with spaces between: an optional dtype, sizes, and an optional range.
 *
 *     "[n,5] [5]:0.5..2 int64[n]:0..4 bool[3,1] []"
 *
 * With no dtype a tensor is floating, in whichever precision the test wants, and gets a gradient.
 * Its values lie from -2 to 2, apart from each other and from 0. Integers lie from 0 to 4, both
 * included. The sizes n and m are dynamic: the export is also run at other values than it saw. */
typedef struct sample {
    const char *name;
    wk_tensor *(*call)(wk_tensor *const *x); /* must not change its inputs */
    const char *inputs;
    unsigned flags;
} sample;

/* Defines the function of a sample from an expression in the inputs x[0], x[1] and so on. */
#define SAMPLE_CALL(name, ...)                  \
    static wk_tensor *name(wk_tensor *const *x) \
    {                                           \
        (void)x;                                \
        return __VA_ARGS__;                     \
    }

// clang-format off
#define SAMPLE(function, inputs) {#function, function, inputs, 0}
#define SAMPLE_WITH(function, inputs, flags) {#function, function, inputs, flags}
// clang-format on

/* The options of a tensor that a sample makes, which put it on the device that is being tried. */
#define ON_SAMPLE_DEVICE WK_OPTS(wk_tensor_opts, .device = sample_device)
extern wk_device sample_device;

/* The gradient of half the squared result of `call` for x[which], as a value that can be traced. */
wk_tensor *sample_gradient(wk_tensor *(*call)(wk_tensor *const *x), wk_tensor *const *x, int count,
                           int which);

/* The values of n and m in all but the export tests. */
enum {
    USUAL_N = 3,
    USUAL_M = 6
};

int sample_count(void);
const sample *sample_at(int index);
const sample *large_sample_at(int index);

/* The same arguments always give the same values. */
wk_tensors sample_inputs(const sample *row, wk_dtype floating, int64_t n, int64_t m);

/* The same values with their dimensions reversed in memory, gaps between them, and an offset. */
wk_tensor *with_odd_strides(wk_tensor *x);

/* Values of x's shape and device, under which no mistake in a gradient cancels out. */
wk_tensor *uneven_weights(const wk_tensor *x, wk_dtype dtype);

/* The sample's call as a function that can be traced. `row` is the sample. */
wk_tensors sample_forward(wk_tensors inputs, void *row);

WK_END_API

#endif
