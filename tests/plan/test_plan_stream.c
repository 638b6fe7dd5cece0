/* Streaming plans against one eager call on the whole signal. */
#include <math.h>
#include <string.h>

#include "tests/support/test.h"

#define STREAM(axes) \
    WK_OPTS(wk_plan_opts, .num_threads = 1, .inputs = (axes), .stream_axis = "time")
#define CAUSAL(reach, ...) \
    WK_OPTS(wk_conv_opts, .padding = WK_DIMS(reach), .padding_end = WK_DIMS(0), __VA_ARGS__)

enum {
    LARGEST_BLOCK = 12,
    LENGTH = 120,
    CHAINS = 400,
    TICK = 2 /* a multiple of each stride */
};

/* ---- Random stacks ---- */

/* It is a function of its seed, so that each call of the model draws the same. */
static int64_t draw(uint64_t *seed, int64_t low, int64_t high)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(*seed >> 33) % (high - low + 1);
}

static wk_tensor *weights(uint64_t *seed, wk_dims shape, const wk_tensor *like)
{
    double count = 1, step = (double)draw(seed, 100, 999);
    for (int d = 0; d < shape.count; d++)
        count *= (double)shape.items[d];
    wk_tensor *wave = wk_sin(wk_mul(wk_arange(1, count + 0.5, 1, NULL), wk_scalar(step)));
    wave = wk_mul(wave, wk_scalar(sqrt(2 * (double)shape.items[0] / count)));
    return like ? wk_to(wk_reshape(wave, shape), wk_dtype_of(like)) : NULL;
}

static wk_tensor *convolve(uint64_t *seed, wk_tensor *x, int64_t channels, int64_t taps,
                           const wk_conv_opts *opts)
{
    int64_t depth = wk_size(x, 1) / (opts ? opts->groups : 1);
    wk_tensor *weight = weights(seed, WK_DIMS(channels, depth, taps), x);
    return wk_conv1d(x, weight, weights(seed, WK_DIMS(channels), x), opts);
}

static wk_tensor *last(wk_tensor *x, wk_tensor *length)
{
    return wk_narrow_dynamic(x, 2, wk_neg(length), length);
}

typedef struct layer {
    uint64_t *seed;
    int64_t channels, taps, dilation, reach;
} layer;

static wk_tensor *dilated(layer l, wk_tensor *x)
{
    return convolve(l.seed, x, l.channels, l.taps,
                    WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(l.dilation)));
}

static wk_tensor *padded_with_a_constant(layer l, wk_tensor *x)
{
    return wk_tanh(dilated(l, wk_pad(x, WK_DIMS(l.reach, 0), WK_OPTS(wk_pad_opts, .value = 0.5))));
}

static wk_tensor *joined_to_a_start(layer l, wk_tensor *x)
{
    wk_tensor *start = weights(l.seed, WK_DIMS(wk_size(x, 0), l.channels, l.reach + 1), x);
    return wk_slice(dilated(l, wk_cat(WK_TENSORS(start, x), 2)), 2, 1, WK_END, 1);
}

static wk_tensor *chomped(layer l, wk_tensor *x)
{
    wk_tensor *y = convolve(
        l.seed, x, l.channels, l.taps,
        WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(l.dilation), .padding = WK_DIMS(l.reach)));
    wk_tensor *mean = weights(l.seed, WK_DIMS(l.channels), x);
    y = wk_batch_norm(y, mean, wk_exp(mean), NULL, NULL, NULL);
    return wk_relu(wk_add(x, wk_slice(y, 2, 0, l.reach ? -l.reach : WK_END, 1)));
}

static wk_tensor *padded_once(layer l, wk_tensor *x)
{
    wk_tensor *given = x = wk_pad(x, WK_DIMS(3 * l.reach, 0), NULL);
    for (int i = 0; i < 3; i++) {
        wk_tensor *z = dilated(l, x), *length = wk_size_of(z, 2);
        z = wk_tanh(wk_add(z, last(convolve(l.seed, given, l.channels, 1, NULL), length)));
        x = wk_add(last(x, length), convolve(l.seed, z, l.channels, 1, NULL));
    }
    return x;
}

