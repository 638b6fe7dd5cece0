#include <math.h>
#include <string.h>

#include "tests/support/test.h"

static wk_module *small_network(void)
{
    wk_module *convolution = wk_nn_conv1d(2, 4, WK_DIMS(3), NULL);
    wk_module *head = wk_nn_linear(8, 40, NULL);
    return wk_nn_sequential(WK_MODULES(convolution, wk_nn_batch_norm1d(4, NULL), wk_nn_relu(),
                                       wk_nn_flatten(1, -1), head));
}

typedef struct feed {
    wk_tensor *samples, *reused;
    int64_t taken, calibrated, quantized;
} feed;

static wk_tensors next_two(void *user)
{
    feed *self = user;
    return WK_TENSORS(wk_copy_(self->reused, wk_narrow(self->samples, 0, 2 * self->taken++, 2)));
}

static void count_steps(void *user, const char *stage, int64_t done, int64_t total)
{
    feed *self = user;
    bool is_calibrating = strcmp(stage, "calibrating") == 0;
    ck_assert_int_eq(done, is_calibrating ? self->calibrated++ : self->quantized++);
    ck_assert_int_eq(total, is_calibrating ? 5 : 2);
}

TEST(batches_from_a_callback_give_what_the_tensors_give)
{
    wk_module *network = small_network();
    feed data = {wk_randn(WK_DIMS(10, 2, 4), NULL), .reused = wk_empty(WK_DIMS(2, 2, 4), NULL)};
    wk_module *whole =
        wk_quantize(network, WK_TENSORS(data.samples), WK_OPTS(wk_quantize_opts, .batch_size = 2));
    wk_module *fed = wk_quantize(network, (wk_tensors){0},
                                 WK_OPTS(wk_quantize_opts, .next_batch = next_two, .batch_count = 5,
                                         .progress = count_steps, .user = &data));
    ASSERT_CLOSE(wk_forward(fed, data.samples), wk_forward(whole, data.samples), 0);
    ck_assert(data.taken == 5 && data.calibrated == 6 && data.quantized == 3);
    ck_assert(wk_quantize_report_of(fed)->output_error ==
              wk_quantize_report_of(whole)->output_error);
}

TEST(a_bad_batch_from_a_callback_is_named)
{
    feed data = {wk_randn(WK_DIMS(10, 2, 4), NULL), .reused = wk_empty(WK_DIMS(2, 2, 4), NULL)};
    wk_quantize_opts opts = *WK_OPTS(wk_quantize_opts, .next_batch = next_two, .user = &data);
    ck_assert(!wk_quantize(small_network(), (wk_tensors){0}, &opts));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "needs a batch_count");
    opts.batch_count = 6;
    ck_assert(!wk_quantize(small_network(), (wk_tensors){0}, &opts));
    ASSERT_ERROR(WK_ERROR_INDEX, "wk_narrow");
    data.taken = 0;
    wk_fill_(wk_select(data.samples, 0, 7), NAN);
    ck_assert(!wk_quantize(small_network(), (wk_tensors){0}, &opts));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "input 0 of batch 3");
}

TEST(the_result_outlives_the_original)
{
    wk_tensor *x = wk_randn(WK_DIMS(10, 2, 4), NULL);
    wk_scope *scope = wk_scope_open();
    wk_module *network = small_network();
    wk_eval(network);
    wk_tensor *exact = wk_keep(wk_detach(wk_forward(network, x)));
    wk_module *result = wk_quantize(network, WK_TENSORS(x), WK_OPTS(wk_quantize_opts, .skip = "4"));
    result = wk_scope_return(scope, result);
    ASSERT_CLOSE(wk_forward(result, x), exact, 0.02);
    ck_assert_str_eq(wk_quantize_report_of(result)->layers[1].name, "4");
    wk_release(exact);
}

typedef struct job {
    wk_module *network;
    wk_tensor *samples;
    wk_quantize_opts options;
} job;

static void quantize_and_export(void *context)
{
    const job *self = context;
    size_t size;
    wk_module *result = wk_quantize(self->network, WK_TENSORS(self->samples), &self->options);
    wk_export_onnx_to_memory(result, (wk_tensors){0}, &size, NULL);
}

LOOP_TEST(any_allocation_may_fail, 4)
{
    wk_module *network = small_network();
    wk_tensor *samples = wk_randn(WK_DIMS(2, 2, 4), NULL);
    job self = {network, samples,
                *WK_OPTS(wk_quantize_opts, .format = (wk_quantize_format)_i, .percentile = 99,
                         .trainable = _i == WK_QUANTIZE_INT8)};
    ck_assert_int_gt(fail_each_allocation(quantize_and_export, &self), 100);
}
