#include "bench/workloads.h"

#include <string.h>

static wk_module *perceptron(wk_dims widths, wk_module *activation)
{
    wk_module *net =
        wk_nn_sequential(WK_MODULES(wk_nn_linear(widths.items[0], widths.items[1], NULL)));
    for (int i = 2; i < widths.count; i++) {
        wk_module_append(net, activation);
        wk_module_append(net, wk_nn_linear(widths.items[i - 1], widths.items[i], NULL));
    }
    return net;
}

static wk_module *tiny_model(void)
{
    return perceptron(WK_DIMS(16, 64, 64, 4), wk_nn_tanh());
}

static wk_module *mlp_model(void)
{
    return perceptron(WK_DIMS(784, 512, 256, 10), wk_nn_relu());
}

static wk_optimizer *adam(wk_tensors parameters)
{
    return wk_adam(parameters, NULL);
}

static wk_optimizer *adamw(wk_tensors parameters)
{
    return wk_adamw(parameters, NULL);
}

static wk_optimizer *sgd(wk_tensors parameters)
{
    return wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .lr = 0.01, .momentum = 0.9));
}

const workload workloads[] = {
    {"tiny", tiny_model, adam, {{32, 16}, 2}, .classes = 4, .gflop = 0.001},
    {"mlp", mlp_model, adam, {{128, 784}, 2}, .classes = 10, .gflop = 0.31},
    {"cnn", cnn_model, adam, {{64, 1, 28, 28}, 4}, .classes = 10, .gflop = 1.6},
    {"resnet18", resnet18_model, sgd, {{32, 3, 32, 32}, 4}, .classes = 10, .gflop = 107},
    {"mobile", mobile_model, sgd, {{16, 3, 96, 96}, 4}, .classes = 10, .gflop = 3.5},
    {"lstm", lstm_model, adam, {{32, 64}, 2}, .tokens = 128, .classes = 128, .gflop = 10.9},
    {"gru", gru_model, adam, {{16, 100, 40}, 3}, .classes = 12, .gflop = 0.38},
    {"gpt", gpt_model, adamw, {{8, 128}, 2}, .tokens = 256, .classes = 256, .gflop = 5.4},
    {0},
};

const workload *find_workload(const char *name)
{
    for (const workload *work = workloads; work->name; work++) {
        if (strcmp(work->name, name) == 0)
            return work;
    }
    return NULL;
}

wk_tensor *random_input(const workload *work, int64_t batch)
{
    wk_dims shape = work->input;
    shape.items[0] = batch;
    return work->tokens ? wk_randint(0, work->tokens, shape, NULL) : wk_randn(shape, NULL);
}