static wk_tensor *delayed(layer l, wk_tensor *x)
{
    wk_tensor *echo = wk_pad(wk_slice(x, 2, 0, -1, 1), WK_DIMS(1, 0), NULL);
    wk_tensor *late = wk_pad(echo, WK_DIMS(l.reach, 0), WK_OPTS(wk_pad_opts, .value = -1));
    late = wk_narrow_dynamic(late, 2, wk_scalar_int(0), wk_size_of(x, 2));
    return draw(l.seed, 0, 1) ? wk_sub(x, wk_mul(echo, wk_tanh(late))) : late;
}

static wk_tensor *grouped(layer l, wk_tensor *x)
{
    return convolve(l.seed, x, l.channels, l.taps,
                    CAUSAL(l.reach, .dilation = WK_DIMS(l.dilation),
                           .groups = draw(l.seed, 0, 1) ? 2 : l.channels));
}

static wk_tensor *gated(layer l, wk_tensor *x)
{
    wk_tensors halves = wk_chunk(convolve(l.seed, x, 2 * l.channels, l.taps,
                                          CAUSAL(l.reach, .dilation = WK_DIMS(l.dilation))),
                                 2, 1);
    return wk_mul(wk_tanh(wk_tensor_at(halves, 0)), wk_sigmoid(wk_tensor_at(halves, 1)));
}

static wk_tensor *channels_last(layer l, wk_tensor *x)
{
    x = wk_pad(wk_transpose(x, 1, 2), WK_DIMS(0, 0, l.reach, 0), NULL);
    x = wk_linear(x, weights(l.seed, WK_DIMS(l.channels, l.channels), x),
                  weights(l.seed, WK_DIMS(l.channels), x));
    x = wk_layer_norm(x, WK_DIMS(l.channels), NULL, NULL, WK_OPTS(wk_layer_norm_opts, .eps = 0.1));
    return dilated(l, wk_transpose(wk_sub(x, wk_mean(wk_abs(x), WK_DIMS(2), true)), 1, 2));
}

static wk_tensor *as_a_spectrogram(layer l, wk_tensor *x)
{
    bool time_first = draw(l.seed, 0, 1);
    x = wk_unsqueeze(time_first ? wk_transpose(x, 1, 2) : x, 1);
    x = wk_pad(x, time_first ? WK_DIMS(1, 1, l.reach, 0) : WK_DIMS(l.reach, 0, 1, 1), NULL);
    wk_tensor *weight =
        weights(l.seed, time_first ? WK_DIMS(3, 1, l.taps, 3) : WK_DIMS(3, 1, 3, l.taps), x);
    wk_dims dilation = time_first ? WK_DIMS(l.dilation, 1) : WK_DIMS(1, l.dilation);
    x = wk_conv2d(x, weight, NULL, WK_OPTS(wk_conv_opts, .dilation = dilation));
    x = wk_mean(x, WK_DIMS(1), false);
    return time_first ? wk_transpose(x, 1, 2) : x;
}

static wk_tensor *pooled(layer l, wk_tensor *x)
{
    x = wk_max_pool1d(x, WK_DIMS(l.taps),
                      WK_OPTS(wk_max_pool_opts, .stride = WK_DIMS(1),
                              .dilation = WK_DIMS(l.dilation), .padding = WK_DIMS(l.reach),
                              .padding_end = WK_DIMS(0)));
    x = wk_avg_pool1d(wk_pad(x, WK_DIMS(l.taps + 1, 0), NULL), WK_DIMS(l.taps),
                      WK_OPTS(wk_avg_pool_opts, .stride = WK_DIMS(1)));
    return wk_mean(wk_unfold(x, 2, 3, 1), WK_DIMS(3), false);
}

static wk_tensor *recurrent(layer l, wk_tensor *x)
{
    bool is_lstm = draw(l.seed, 0, 1);
    wk_dims shape = WK_DIMS((3 + is_lstm) * l.channels, l.channels);
    wk_recurrent_weights w = {weights(l.seed, shape, x), weights(l.seed, shape, x),
                              .bias_ih = weights(l.seed, WK_DIMS(shape.items[0]), x)};
    wk_tensor *h = weights(l.seed, WK_DIMS(1, wk_size(x, 0), l.channels), x);
    x = wk_permute(wk_pad(x, WK_DIMS(l.reach, 0), NULL), WK_DIMS(2, 0, 1));
    x = is_lstm ? wk_lstm(x, NULL, NULL, NULL, &w, NULL).output
                : wk_gru(x, h, NULL, &w, NULL).output;
    return dilated(l, wk_permute(x, WK_DIMS(1, 2, 0)));
}

