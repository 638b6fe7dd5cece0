/* wick_bench_half: times ops, plans and training steps in float32, and prints how many times as
 * long each takes in the half types. The dtypes take turns, and each counts with its best time. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/measure.h"
#include "bench/workloads.h"

enum {
    TYPES = 3,
    ROUNDS = 4
};

static const wk_dtype types[TYPES] = {WK_FLOAT32, WK_FLOAT16, WK_BFLOAT16};

typedef struct trial trial;

typedef struct subject {
    const char *name;
    wk_tensor *(*call)(const trial *t);
    wk_dims shapes[3]; /* of a, b and c */
    bool backward;
    void (*set_up)(trial *t, wk_dtype dtype, const char *workload_name);
    const char *workload_name;
} subject;

struct trial {
    const subject *of;
    wk_tensor *a, *b, *c, *labels, *grad;
    wk_module *model;
    wk_optimizer *optimizer;
    wk_plan *plan;
    wk_dtype autocast;
};

#define CALL(name, expression)             \
    static wk_tensor *name(const trial *t) \
    {                                      \
        return expression;                 \
    }

#define PADDED(...) WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1), __VA_ARGS__)

CALL(add, wk_add(t->a, t->b))
CALL(scale, wk_mul(t->a, wk_scalar(0.3)))
CALL(relu, wk_relu(t->a))
CALL(gelu, wk_gelu(t->a))
CALL(greater, wk_gt(t->a, t->b))
CALL(dropout, wk_dropout(t->a, 0.1, true))
CALL(transpose, wk_contiguous(wk_t(t->a)))
CALL(sum_rows, wk_sum(t->a, WK_DIMS(1), false))
CALL(sum_columns, wk_sum(t->a, WK_DIMS(0), false))
CALL(argmax, wk_argmax(t->a, 1, false))
CALL(variance, wk_var(t->a, WK_DIMS(1), 1, false))
CALL(cumsum, wk_cumsum(t->a, 1))
CALL(top, wk_topk(t->a, 5, 1, true).values)
CALL(softmax_rows, wk_softmax(t->a, 1))
CALL(softmax_columns, wk_softmax(t->a, 0))
CALL(cross_entropy, wk_cross_entropy(t->a, t->labels, NULL))
CALL(mse, wk_mse_loss(t->a, t->b, NULL))
CALL(embedding, wk_embedding(t->labels, t->a, NULL))
CALL(linear, wk_linear(t->a, t->b, t->c))
CALL(matmul, wk_matmul(t->a, t->b))
CALL(conv, wk_conv2d(t->a, t->b, t->c, PADDED(.groups = 1)))
CALL(pointwise, wk_conv2d(t->a, t->b, t->c, NULL))
CALL(depthwise, wk_conv2d(t->a, t->b, t->c, PADDED(.groups = wk_size(t->a, 1))))
CALL(attention, wk_scaled_dot_product_attention(t->a, t->b, t->c, NULL))
CALL(layer_norm, wk_layer_norm(t->a, WK_DIMS(wk_size(t->a, 1)), t->b, t->c, NULL))
CALL(batch_norm,
     wk_batch_norm(t->a, NULL, NULL, t->b, t->c, WK_OPTS(wk_batch_norm_opts, .training = true)))
CALL(max_pool, wk_max_pool2d(t->a, WK_DIMS(2), NULL))
CALL(avg_pool, wk_avg_pool2d(t->a, WK_DIMS(2), NULL))
CALL(forward, wk_forward(t->model, t->a))
CALL(update, (wk_step(t->optimizer), NULL))
CALL(run_plan,
     (wk_plan_run(t->plan, (const void *[]){wk_data(t->a)}, (void *[]){wk_data(t->b)}), NULL))

static wk_tensor *train_step(const trial *t)
{
    wk_zero_grad(t->optimizer);
    wk_set_autocast(t->autocast);
    wk_backward(wk_cross_entropy(wk_flatten(wk_forward(t->model, t->a), 0, -2), t->labels, NULL));
    wk_step(t->optimizer);
    return NULL;
}

static void set_up_adam(trial *t, wk_dtype dtype, const char *workload_name)
{
    (void)dtype, (void)workload_name;
    wk_set_grad(wk_requires_grad_(t->a, true), t->b);
    t->optimizer = wk_adam(WK_TENSORS(t->a), NULL);
}

static void set_up_model(trial *t, wk_dtype dtype, const workload *work, int64_t batch)
{
    t->model = work->model(0);
    wk_module_to(t->model, dtype);
    t->a = random_input(work, batch, 0);
    t->a = work->tokens ? t->a : wk_to(t->a, dtype);
    t->labels = wk_randint(0, work->classes, WK_DIMS(work->tokens ? wk_numel(t->a) : batch), NULL);
}

