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

static wk_module *tiny_model(int64_t extra)
{
    return perceptron(WK_DIMS(16, 64 + extra, 64 + extra, 4), wk_nn_tanh());
}

static wk_module *mlp_model(int64_t extra)
{
    return perceptron(WK_DIMS(784, 512 + extra, 256 + extra, 10), wk_nn_relu());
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
    {"tiny", tiny_model, adam, {{32, 16}, 2}, .classes = 4},
    {"mlp", mlp_model, adam, {{128, 784}, 2}, .classes = 10},
    {"cnn", cnn_model, adam, {{64, 1, 28, 28}, 4}, .classes = 10},
    {"resnet18", resnet18_model, sgd, {{32, 3, 32, 32}, 4}, .classes = 10},
    {"mobile", mobile_model, sgd, {{16, 3, 96, 96}, 4}, .classes = 10},
    {"lstm", lstm_model, adam, {{32, 64}, 2}, .tokens = 128, .classes = 128},
    {"gru", gru_model, adam, {{16, 100, 40}, 3}, .classes = 12},
    {"gpt", gpt_model, adamw, {{8, 128}, 2}, .tokens = 256, .classes = 256},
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

wk_tensor *random_input(const workload *work, int64_t batch, int64_t extra)
{
    wk_dims shape = work->input;
    shape.items[0] = batch;
    for (int d = 2; shape.count == 4 && d < 4; d++)
        shape.items[d] += extra;
    return work->tokens ? wk_randint(0, work->tokens, shape, NULL) : wk_randn(shape, NULL);
}