static wk_tensor *summed(layer l, wk_tensor *x)
{
    x = wk_pad(wk_tanh(x), WK_DIMS(l.reach, 0), WK_OPTS(wk_pad_opts, .value = 1));
    return dilated(l, wk_sin(wk_mul(wk_cumsum(x, 2), wk_scalar(0.1))));
}

static wk_tensor *at_half_the_rate(layer l, wk_tensor *x)
{
    int64_t way = draw(l.seed, 0, 2), taps = draw(l.seed, 2, 5);
    int64_t padding = l.reach - (l.reach > 0 ? draw(l.seed, 0, 1) : 0);
    wk_tensor *slow =
        way == 0
            ? wk_slice(x, 2, draw(l.seed, 0, 1), WK_END, TICK)
            : convolve(l.seed, x, l.channels, l.taps,
                       CAUSAL(padding, .dilation = WK_DIMS(l.dilation), .stride = WK_DIMS(TICK)));
    slow = delayed(l, slow);
    if (way == 1)
        return wk_flatten(wk_stack(WK_TENSORS(slow, wk_neg(slow)), 3), 2, 3);
    wk_tensor *weight = weights(l.seed, WK_DIMS(l.channels, l.channels, taps), x);
    wk_tensor *y = wk_conv_transpose1d(slow, weight, weights(l.seed, WK_DIMS(l.channels), x),
                                       WK_OPTS(wk_conv_opts, .stride = WK_DIMS(TICK)));
    return wk_add(x, wk_slice(y, 2, 0, taps > TICK ? TICK - taps : WK_END, 1));
}

/* The last one needs whole ticks. */
static wk_tensor *(*const layers[])(layer, wk_tensor *) = {padded_with_a_constant,
                                                           joined_to_a_start,
                                                           chomped,
                                                           padded_once,
                                                           delayed,
                                                           grouped,
                                                           gated,
                                                           channels_last,
                                                           as_a_spectrogram,
                                                           pooled,
                                                           recurrent,
                                                           summed,
                                                           at_half_the_rate};

enum {
    LAYER_KINDS = sizeof layers / sizeof *layers
};

static bool has_ticks(int number)
{
    return number % LAYER_KINDS == LAYER_KINDS - 1 || number % 5 == 0;
}

static wk_tensors random_stack(wk_tensors inputs, void *user)
{
    int number = *(int *)user;
    uint64_t seed = (uint64_t)number;
    int64_t channels = 2 * draw(&seed, 1, 10);
    wk_tensor *x = convolve(&seed, inputs.items[0], channels, 1, NULL), *first = NULL;
    for (int i = 0; i < 3 && x; i++) {
        layer l = {&seed, channels, .taps = draw(&seed, 1, 6)};
        l.dilation = draw(&seed, 0, 2) ? draw(&seed, 2, 9) : 1;
        l.reach = (l.taps - 1) * l.dilation;
        int64_t kind = draw(&seed, 0, LAYER_KINDS - 2 + has_ticks(number));
        x = layers[i == 0 ? number % LAYER_KINDS : kind](l, x);
        first = i == 0 ? x : first;
    }
    return WK_TENSORS(x, first);
}

/* Output `index` for the signal, which is the first input, in blocks of random sizes. */
static wk_tensor *streamed(wk_plan *plan, wk_tensor *signal, int64_t tick, int index)
{
    wk_tensor *parts[LENGTH];
    uint64_t seed = (uint64_t)index;
    int64_t count = 0;
    for (int64_t at = 0, length; at < wk_size(signal, 2); at += length) {
        length =
            tick * (draw(&seed, 0, 1) ? 1 : draw(&seed, 1, tick > TICK ? 3 : LARGEST_BLOCK / tick));
        wk_tensor *block = wk_slice(signal, 2, at, at + length, 1);
        parts[count++] = wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(block)), index);
    }
    return wk_cat((wk_tensors){parts, count}, 2);
}

