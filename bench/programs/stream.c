/* wick_bench_stream: the share of real time that a streaming plan takes at 48 kHz on one thread,
 * for the architecture of Neural Amp Modeler's standard WaveNet. */
#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

#include "bench/measure.h"

enum {
    SAMPLE_RATE = 48000,
    LARGEST_BLOCK = 512,
    LENGTH = 16 * LARGEST_BLOCK,
    ARRAYS = 2,
    LAYERS = 10, /* in each array, with dilations from 1 to 512 */
    REACH = ARRAYS * 2 * ((1 << LAYERS) - 1)
};

static wk_module *pointwise(int64_t from, int64_t to, bool bias)
{
    return wk_nn_conv1d(from, to, WK_DIMS(1), WK_OPTS(wk_conv_opts, .bias = bias));
}

static wk_module *layer_array(int64_t inputs, int64_t channels, int64_t outputs, bool head_bias)
{
    wk_module *parts[2 + LAYERS] = {pointwise(inputs, channels, false),
                                    pointwise(channels, outputs, head_bias)};
    for (int i = 0; i < LAYERS; i++)
        parts[2 + i] = wk_nn_module_list(
            WK_MODULES(wk_nn_conv1d(channels, channels, WK_DIMS(3),
                                    WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(1 << i))),
                       pointwise(1, channels, false), pointwise(channels, channels, true)));
    return wk_nn_module_list((wk_modules){parts, 2 + LAYERS});
}

static wk_tensor *call_child(wk_module *parent, int64_t index, wk_tensor *x)
{
    return wk_forward(wk_child_at(parent, index), x);
}

/* The end of `x`, as long as `model`. */
static wk_tensor *tail_like(wk_tensor *x, wk_tensor *model)
{
    return wk_narrow_dynamic(x, 2, wk_neg(wk_size_of(model, 2)), wk_size_of(model, 2));
}

/* The signal is padded once, and each convolution shortens it. */
static wk_tensor *wavenet_forward(wk_module *self, wk_tensor *audio)
{
    wk_tensor *padded = wk_pad(audio, WK_DIMS(REACH, 0), NULL), *x = padded, *head = NULL;
    for (int a = 0; a < ARRAYS; a++) {
        wk_module *array = wk_child_at(self, a);
        x = call_child(array, 0, x);
        for (int i = 0; i < LAYERS; i++) {
            wk_module *layer = wk_child_at(array, 2 + i);
            wk_tensor *z = call_child(layer, 0, x);
            z = wk_tanh(wk_add(z, tail_like(call_child(layer, 1, padded), z)));
            head = head ? wk_add(tail_like(head, z), z) : z;
            x = wk_add(tail_like(x, z), call_child(layer, 2, z));
        }
        head = call_child(array, 1, head);
    }
    return wk_mul(head, wk_scalar(0.02));
}

static wk_module *wavenet_new(void)
{
    wk_module *net =
        wk_module_new("WaveNet", 0, WK_OPTS(wk_module_opts, .forward = wavenet_forward));
    wk_register_module(net, "wide", NULL, layer_array(1, 16, 8, false));
    wk_register_module(net, "narrow", NULL, layer_array(16, 8, 1, true));
    return net;
}

typedef struct stream_job {
    wk_plan *plan;
    const float *in;
    float *out;
    int64_t smallest, largest; /* each block is longer than the last, and then they start again */
} stream_job;

static void stream_signal(void *user)
{
    const stream_job *job = user;
    for (int64_t at = 0, block = job->smallest; at < LENGTH; at += block) {
        block = block < job->largest ? block + 1 : job->smallest;
        block = block < LENGTH - at ? block : LENGTH - at;
        wk_plan_set_size(job->plan, "time", block);
        wk_plan_run(job->plan, (const void *[]){job->in + at}, (void *[]){job->out + at});
    }
}

int main(int argc, char **argv)
{
    static const int64_t blocks[][2] = {{1, 1},   {2, 2},     {4, 4},     {16, 16},
                                        {64, 64}, {128, 128}, {512, 512}, {33, 64}};
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_module *net = wavenet_new();
    wk_tensor *signal = wk_randn(WK_DIMS(1, 1, LENGTH), NULL), *whole = wk_forward(net, signal);
    wk_tensor *streamed = wk_zeros_like(signal, NULL);
    wk_plan *plan =
        wk_plan_module(net, WK_TENSORS(wk_zeros(WK_DIMS(1, 1, 64), NULL)),
                       WK_OPTS(wk_plan_opts, .num_threads = 1, .inputs = "audio[1, 1, time=1..512]",
                               .stream_axis = "time"));
    puts("blocks     us a sample  of real time  largest error");
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks && wk_error() == WK_OK; i++) {
        stream_job job = {plan, wk_const_data(signal), wk_data(streamed), blocks[i][0],
                          blocks[i][1]};
        wk_plan_reset(plan);
        stream_signal(&job);
        double error = wk_item(wk_max(wk_abs(wk_sub(streamed, whole))));
        double each = median_seconds(stream_signal, &job, seconds, FEWEST_CALLS) / LENGTH;
        printf("%3d to %-3d %11.2f %12.1f%% %14.1e\n", (int)job.smallest, (int)job.largest,
               each * 1e6, 100 * each * SAMPLE_RATE, error);
    }
    wk_scope_close(scope);
    return wk_error() != WK_OK;
}
