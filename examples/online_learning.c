/* Learning on a device. A small network follows a sensor whose response drifts, and all of its
 * training runs inside one static arena: the loop in `follow` allocates nothing. */
#include <math.h>
#include <stdio.h>
#include <wick/wick.h>

enum {
    BATCH = 16,
    FEATURES = 2,
    HIDDEN = 32,
    STEPS = 3000, /* between two changes of the sensor */
    REPORTED = 100
};

static char arena[64 << 10];

typedef struct readings {
    float inputs[BATCH][FEATURES], targets[BATCH];
} readings;

static float uniform(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (float)(state >> 8) / (1 << 23) - 1;
}

static void read_sensor(readings *batch, float drift)
{
    for (int i = 0; i < BATCH; i++) {
        float a = batch->inputs[i][0] = uniform(), b = batch->inputs[i][1] = uniform();
        batch->targets[i] = sinf(2 * a + drift) * b;
    }
}

static wk_tensors squared_error(wk_tensors batch, void *net)
{
    wk_tensor *prediction = wk_forward(net, wk_tensor_at(batch, 0));
    return WK_TENSORS(wk_mse_loss(prediction, wk_tensor_at(batch, 1), NULL));
}

static void follow(wk_training_plan *plan, float drift)
{
    double first = 0, last = 0;
    for (int step = 0; step < STEPS; step++) {
        readings batch;
        float loss;
        read_sensor(&batch, drift);
        if (wk_training_plan_run(plan, (const void *[]){batch.inputs, batch.targets},
                                 (void *[]){&loss}) != WK_OK)
            return;
        first += step == 0 ? loss : 0;
        last += step >= STEPS - REPORTED ? loss / REPORTED : 0;
    }
    printf("drift %.1f: the error falls from %.4f to %.4f\n", drift, first, last);
}

int main(void)
{
    wk_scope *program = wk_scope_open();
    wk_set_num_threads(1);
    wk_seed(0);
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_linear(FEATURES, HIDDEN, NULL)));
    wk_module_append(net, wk_nn_tanh());
    wk_module_append(net, wk_nn_linear(HIDDEN, HIDDEN, NULL));
    wk_module_append(net, wk_nn_tanh());
    wk_module_append(net, wk_nn_linear(HIDDEN, 1, NULL));
    wk_optimizer *adam = wk_adam(wk_parameters(net), WK_OPTS(wk_adam_opts, .lr = 3e-3));

    wk_tensors example =
        WK_TENSORS(wk_zeros(WK_DIMS(BATCH, FEATURES), NULL), wk_zeros(WK_DIMS(BATCH, 1), NULL));
    size_t needed = wk_training_plan_measure(squared_error, net, example, adam, NULL);
    printf("a step needs %zu of the arena's %zu bytes\n", needed, sizeof arena);
    wk_training_plan *plan = wk_training_plan_new(
        squared_error, net, example, adam,
        WK_OPTS(wk_training_plan_opts, .block = arena, .block_size = sizeof arena));

    size_t held = wk_memory_held();
    for (int change = 0; change < 3; change++)
        follow(plan, 1.5F * (float)change);
    printf("the heap grew by %zu bytes\n", wk_memory_held() - held);
    wk_scope_close(program);
    return wk_error() != WK_OK;
}