LOOP_TEST(a_random_causal_stack_streams_as_it_runs_whole, 8)
{
    for (int number = _i * 2 * LAYER_KINDS; number < (_i + 1) * 2 * LAYER_KINDS; number++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *signal = wk_randn(WK_DIMS(1 + number % 2, 1 + number % 3, LENGTH), NULL);
        signal = number % 7 == 0 ? wk_to(signal, WK_FLOAT64) : signal;
        wk_tensors whole = random_stack(WK_TENSORS(signal), &number);
        int64_t tick = has_ticks(number) ? TICK : 1;
        wk_plan *plan =
            wk_plan_function(random_stack, &number, WK_TENSORS(wk_slice(signal, 2, 0, 6, 1)),
                             STREAM(tick > 1 ? "x[_, _, time=2..12%2]" : "x[_, _, time=1..12]"));
        ck_assert_msg(plan, "stack %d: %s", number, wk_error_message());
        for (int i = 0; i < 2; i++) {
            wk_tensor *result = streamed(plan, signal, tick, i);
            ck_assert_msg(result, "stack %d: %s", number, wk_error_message());
            ASSERT_CLOSE(result, wk_tensor_at(whole, i), number % 7 == 0 ? 1e-10 : 1e-4);
            wk_plan_reset(plan);
        }
        wk_scope_close(scope);
    }
}

/* ---- Chains that need not be causal ---- */

static wk_tensor *any_step(uint64_t *seed, wk_tensor *x)
{
    int64_t before = draw(seed, -1, 5), after = draw(seed, -2, 2), taps = draw(seed, 1, 3);
    wk_dims start = WK_DIMS(draw(seed, 0, taps)), end = WK_DIMS(draw(seed, 0, 1));
    wk_dims stride = WK_DIMS(draw(seed, 0, 3) ? 1 : TICK), dilation = WK_DIMS(draw(seed, 1, 2));
    const wk_conv_opts *opts = WK_OPTS(wk_conv_opts, .stride = stride, .padding = start,
                                       .padding_end = end, .dilation = dilation);
    switch (draw(seed, 0, 5)) {
    case 0:
        return wk_slice(x, 2, draw(seed, 0, 2), after < 0 ? after : WK_END, stride.items[0]);
    case 1:
        return convolve(seed, x, 2, taps, opts);
    case 2:
        return wk_conv_transpose1d(x, weights(seed, WK_DIMS(2, 2, taps), x), NULL, opts);
    case 3:
        return wk_avg_pool1d(x, WK_DIMS(taps + 1),
                             WK_OPTS(wk_avg_pool_opts, .stride = stride, .padding = start,
                                     .padding_end = end, .ceil_mode = after > 0));
    case 4:
        return wk_add(x, wk_pad(x, WK_DIMS(before, -before), NULL));
    default:
        return wk_pad(x, WK_DIMS(before, after), WK_OPTS(wk_pad_opts, .value = 2));
    }
}

typedef struct chain {
    uint64_t seed;
    int64_t cut; /* from the result's end */
} chain;

static wk_tensors any_chain(wk_tensors inputs, void *user)
{
    chain own = *(chain *)user;
    wk_tensor *x = inputs.items[0];
    for (int64_t i = draw(&own.seed, 2, 4); i > 0 && x; i--)
        x = any_step(&own.seed, x);
    return WK_TENSORS(wk_pad(x, WK_DIMS(0, -own.cut), NULL));
}

TEST(any_chain_is_refused_or_streams_as_it_runs_whole)
{
    wk_tensor *signal = wk_randn(WK_DIMS(1, 2, 8 * (int64_t)LENGTH), NULL);
    int refused = 0, streams = 0;
    for (chain model = {0}; model.seed < CHAINS; model = (chain){model.seed + 1, 0}) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *example = wk_slice(signal, 2, 0, 256, 1);
        int64_t whole = wk_size(wk_tensor_at(any_chain(WK_TENSORS(signal), &model), 0), 2);
        int64_t length = wk_size(wk_tensor_at(any_chain(WK_TENSORS(example), &model), 0), 2);
        model.cut = length - (whole - length) * 256 / (wk_size(signal, 2) - 256);
        wk_plan *plan = wk_plan_function(any_chain, &model, WK_TENSORS(example),
                                         STREAM("x[_, _, time=16..256%16]"));
        refused += !plan;
        streams += plan != NULL;
        if (plan)
            ASSERT_CLOSE(streamed(plan, signal, 16, 0),
                         wk_tensor_at(any_chain(WK_TENSORS(signal), &model), 0), 1e-4);
        else
            ASSERT_ERROR(WK_ERROR_TRACE, "cannot be streamed");
        wk_scope_close(scope);
    }
    ck_assert_msg(refused > CHAINS / 10 && streams > CHAINS / 10, "%d stream", streams);
}

