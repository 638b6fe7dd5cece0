/* A guitar amplifier for an audio callback. A small WaveNet learns its sound from whole signals,
 * and then streams, unchanged, in whatever blocks the host asks for. */
#include <stdio.h>
#include <wick/wick.h>

enum {
    CHANNELS = 8,
    LAYERS = 4,
    LARGEST_BLOCK = 256,
    LENGTH = 4800
};

static wk_tensor *residual_forward(wk_module *self, wk_tensor *x)
{
    wk_tensor *z = wk_tanh(wk_forward(wk_child_at(self, 0), x));
    return wk_add(x, wk_forward(wk_child_at(self, 1), z));
}

/* All its padding is at the start, so it never looks ahead. */
static wk_module *causal_layer(int64_t dilation)
{
    wk_module *layer =
        wk_module_new("Layer", 0, WK_OPTS(wk_module_opts, .forward = residual_forward));
    wk_register_module(
        layer, "dilated", NULL,
        wk_nn_conv1d(CHANNELS, CHANNELS, WK_DIMS(3),
                     WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(dilation),
                             .padding = WK_DIMS(2 * dilation), .padding_end = WK_DIMS(0))));
    wk_register_module(layer, "mix", NULL, wk_nn_conv1d(CHANNELS, CHANNELS, WK_DIMS(1), NULL));
    return layer;
}

static wk_module *wavenet_new(void)
{
    wk_module *parts[LAYERS + 2] = {wk_nn_conv1d(1, CHANNELS, WK_DIMS(1), NULL)};
    for (int i = 0; i < LAYERS; i++)
        parts[1 + i] = causal_layer(1 << i);
    parts[LAYERS + 1] = wk_nn_conv1d(CHANNELS, 1, WK_DIMS(1), NULL);
    return wk_nn_sequential((wk_modules){parts, LAYERS + 2});
}

/* What it has to learn: a short echo, and then soft clipping. */
static wk_tensor *amplifier(wk_tensor *x)
{
    wk_tensor *echo = wk_pad(wk_slice(x, 2, 0, -10, 1), WK_DIMS(10, 0), NULL);
    return wk_tanh(wk_add_alpha(x, echo, 0.5));
}

static void train(wk_module *model)
{
    wk_optimizer *adam = wk_adam(wk_parameters(model), WK_OPTS(wk_adam_opts, .lr = 0.01));
    for (int step = 0; step < 200 && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *x = wk_randn(WK_DIMS(2, 1, 256), NULL);
        wk_zero_grad(adam);
        wk_backward(wk_mse_loss(wk_forward(model, x), amplifier(x), NULL));
        wk_step(adam);
        wk_scope_close(scope);
    }
}

/* What an audio driver would call. It allocates nothing, takes no lock and makes no system call. */
static void on_audio(wk_plan *plan, const float *in, float *out, int count)
{
    wk_plan_set_size(plan, "time", count);
    wk_plan_run(plan, (const void *[]){in}, (void *[]){out});
}

int main(void)
{
    wk_scope *program = wk_scope_open();
    wk_seed(0);
    wk_module *model = wavenet_new();
    train(model);

    wk_plan *plan =
        wk_plan_module(model, WK_TENSORS(wk_zeros(WK_DIMS(1, 1, LARGEST_BLOCK), NULL)),
                       WK_OPTS(wk_plan_opts, .num_threads = 1, .inputs = "audio[1, 1, time=1..256]",
                               .stream_axis = "time"));

    wk_tensor *dry = wk_randn(WK_DIMS(1, 1, LENGTH), NULL), *wet = wk_zeros_like(dry, NULL);
    const float *in = wk_const_data(dry);
    float *out = wk_data(wet);
    for (int at = 0, count; at < LENGTH && wk_error() == WK_OK; at += count) {
        count = 1 + at * 7 % LARGEST_BLOCK;
        count = count < LENGTH - at ? count : LENGTH - at;
        on_audio(plan, in + at, out + at, count);
    }

    printf("error of the dry signal: %.4f\n", wk_item(wk_mse_loss(dry, amplifier(dry), NULL)));
    printf("error of the stream: %.4f\n", wk_item(wk_mse_loss(wet, amplifier(dry), NULL)));
    printf("largest difference from one call on the whole signal: %.1e\n",
           wk_item(wk_max(wk_abs(wk_sub(wet, wk_forward(model, dry))))));
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
