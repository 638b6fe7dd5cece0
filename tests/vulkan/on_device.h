/* What the tests of exports and plans on a device share. */
#ifndef TESTS_VULKAN_ON_DEVICE_H
#define TESTS_VULKAN_ON_DEVICE_H

#include <stdlib.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static inline wk_tensor **new_list(int64_t count)
{
    return wk_handle_new((size_t)count * sizeof(wk_tensor *), NULL);
}

static inline wk_tensors moved_to(wk_device device, wk_tensors list)
{
    wk_tensor **items = new_list(list.count);
    for (int64_t i = 0; items && i < list.count; i++)
        items[i] = wk_to_device(list.items[i], device);
    return (wk_tensors){items, list.count};
}

static inline wk_module *clone_on(wk_device device, wk_module *module)
{
    wk_module *clone = wk_module_clone(module);
    wk_module_to_device(clone, device);
    return clone;
}

/* For images [_, 2, 6, 6], with statistics that are not the first ones. */
static inline wk_module *small_cnn(void)
{
    wk_seed(3);
    wk_module *conv = wk_nn_conv2d(2, 4, WK_DIMS(3), NULL);
    wk_module *net =
        wk_nn_sequential(WK_MODULES(conv, wk_nn_batch_norm2d(4, NULL), wk_nn_relu(),
                                    wk_nn_flatten(1, -1), wk_nn_linear(64, 6, NULL), wk_nn_tanh()));
    wk_forward(net, wk_randn(WK_DIMS(5, 2, 6, 6), NULL));
    wk_eval(net);
    return net;
}

/* A sample whose first inputs are given at each call, and whose others are constants. */
typedef struct bound_sample {
    const sample *row;
    wk_tensors inputs;
    wk_device device;
} bound_sample;

static inline wk_tensors call_bound(wk_tensors variables, void *user)
{
    const bound_sample *bound = user;
    wk_tensor **inputs = new_list(bound->inputs.count);
    for (int64_t i = 0; inputs && i < bound->inputs.count; i++)
        inputs[i] = i < variables.count ? variables.items[i] : bound->inputs.items[i];
    sample_device = bound->device;
    wk_tensor *result = inputs ? bound->row->call(inputs) : NULL;
    sample_device = WK_INFER_DEVICE;
    return WK_TENSORS(result);
}

static inline bound_sample bind_sample(const sample *row, wk_device device)
{
    return (bound_sample){row, moved_to(device, sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M)),
                          device};
}

/* SAMPLES keeps to the rows whose names contain its text. */
static inline void for_each_sample(void (*check)(const sample *row, wk_device device))
{
    wk_device device = open_test_device();
    const char *filter = getenv("SAMPLES");
    const sample *row;
    for (int i = 0; (row = sample_at(i)); i++) {
        if (filter && !strstr(row->name, filter))
            continue;
        wk_scope *scope = wk_scope_open();
        _mark_point(row->name, i);
        wk_device_allow_fallback(device, row->flags & SAMPLE_FALLS_BACK);
        check(row, device);
        wk_scope_close(scope);
    }
}

static inline wk_tensor *sum_of(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

static inline wk_tensors doubled(wk_tensors inputs, void *unused)
{
    (void)unused;
    return WK_TENSORS(wk_mul(inputs.items[0], wk_scalar(2)));
}

static inline wk_tensors weighted(wk_tensors inputs, void *weight)
{
    return WK_TENSORS(wk_mul(inputs.items[0], weight));
}

static inline wk_tensor *is_small(wk_tensors state, void *unused)
{
    (void)unused;
    return wk_lt(sum_of(wk_abs(state.items[0])), wk_scalar(50));
}

static inline wk_tensors add_weighted_item(wk_tensors inputs, void *weight)
{
    wk_tensor *next = wk_add(wk_mul(inputs.items[0], weight), inputs.items[1]);
    return WK_TENSORS(next, wk_tanh(next));
}

/* For a matrix, and a weight with the shape of its rows. */
static inline wk_tensors scan_rows(wk_tensors inputs, void *weight)
{
    return wk_scan(add_weighted_item, weight, WK_TENSORS(weight), inputs, NULL);
}

static inline wk_tensors branch_and_loop(wk_tensors inputs, void *weight)
{
    wk_tensor *is_positive = wk_gt(sum_of(inputs.items[0]), wk_scalar(0));
    wk_tensors chosen = wk_cond(is_positive, weighted, doubled, weight, inputs);
    return scan_rows(wk_while(is_small, doubled, NULL, chosen, NULL), weight);
}

#endif