/* ---- The life of a stream ---- */

/* Its second history comes from the first layer's bias. */
static wk_tensor *pad_and_convolve(wk_module *self, wk_tensor *x)
{
    x = wk_forward(wk_child_at(self, 0), wk_pad(x, WK_DIMS(20, 0), NULL));
    return wk_forward(wk_child_at(self, 1), wk_tanh(x));
}

static wk_module *two_layers(void)
{
    wk_module *model =
        wk_module_new("Two", 0, WK_OPTS(wk_module_opts, .forward = pad_and_convolve));
    wk_register_module(model, "first", NULL, wk_nn_conv1d(1, 8, WK_DIMS(3), NULL));
    wk_register_module(
        model, "second", NULL,
        wk_nn_conv1d(8, 1, WK_DIMS(3), WK_OPTS(wk_conv_opts, .dilation = WK_DIMS(9))));
    return model;
}

static wk_tensor *noise(int64_t length)
{
    return wk_randn(WK_DIMS(1, 1, length), NULL);
}

static wk_plan *stream_of(wk_module *model, wk_dtype dtype)
{
    return wk_plan_module(model, WK_TENSORS(wk_to(noise(4), dtype)), STREAM("x[_, _, time=1..12]"));
}

TEST(a_replica_starts_anew_and_a_refresh_gives_a_new_first_history)
{
    wk_module *model = two_layers();
    wk_tensor *signal = noise(LENGTH), *whole = wk_forward(model, signal);
    wk_plan *plan = stream_of(model, WK_FLOAT32);
    wk_tensor *start = streamed(plan, wk_slice(signal, 2, 0, 50, 1), 1, 0);
    ASSERT_CLOSE(streamed(wk_plan_replicate(plan), signal, 1, 0), whole, 1e-5);
    wk_plan_refresh(plan, wk_state_dict(model));
    wk_tensor *rest = streamed(plan, wk_slice(signal, 2, 50, WK_END, 1), 1, 0);
    ASSERT_CLOSE(wk_cat(WK_TENSORS(start, rest), 2), whole, 1e-5);

    wk_module *other = two_layers();
    wk_plan_refresh(plan, wk_state_dict(other));
    wk_plan_reset(plan);
    ASSERT_CLOSE(streamed(plan, signal, 1, 0), wk_forward(other, signal), 1e-5);
}

LOOP_TEST(half_types_stream, 2)
{
    wk_dtype dtype = _i ? WK_FLOAT16 : WK_BFLOAT16;
    wk_module *model = two_layers();
    wk_module_to(model, dtype);
    wk_tensor *signal = wk_to(noise(LENGTH), dtype);
    ASSERT_CLOSE(streamed(stream_of(model, dtype), signal, 1, 0), wk_forward(model, signal), 2e-2);
}

/* Rounding can move a value to the next level. */
TEST(a_quantized_model_streams_unless_its_ranges_follow_the_signal)
{
    wk_module *model = two_layers();
    wk_module_set_signature(model, "x[_, _, time]", NULL);
    wk_tensor *signal = noise(LENGTH);
    wk_module *fixed = wk_quantize(model, WK_TENSORS(signal), NULL);
    ASSERT_CLOSE(streamed(stream_of(fixed, WK_FLOAT32), signal, 1, 0), wk_forward(fixed, signal),
                 2e-2);
    stream_of(wk_quantize(model, WK_TENSORS(signal),
                          WK_OPTS(wk_quantize_opts, .format = WK_QUANTIZE_INT8_DYNAMIC)),
              WK_FLOAT32);
    ASSERT_ERROR(WK_ERROR_TRACE, "cannot be streamed");
}

/* It looks up each token last, so a bad one fails after the ring has been written. */
static wk_tensors token_and_echo(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *tokens = inputs.items[0];
    wk_tensor *sums = wk_add(wk_pad(wk_slice(tokens, 2, 0, -2, 1), WK_DIMS(2, 0), NULL), tokens);
    return WK_TENSORS(wk_embedding(sums, wk_unsqueeze(wk_arange(0, 9.5, 1, NULL), 1), NULL));
}

