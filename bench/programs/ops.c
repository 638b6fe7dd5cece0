/* wick_bench_ops: times single ops, and prints one line of JSON with each one's microseconds. An
 * op's name is the Python expression that torch_ops.py times for it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

#include "bench/measure.h"

enum {
    SIDE = 2048,
    SMALL_REPEATS = 1000 /* in one timing, so that the clock's own cost does not count */
};

static wk_tensor *small, *leaf, *a, *b, *row, *images;

/* X(function, the name, the call, repeats) */
#define OPS(X)                                                          \
    X(add_small, "small + small", wk_add(small, small), SMALL_REPEATS)  \
    X(add_recorded, "leaf + small", wk_add(leaf, small), SMALL_REPEATS) \
    X(add, "a + b", wk_add(a, b), 1)                                    \
    X(mul_row, "a * row", wk_mul(a, row), 1)                            \
    X(relu, "a.relu()", wk_relu(a), 1)                                  \
    X(exponential, "a.exp()", wk_exp(a), 1)                             \
    X(tangent, "a.tanh()", wk_tanh(a), 1)                               \
    X(sigmoid, "a.sigmoid()", wk_sigmoid(a), 1)                         \
    X(gelu, "gelu(a)", wk_gelu(a), 1)                                   \
    X(greater, "a > b", wk_gt(a, b), 1)                                 \
    X(sum, "a.sum()", wk_sum(a, WK_NO_DIMS, false), 1)                  \
    X(sum_columns, "a.sum(0)", wk_sum(a, WK_DIMS(0), false), 1)         \
    X(sum_rows, "a.sum(1)", wk_sum(a, WK_DIMS(1), false), 1)            \
    X(amax, "a.amax(1)", wk_amax(a, WK_DIMS(1), false), 1)              \
    X(argmax, "a.argmax(1)", wk_argmax(a, 1, false), 1)                 \
    X(variance, "a.var(1)", wk_var(a, WK_DIMS(1), 1, false), 1)         \
    X(softmax_columns, "a.softmax(0)", wk_softmax(a, 0), 1)             \
    X(softmax_rows, "a.softmax(1)", wk_softmax(a, 1), 1)                \
    X(log_softmax, "a.log_softmax(1)", wk_log_softmax(a, 1), 1)         \
    X(transpose, "a.t().contiguous()", wk_contiguous(wk_t(a)), 1)       \
    X(channels_last, "images.permute(0, 2, 3, 1).contiguous()",         \
      wk_contiguous(wk_permute(images, WK_DIMS(0, 2, 3, 1))), 1)        \
    X(swap_middle, "images.transpose(1, 2).contiguous()",               \
      wk_contiguous(wk_transpose(images, 1, 2)), 1)

/* Each result is freed at once, as Python frees it. */
#define DEFINE(function, name, call, repeats)  \
    static void function(void *unused)         \
    {                                          \
        (void)unused;                          \
        for (int i = 0; i < (repeats); i++) {  \
            wk_scope *scope = wk_scope_open(); \
            (void)(call);                      \
            wk_scope_close(scope);             \
        }                                      \
    }
OPS(DEFINE)

#define ROW(function, name, call, repeats) {function, name, repeats},
static const struct {
    void (*function)(void *unused);
    const char *name;
    int repeats;
} ops[] = {OPS(ROW)};

int main(int argc, char **argv)
{
    char *end = "";
    bool valid =
        argc == 5 && strcmp(argv[1], "--threads") == 0 && strcmp(argv[3], "--seconds") == 0;
    long threads = valid ? strtol(argv[2], &end, 10) : 0;
    double seconds = valid && !*end ? strtod(argv[4], &end) : -1;
    if (*end || threads < 1 || threads > INT32_MAX || !(seconds >= 0)) {
        fputs("usage: wick_bench_ops --threads N --seconds S\n", stderr);
        return 2;
    }
    wk_scope *program = wk_scope_open();
    wk_set_num_threads((int)threads);
    small = wk_randn(WK_DIMS(16), NULL);
    leaf = wk_requires_grad_(wk_clone(small), true);
    a = wk_randn(WK_DIMS(SIDE, SIDE), NULL);
    b = wk_randn_like(a, NULL);
    row = wk_randn(WK_DIMS(SIDE), NULL);
    images = wk_randn(WK_DIMS(16, 64, 56, 56), NULL);

    for (size_t i = 0; i < sizeof ops / sizeof *ops && wk_error() == WK_OK; i++) {
        double time = median_seconds(ops[i].function, NULL, seconds, FEWEST_CALLS);
        printf("%s\"%s\": %.4f", i ? ", " : "{", ops[i].name, time * 1e6 / ops[i].repeats);
    }
    puts("}");
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
