#include "samples/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TABLE(name) extern const sample name[];
#include "samples/large/tables.def"
#include "samples/tables.def"
#undef TABLE

static const sample *const tables[] = {
#define TABLE(name) name,
#include "samples/tables.def"
#undef TABLE
    NULL,
};

static const sample *const large_tables[] = {
#define TABLE(name) name,
#include "samples/large/tables.def"
#undef TABLE
    NULL,
};

wk_device sample_device = WK_INFER_DEVICE;

enum {
    MAX_INPUTS = 24
};

static const sample *row_at(const sample *const *table, int index)
{
    for (; *table; table++) {
        for (const sample *row = *table; row->name; row++) {
            if (index-- == 0)
                return row;
        }
    }
    return NULL;
}

const sample *sample_at(int index)
{
    return row_at(tables, index);
}

const sample *large_sample_at(int index)
{
    return row_at(large_tables, index);
}

int sample_count(void)
{
    int count = 0;
    while (sample_at(count))
        count++;
    return count;
}

typedef struct input_spec {
    wk_dtype dtype;
    wk_dims shape;
    double low, high;
} input_spec;

static const char *parse_spec(const char *text, int64_t n, int64_t m, input_spec *spec)
{
    size_t length = strcspn(text, "[");
    for (wk_dtype dtype = WK_BOOL; length > 0 && dtype <= WK_FLOAT64; dtype++) {
        if (strlen(wk_dtype_name(dtype)) == length && !strncmp(text, wk_dtype_name(dtype), length))
            spec->dtype = dtype;
    }
    for (text += length + 1; *text != ']'; text += *text == ',') {
        int64_t named = *text == 'n' ? n : m;
        spec->shape.items[spec->shape.count++] = *text > '9' ? named : strtol(text, NULL, 10);
        text += strcspn(text, ",]");
    }
    spec->low = wk_dtype_is_floating_point(spec->dtype) ? -2 : 0;
    spec->high = wk_dtype_is_floating_point(spec->dtype) ? 2 : 4;
    if (spec->dtype == WK_BOOL)
        spec->high = 1;
    if (*++text == ':') {
        spec->low = strtod(text + 1, NULL);
        spec->high = strtod(strstr(text, "..") + 2, NULL);
    }
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

/* Floating values are a shuffled, jittered grid, so no two are close enough to swap places under a
 * finite difference. */
static wk_tensor *make_input(const input_spec *spec, uint64_t seed)
{
    int64_t count = 1;
    for (int d = 0; d < spec->shape.count; d++)
        count *= spec->shape.items[d];
    double *values = wk_handle_new((size_t)count * sizeof *values, NULL);
    double span = spec->high - spec->low;
    for (int64_t i = 0; values && i < count; i++) {
        double jitter = 0.1 + 0.3 * (double)(next_random(&seed) % 1009) / 1009;
        int64_t other = (int64_t)(next_random(&seed) % (uint64_t)(i + 1));
        values[i] = values[other];
        if (wk_dtype_is_floating_point(spec->dtype))
            values[other] = spec->low + span * ((double)i + jitter) / (double)count;
        else
            values[other] = spec->low + fmod((double)next_random(&seed), span + 1);
    }
    return wk_from_array(values, WK_FLOAT64, spec->shape,
                         WK_OPTS(wk_tensor_opts, .dtype = spec->dtype));
}

wk_tensors sample_inputs(const sample *row, wk_dtype floating, int64_t n, int64_t m)
{
    wk_tensor *inputs[MAX_INPUTS];
    int count = 0;
    for (const char *text = row->inputs; *text; count++) {
        input_spec spec = {.dtype = floating};
        text = parse_spec(text, n, m, &spec);
        inputs[count] = make_input(&spec, (uint64_t)count * 7919 + 1);
    }
    return wk_tensor_list(inputs, count);
}

wk_tensor *with_odd_strides(wk_tensor *x)
{
    wk_dims shape = wk_shape(x);
    wk_dims reversed = shape;
    wk_dims order = shape;
    for (int d = 0; d < shape.count; d++) {
        order.items[d] = shape.count - 1 - d;
        reversed.items[d] = 2 * shape.items[order.items[d]] + 1;
    }
    wk_tensor *spread =
        wk_type_as(wk_full(reversed, NAN, WK_OPTS(wk_tensor_opts, .device = wk_device_of(x))), x);
    for (int d = 0; d < shape.count; d++)
        spread = wk_slice(spread, d, 1, WK_END, 2);
    return wk_detach(wk_copy_(wk_permute(spread, order), x));
}

wk_tensor *uneven_weights(const wk_tensor *x, wk_dtype dtype)
{
    int64_t count = x ? wk_numel(x) : 0;
    double *weights = x ? wk_handle_new((size_t)count * sizeof *weights, NULL) : NULL;
    for (int64_t i = 0; weights && i < count; i++)
        weights[i] = 0.3 + sin(1.7 * (double)i);
    return wk_from_array(weights, WK_FLOAT64, wk_shape(x),
                         WK_OPTS(wk_tensor_opts, .dtype = dtype, .device = wk_device_of(x)));
}

wk_tensors sample_forward(wk_tensors inputs, void *row)
{
    return WK_TENSORS(((const sample *)row)->call(inputs.items));
}

wk_tensor *sample_gradient(wk_tensor *(*call)(wk_tensor *const *x), wk_tensor *const *x, int count,
                           int which)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(true);
    wk_tensor *leaf = wk_requires_grad_(wk_detach(x[which]), true), *y = NULL;
    wk_tensor **inputs = (wk_tensor **)wk_tensor_list(x, count).items;
    if (inputs) {
        inputs[which] = leaf;
        y = call(inputs);
    }
    wk_tensors grads = wk_autograd_grad(WK_TENSORS(y), WK_TENSORS(leaf),
                                        WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(y)));
    return wk_scope_return(scope, grads.count > 0 ? grads.items[0] : NULL);
}