TEST(a_failed_run_leaves_the_stream_as_it_was)
{
    wk_tensor *first = INTEGERS(WK_DIMS(1, 1, 3), 1, 2, 3);
    wk_plan *plan =
        wk_plan_function(token_and_echo, NULL, WK_TENSORS(first), STREAM("x[_, _, time=1..3]"));
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(first)), 0), 1, 2, 4);
    wk_plan_forward(plan, WK_TENSORS(INTEGERS(WK_DIMS(1, 1, 3), 50, 50, 50)));
    ASSERT_ERROR(WK_ERROR_INDEX, "out of range");
    wk_plan_forward(plan, WK_TENSORS(INTEGERS(WK_DIMS(1, 1, 4), 0, 0, 0, 0)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "time");
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(first)), 0), 3, 5, 4);
}

/* (x, knob) gives the sums of pairs of x, and the knob as a second channel. */
static wk_tensors with_a_knob(wk_tensors inputs, void *user)
{
    wk_tensor *x = inputs.items[0], *knob = inputs.items[1];
    wk_tensor *sizes = WK_SIZES(1, 1, wk_size_of(x, 2));
    knob = user ? wk_repeat_dynamic(knob, sizes) : wk_expand_dynamic(knob, sizes);
    x = wk_conv1d(x, wk_ones(WK_DIMS(1, 1, 2), NULL), NULL, CAUSAL(1, .groups = 1));
    return WK_TENSORS(wk_cat(WK_TENSORS(x, knob), 1));
}

LOOP_TEST(an_input_without_time_holds_for_its_block, 2)
{
    wk_tensor *x = FLOATS(WK_DIMS(1, 1, 2), 1, 2), *knob = FLOATS(WK_DIMS(1, 1, 1), 7);
    wk_plan *plan = wk_plan_function(with_a_knob, _i ? x : NULL, WK_TENSORS(x, knob),
                                     STREAM("x[_, _, time=1..3], knob[_, _, _]"));
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(x, knob)), 0), 1, 3, 7, 7);
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(x, wk_neg(knob))), 0), 3, 3, -7,
                  -7);
}

static void run_blocks(void *plan)
{
    float in[LARGEST_BLOCK] = {1}, out[LARGEST_BLOCK];
    for (int length = 1; length <= LARGEST_BLOCK; length++) {
        wk_plan_set_size(plan, "time", length);
        wk_plan_run(plan, (const void *[]){in}, (void *[]){out});
    }
    wk_plan_reset(plan);
}

TEST(blocks_of_changing_sizes_allocate_nothing)
{
    wk_plan *plan = stream_of(two_layers(), WK_FLOAT32);
    wk_set_cache_limit(0);
    wk_empty_cache();
    ck_assert_int_eq(count_steady_allocations(run_blocks, plan), 0);
}

static void make_a_stream(void *model)
{
    wk_plan_forward(stream_of(model, WK_FLOAT32), WK_TENSORS(noise(3)));
}

TEST(running_out_of_memory_is_an_error)
{
    ck_assert_int_gt(fail_each_allocation(make_a_stream, two_layers()), 50);
}

/* ---- Refusals ---- */

static const char *const reasons[] = {
    "conv cannot be streamed: its result looks ahead in time by 1",
    "conv cannot be streamed: its result looks ahead in time by 2",
    "slice cannot be streamed: its result looks ahead",
    "pad cannot be streamed: it pads the signal's end",
    "pad cannot be streamed: it pads the signal's start with the signal's own values",
    "which is longer than the signal by 2",
    "which is shorter than the signal by 1",
    "mean cannot be streamed: it works along \"time\"",
    "softmax cannot be streamed",
    "layer_norm cannot be streamed",
    "flip cannot be streamed",
    "select cannot be streamed",
    "slice cannot be streamed: it takes a part of \"time\" that does not grow",
    "sizes cannot be streamed: its values depend on the length",
    "declare a multiple",
    "cat cannot be streamed",
    "reshape cannot be streamed",
    "recurrent cannot be streamed: it runs backwards",
    "nothing may use its last state",
    "its results are random",
    "slice cannot be streamed: its result does not keep step",
    "the model reads a size that follows \"time\" as a plain integer",
    "conv cannot be streamed: what it reads from before the signal's start depends on an input",
};