static void set_up_training(trial *t, wk_dtype dtype, const char *workload_name)
{
    const workload *work = find_workload(workload_name);
    set_up_model(t, dtype, work, work->input.items[0]);
    t->optimizer = work->optimizer(wk_parameters(t->model));
}

static void set_up_autocast(trial *t, wk_dtype dtype, const char *workload_name)
{
    set_up_training(t, WK_FLOAT32, workload_name);
    t->autocast = dtype;
}

static void set_up_plan(trial *t, wk_dtype dtype, const char *workload_name)
{
    if (workload_name) {
        set_up_model(t, dtype, find_workload(workload_name), 1);
    } else {
        t->model = wk_nn_linear(wk_size(t->a, 1), 4 * wk_size(t->a, 1), NULL);
        wk_module_to(t->model, dtype);
    }
    wk_eval(t->model);
    t->b = wk_contiguous(wk_detach(forward(t)));
    t->plan = wk_plan_module(t->model, WK_TENSORS(t->a), NULL);
}

// clang-format off
#define SIZES(...) {{__VA_ARGS__}, sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t)}
#define LARGE SIZES(2048, 2048)
#define CACHED SIZES(128, 256)
#define IMAGES SIZES(16, 64, 56, 56)
#define OP(name, call, ...) {name, call, {__VA_ARGS__}, .backward = false}
#define BOTH(name, call, ...) \
    OP(name, call, __VA_ARGS__), {name " + backward", call, {__VA_ARGS__}, .backward = true}
#define WHOLE(name)                                                                  \
    {"plan " name, run_plan, .set_up = set_up_plan, .workload_name = (name)},        \
    {"train " name, train_step, .set_up = set_up_training, .workload_name = (name)}, \
    {"autocast " name, train_step, .set_up = set_up_autocast, .workload_name = (name)}
// clang-format on

static const subject subjects[] = {
    OP("add", add, LARGE, LARGE),
    OP("add, in cache", add, CACHED, CACHED),
    OP("add a row", add, LARGE, SIZES(2048)),
    OP("add a column", add, SIZES(65536, 32), SIZES(65536, 1)),
    OP("times a number", scale, LARGE),
    BOTH("relu", relu, LARGE),
    OP("relu, in cache", relu, CACHED),
    OP("gelu", gelu, LARGE),
    OP("greater", greater, LARGE, LARGE),
    OP("dropout", dropout, LARGE),
    OP("transpose", transpose, LARGE),
    OP("sum of rows", sum_rows, LARGE),
    OP("sum of columns", sum_columns, LARGE),
    OP("sum, in cache", sum_rows, CACHED),
    OP("argmax", argmax, LARGE),
    OP("variance", variance, LARGE),
    OP("cumsum", cumsum, SIZES(512, 512)),
    OP("topk", top, SIZES(512, 512)),
    BOTH("softmax of rows", softmax_rows, LARGE),
    OP("softmax of columns", softmax_columns, LARGE),
    BOTH("cross-entropy", cross_entropy, LARGE),
    BOTH("mse loss", mse, LARGE, LARGE),
    BOTH("embedding", embedding, LARGE),
    BOTH("layer norm", layer_norm, SIZES(4096, 768), SIZES(768), SIZES(768)),
    BOTH("batch norm", batch_norm, IMAGES, SIZES(64), SIZES(64)),
    BOTH("max pool", max_pool, IMAGES),
    BOTH("average pool", avg_pool, IMAGES),
    OP("linear, 1 row", linear, SIZES(1, 2048), SIZES(4096, 2048), SIZES(4096)),
    OP("linear, 1 row, in cache", linear, SIZES(1, 256), SIZES(256, 256), SIZES(256)),
    OP("linear, 16 rows", linear, SIZES(16, 1024), SIZES(2048, 1024), SIZES(2048)),
    BOTH("linear, 512 rows", linear, SIZES(512, 768), SIZES(768, 768), SIZES(768)),
    BOTH("linear, narrow", linear, SIZES(16384, 64), SIZES(64, 64), SIZES(64)),
    OP("matmul, 1 row", matmul, SIZES(1, 2048), SIZES(2048, 4096)),
    OP("matmul, batched", matmul, SIZES(64, 128, 64), SIZES(64, 64, 128)),
    BOTH("conv 3x3", conv, SIZES(8, 64, 56, 56), SIZES(64, 64, 3, 3), SIZES(64)),
    BOTH("conv 3x3, deep", conv, SIZES(8, 512, 4, 4), SIZES(512, 512, 3, 3), SIZES(512)),
    BOTH("conv 1x1", pointwise, IMAGES, SIZES(64, 64, 1, 1), SIZES(64)),
    BOTH("conv depthwise", depthwise, IMAGES, SIZES(64, 1, 3, 3), SIZES(64)),
    BOTH("attention", attention, SIZES(4, 8, 256, 64), SIZES(4, 8, 256, 64), SIZES(4, 8, 256, 64)),
    OP("attention, 1 query", attention, SIZES(1, 16, 1, 64), SIZES(1, 16, 2048, 64),
       SIZES(1, 16, 2048, 64)),
    {"adam", update, {LARGE, LARGE}, .set_up = set_up_adam},
    {"plan linear, 1 row", run_plan, {SIZES(1, 1536)}, .set_up = set_up_plan},
    {"plan linear, 128 rows", run_plan, {SIZES(128, 768)}, .set_up = set_up_plan},
    WHOLE("tiny"),
    WHOLE("mlp"),
    WHOLE("cnn"),
    WHOLE("resnet18"),
    WHOLE("mobile"),
    WHOLE("lstm"),
    WHOLE("gpt"),
};

