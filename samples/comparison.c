#include "samples/comparison.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const sample_form sample_forms[FORM_COUNT] = {
    {"float32", WK_FLOAT32, USUAL_N, USUAL_M, 2e-4, .takes_large_samples = true},
    {"strided", WK_FLOAT32, USUAL_N, USUAL_M, 2e-4, true, true},
    {"larger", WK_FLOAT32, 19, 35, 1e-3, .takes_large_samples = false},
    {"empty n", WK_FLOAT32, 0, USUAL_M, 2e-4, .takes_large_samples = false},
    {"empty m", WK_FLOAT32, USUAL_N, 0, 2e-4, .takes_large_samples = false},
    {"float16", WK_FLOAT16, USUAL_N, USUAL_M, 1e-2, .takes_large_samples = true},
    {"bfloat16", WK_BFLOAT16, USUAL_N, USUAL_M, 8e-2, .takes_large_samples = false},
    {"float64", WK_FLOAT64, USUAL_N, USUAL_M, 1e-10, .takes_large_samples = false},
    {"int64", WK_INT64, USUAL_N, USUAL_M, 2e-4, .takes_large_samples = false},
    {"int8", WK_INT8, USUAL_N, USUAL_M, 2e-4, .takes_large_samples = false},
};

static bool suits(const sample *row, const sample_form *form)
{
    return !(row->flags & SAMPLE_FIXED_DTYPE) || form->dtype >= WK_FLOAT32;
}

const sample *sample_for(const sample_form *form, int index)
{
    const sample *row;
    for (int i = 0; (row = sample_at(i)); i++) {
        if (suits(row, form) && index-- == 0)
            return row;
    }
    for (int i = 0; (row = large_sample_at(i)); i++) {
        if (suits(row, form) && (form->takes_large_samples || row->flags & SAMPLE_EVERY_FORM) &&
            index-- == 0)
            return row;
    }
    return NULL;
}

/* The result and then the gradients, on the CPU, or the error that came instead. */
typedef struct outcome {
    wk_tensors values;
    wk_status status;
    char message[512];
} outcome;

static wk_tensors place_inputs(const sample *row, const sample_form *form, wk_device device)
{
    wk_tensors inputs = sample_inputs(row, form->dtype, form->n, form->m);
    wk_tensor **items = (wk_tensor **)inputs.items;
    for (int64_t i = 0; i < inputs.count; i++) {
        items[i] = wk_to_device(items[i], device);
        items[i] = form->has_odd_strides ? with_odd_strides(items[i]) : items[i];
        if (wk_dtype_is_floating_point(form->dtype) && wk_dtype_of(items[i]) == form->dtype)
            wk_requires_grad_(items[i], true);
    }
    return inputs;
}

static wk_tensors evaluate(const sample *row, const sample_form *form, wk_device device)
{
    wk_tensors inputs = place_inputs(row, form, device);
    wk_tensor **values = wk_handle_new(((size_t)inputs.count + 1) * sizeof(wk_tensor *), NULL);
    if (!values)
        return (wk_tensors){0};
    wk_seed(1);
    sample_device = device;
    wk_tensor *result = row->call(inputs.items);
    sample_device = WK_INFER_DEVICE;
    if (result && wk_requires_grad(result))
        wk_autograd_backward(WK_TENSORS(result),
                             WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(uneven_weights(
                                                           result, wk_dtype_of(result)))));
    values[0] = wk_to_device(result, WK_CPU);
    for (int64_t i = 0; i < inputs.count && !wk_error(); i++) {
        wk_tensor *grad = wk_grad(inputs.items[i]);
        values[i + 1] = grad ? wk_to_device(grad, WK_CPU) : NULL;
    }
    return (wk_tensors){values, inputs.count + 1};
}

