/* A filter for an audio callback. An LSTM learns to take the noise out of a tone, and then runs as
 * a plan on one block of samples at a time, which carries its state from block to block. */
#include <math.h>
#include <stdio.h>
#include <wick/wick.h>

enum {
    HIDDEN = 32,
    BLOCK = 64,
    BLOCKS = 100
};

typedef struct filter {
    wk_module *lstm, *head;
} filter;

/* (samples [time, batch, 1], h, c) gives (filtered samples, h, c). */
static wk_tensors filter_forward(wk_module *module, wk_tensors inputs)
{
    filter *self = wk_module_state(module);
    wk_tensors results = wk_forward_multi(self->lstm, inputs);
    return WK_TENSORS(wk_forward(self->head, wk_tensor_at(results, 0)), wk_tensor_at(results, 1),
                      wk_tensor_at(results, 2));
}

static wk_module *filter_new(void)
{
    wk_module *module = wk_module_new("Filter", sizeof(filter),
                                      WK_OPTS(wk_module_opts, .forward_multi = filter_forward));
    filter *self = wk_module_state(module);
    if (!self)
        return NULL;
    wk_register_module(module, "lstm", &self->lstm, wk_nn_lstm(1, HIDDEN, NULL));
    wk_register_module(module, "head", &self->head, wk_nn_linear(HIDDEN, 1, NULL));
    return module;
}

/* Sines of random pitch and phase, as [length, count, 1]. */
static wk_tensor *tones(int64_t length, int64_t count)
{
    wk_tensor *time =
        wk_reshape(wk_linspace(0, (double)length - 1, length, NULL), WK_DIMS(-1, 1, 1));
    wk_tensor *pitch = wk_uniform_(wk_zeros(WK_DIMS(count, 1), NULL), 0.1, 0.3, NULL);
    wk_tensor *phase = wk_uniform_(wk_zeros(WK_DIMS(count, 1), NULL), 0, 2 * acos(-1), NULL);
    return wk_sin(wk_add(wk_mul(time, pitch), phase));
}

static wk_tensor *with_noise(wk_tensor *x)
{
    return wk_add_alpha(x, wk_randn_like(x, NULL), 0.5);
}

static void train(wk_module *model)
{
    wk_optimizer *adam = wk_adam(wk_parameters(model), WK_OPTS(wk_adam_opts, .lr = 0.01));
    for (int step = 0; step < 300 && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *clean = tones(2 * (int64_t)BLOCK, 16);
        wk_zero_grad(adam);
        wk_backward(wk_mse_loss(wk_forward(model, with_noise(clean)), clean, NULL));
        wk_step(adam);
        wk_scope_close(scope);
    }
}

/* What an audio driver would call. It allocates nothing, takes no lock and makes no system call. */
static void on_audio(wk_plan *plan, const float *in, float *out)
{
    wk_plan_run(plan, (const void *[]){in}, (void *[]){out});
}

int main(void)
{
    wk_scope *program = wk_scope_open();
    wk_seed(0);
    wk_module *model = filter_new();
    train(model);

    wk_tensor *state = wk_zeros(WK_DIMS(1, 1, HIDDEN), NULL);
    wk_plan *plan =
        wk_plan_module(model, WK_TENSORS(wk_zeros(WK_DIMS(BLOCK, 1, 1), NULL), state, state),
                       WK_OPTS(wk_plan_opts, .num_threads = 1, .state_count = 2));

    wk_tensor *clean = tones((int64_t)BLOCKS * BLOCK, 1);
    wk_tensor *noisy = with_noise(clean), *filtered = wk_zeros_like(clean, NULL);
    const float *in = wk_const_data(noisy);
    float *out = wk_data(filtered);
    for (int at = 0; at < BLOCKS * BLOCK && wk_error() == WK_OK; at += BLOCK)
        on_audio(plan, in + at, out + at);

    printf("noise power before: %.4f\n", wk_item(wk_mse_loss(noisy, clean, NULL)));
    printf("noise power after: %.4f\n", wk_item(wk_mse_loss(filtered, clean, NULL)));
    printf("largest difference from one call on the whole signal: %.1e\n",
           wk_item(wk_max(wk_abs(wk_sub(filtered, wk_forward(model, noisy))))));
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