static wk_tensor *first_half_decimated(wk_tensor *x)
{
    wk_tensor *fast = wk_flatten(wk_stack(WK_TENSORS(x, x, x, x), 3), 2, 3),
              *two = wk_scalar_int(2);
    return wk_slice_dynamic(fast, 2, wk_scalar_int(0), wk_mul(wk_size_of(x, 2), two), two);
}

static wk_tensor *not_causal(int way, wk_tensor *x, wk_tensor *knob)
{
    wk_tensor *w = wk_ones(WK_DIMS(2, 2, 3), NULL), *steps = wk_permute(x, WK_DIMS(2, 0, 1));
    wk_recurrent_weights cell = {wk_select(w, 2, 0), .weight_hh = wk_select(w, 2, 1)};
    // clang-format off
    switch (way) {
    case 0: return wk_conv1d(x, w, NULL, WK_OPTS(wk_conv_opts, .same_padding = true));
    case 1: return wk_conv1d(x, w, NULL, NULL);
    case 2: return wk_slice(wk_pad(x, WK_DIMS(0, 1), NULL), 2, 1, WK_END, 1);
    case 3: return wk_exp(wk_pad(wk_slice(x, 2, 0, -1, 1), WK_DIMS(0, 1), NULL));
    case 4: return wk_conv1d(x, w, NULL, CAUSAL(2, .padding_mode = WK_PAD_REFLECT));
    case 5: return wk_pad(x, WK_DIMS(2, 0), NULL);
    case 6: return wk_slice(x, 2, 0, -1, 1);
    case 7: return wk_sub(x, wk_mean(x, WK_DIMS(2), true));
    case 8: return wk_softmax(x, 2);
    case 9: return wk_layer_norm(x, WK_DIMS(4), NULL, NULL, NULL);
    case 10: return wk_flip(x, WK_DIMS(2));
    case 11: return wk_select(x, 2, -1);
    case 12: return wk_slice(x, 2, 0, 1000, 1);
    case 13: return wk_div(x, wk_size_of(x, 2));
    case 14: return wk_conv1d(x, w, NULL, CAUSAL(2, .stride = WK_DIMS(2)));
    case 15: return wk_cat(WK_TENSORS(x, x), 2);
    case 16: return wk_flatten(x, 1, 2);
    case 17: return wk_rnn(steps, NULL, NULL, &cell, WK_OPTS(wk_recurrent_opts, .direction = WK_REVERSE)).output;
    case 18: return wk_add(steps, wk_rnn(steps, NULL, NULL, &cell, NULL).h);
    case 19: return wk_add(x, wk_randn(WK_DIMS(1), NULL));
    case 20: return first_half_decimated(x);
    case 21: return wk_size(x, 2) > 1000 ? wk_neg(x) : x;
    default: return wk_conv1d(wk_add(wk_pad(x, WK_DIMS(2, 0), NULL), knob), w, NULL, NULL);
    }
    // clang-format on
}

static wk_tensors call_not_causal(wk_tensors inputs, void *way)
{
    return WK_TENSORS(not_causal(*(int *)way, inputs.items[0], inputs.items[1]));
}

TEST(what_is_not_causal_is_refused)
{
    wk_tensors inputs = WK_TENSORS(wk_randn(WK_DIMS(1, 2, 4), NULL), FLOATS(WK_DIMS(1), 2));
    for (int way = 0; way < (int)(sizeof reasons / sizeof *reasons); way++) {
        wk_plan_function(call_not_causal, &way, inputs, STREAM("x[_, _, time=1..12], knob[_]"));
        ASSERT_ERROR(WK_ERROR_TRACE, reasons[way]);
    }
}

TEST(a_refusal_names_the_module_or_the_option)
{
    stream_of(wk_nn_sequential(WK_MODULES(two_layers(), wk_nn_conv1d(1, 1, WK_DIMS(2), NULL))),
              WK_FLOAT32);
    ASSERT_ERROR(WK_ERROR_TRACE, "conv (in \"1\") cannot be streamed");
    wk_plan_module(two_layers(), WK_TENSORS(noise(4)), STREAM("x[_, _, t=1..8]"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no dynamic axis \"time\"; it has \"t\"");
    wk_plan_module(two_layers(), WK_TENSORS(noise(4)), STREAM("x[n=1..2, _, time=1..8]"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "only dynamic axis");
}