static void find_outcome(const sample *row, const sample_form *form, wk_device device, outcome *to)
{
    to->values = evaluate(row, form, device);
    to->status = wk_device_wait(device);
    snprintf(to->message, sizeof to->message, "%s", to->status ? wk_error_message() : "no error");
    wk_clear_error();
}

static const double *values_in(const wk_tensor *x)
{
    double *values = wk_handle_new((size_t)wk_numel(x) * sizeof *values, NULL);
    return values && wk_to_array(x, values, WK_FLOAT64, wk_numel(x)) == WK_OK ? values : NULL;
}

static double mean_size(const double *values, int64_t count)
{
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += isfinite(values[i]) ? fabs(values[i]) / (double)count : 0;
    return total;
}

static bool have_one_type(const wk_tensor *a, const wk_tensor *b)
{
    wk_dims own = wk_shape(a), other = wk_shape(b);
    bool same = wk_dtype_of(a) == wk_dtype_of(b) && own.count == other.count;
    for (int d = 0; same && d < own.count; d++)
        same = own.items[d] == other.items[d];
    return same;
}

/* A result can be of a narrower type than the inputs are. */
static double tolerance_for(wk_dtype dtype, const sample_form *form)
{
    double tolerance = wk_dtype_is_floating_point(dtype) ? form->tolerance : 0;
    for (int i = 0; tolerance > 0 && i < FORM_COUNT; i++) {
        if (sample_forms[i].dtype == dtype)
            return fmax(tolerance, sample_forms[i].tolerance);
    }
    return tolerance;
}

static bool find_difference(const wk_tensor *actual, const wk_tensor *expected,
                            const sample_form *form, char *text, size_t size)
{
    const double noise_floor = 0.05; /* for sums whose terms cancel */
    if (!actual || !expected || !have_one_type(actual, expected)) {
        snprintf(text, size, "has another shape or dtype, or is absent");
        return actual || expected;
    }
    const double *own = values_in(actual), *wanted = values_in(expected);
    int64_t count = own && wanted ? wk_numel(expected) : 0;
    double tolerance = tolerance_for(wk_dtype_of(expected), form);
    double scale = mean_size(wanted, count) + noise_floor;
    for (int64_t i = 0; i < count; i++) {
        bool same = own[i] == wanted[i] || (isnan(own[i]) && isnan(wanted[i]));
        if (!same && !(fabs(own[i] - wanted[i]) / (fabs(wanted[i]) + scale) <= tolerance)) {
            snprintf(text, size, "is %.10g at element %" PRId64 ", and %.10g on the CPU", own[i], i,
                     wanted[i]);
            return true;
        }
    }
    return false;
}

static void compare_outcomes(const sample *row, const sample_form *form, const outcome *actual,
                             const outcome *expected)
{
    char message[1536], difference[128], subject[64] = "the result";
    int start = snprintf(message, sizeof message, "%.100s %.200s, %s: ", row->name, row->inputs,
                         form->name);
    char *rest = message + start;
    size_t room = sizeof message - (size_t)start;
    if (actual->status != expected->status)
        snprintf(rest, room, "the device gives %s, and the CPU %s", actual->message,
                 expected->message);
    for (int i = 0; !expected->status && !*rest && i < expected->values.count; i++) {
        if (find_difference(actual->values.items[i], expected->values.items[i], form, difference,
                            sizeof difference))
            snprintf(rest, room, "%s %s", subject, difference);
        snprintf(subject, sizeof subject, "the gradient of input %d", i);
    }
    if (*rest)
        wk_set_error(WK_ERROR_DEVICE, message);
}

bool compare_with_cpu(const sample *row, const sample_form *form, wk_device device)
{
    if (wk_error())
        return false;
    wk_scope *scope = wk_scope_open();
    outcome actual, expected;
    find_outcome(row, form, WK_CPU, &expected);
    find_outcome(row, form, device, &actual);
    compare_outcomes(row, form, &actual, &expected);
    wk_scope_close(scope);
    return !wk_error();
}