/* Images are channels-last, as they are inside a network. */
static wk_tensor *operand(const subject *of, int index, wk_dtype dtype)
{
    wk_dims shape = of->shapes[index];
    if (shape.count == 0)
        return NULL;
    wk_tensor *x = wk_randn(shape, WK_OPTS(wk_tensor_opts, .dtype = dtype));
    if (shape.count == 4 && index == 0 && of->call != attention)
        x = wk_permute(wk_contiguous(wk_permute(x, WK_DIMS(0, 2, 3, 1))), WK_DIMS(0, 3, 1, 2));
    return wk_requires_grad_(wk_detach(x), of->backward);
}

static trial new_trial(const subject *of, wk_dtype dtype)
{
    trial t = {of, operand(of, 0, dtype), operand(of, 1, dtype), operand(of, 2, dtype),
               .autocast = WK_FLOAT32};
    if (t.a)
        t.labels = wk_randint(0, wk_size(t.a, -1), WK_DIMS(wk_size(t.a, 0)), NULL);
    if (of->set_up)
        of->set_up(&t, dtype, of->workload_name);
    if (of->backward)
        t.grad = wk_randn_like(of->call(&t), NULL);
    return t;
}

static void run_trial(void *user)
{
    const trial *t = user;
    wk_scope *scope = wk_scope_open();
    wk_tensor *result = t->of->call(t);
    if (t->grad)
        wk_autograd_grad(WK_TENSORS(result),
                         wk_tensor_list((wk_tensor *[]){t->a, t->b, t->c}, 1 + !!t->b + !!t->c),
                         WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(t->grad)));
    wk_scope_close(scope);
}

static void measure(const subject *of, double seconds)
{
    wk_scope *scope = wk_scope_open();
    trial trials[TYPES];
    double best[TYPES] = {INFINITY, INFINITY, INFINITY};
    for (int i = 0; i < TYPES; i++)
        trials[i] = new_trial(of, types[i]);
    for (int i = 0; i < ROUNDS * TYPES && wk_error() == WK_OK; i++) {
        double time = median_seconds(run_trial, &trials[i % TYPES], seconds / (ROUNDS * TYPES), 1);
        best[i % TYPES] = time < best[i % TYPES] ? time : best[i % TYPES];
    }
    if (wk_error() == WK_OK)
        printf("%-32s %12.1f %8.2f %8.2f\n", of->name, best[0] * 1e6, best[1] / best[0],
               best[2] / best[0]);
    fflush(stdout);
    wk_scope_close(scope);
}

static bool is_chosen(const char *name, int count, char **words)
{
    for (int i = 0; i < count; i++) {
        if (strstr(name, words[i]))
            return true;
    }
    return count == 0;
}

int main(int argc, char **argv)
{
    char *end = "";
    bool valid =
        argc >= 5 && strcmp(argv[1], "--threads") == 0 && strcmp(argv[3], "--seconds") == 0;
    long threads = valid ? strtol(argv[2], &end, 10) : 0;
    double seconds = valid && !*end ? strtod(argv[4], &end) : -1;
    if (*end || threads < 1 || threads > INT32_MAX || !(seconds >= 0)) {
        fputs("usage: wick_bench_half --threads N --seconds S [PART_OF_A_NAME...]\n", stderr);
        return 2;
    }
    wk_set_num_threads((int)threads);
    printf("%-32s %12s %8s %8s\n", wk_isa(), "float32 us", "float16", "bfloat16");
    for (size_t i = 0; i < sizeof subjects / sizeof *subjects && wk_error() == WK_OK; i++) {
        if (is_chosen(subjects[i].name, argc - 5, argv + 5))
            measure(&subjects[i], seconds);
    }
    return wk_error() == WK_OK ? 0 : 1;
}
