/* Whole matrices of derivatives, and checking them against finite differences. */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/shape.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/view.h"
#include <wick/device.h>

static wk_tensor *jacobian_row(wk_tensor *flat_output, int64_t index, wk_tensor *input,
                               bool create_graph)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor *element = wk_select(flat_output, 0, index);
    wk_tensor *row = NULL;
    if (element && wk_requires_grad(element))
        row = wk_tensor_at(
            wk_autograd_grad(WK_TENSORS(element), WK_TENSORS(input),
                             WK_OPTS(wk_backward_opts, .retain_graph = true,
                                     .create_graph = create_graph, .allow_unused = true)),
            0);
    return wk_scope_return(scope,
                           row ? row : full_on(input->device, extents_of(input), input->dtype, 0));
}

wk_tensor *wk_jacobian(wk_tensor *output, wk_tensor *input, bool create_graph)
{
    API_CALL;
    if (!READY(output, input) || !check_rank_limit(output->rank + input->rank))
        return NULL;
    if (!wk_requires_grad(input))
        return fail_null(WK_ERROR_AUTOGRAD, "the input does not require a gradient");
    extents shape = extents_of(output);
    for (int d = 0; d < input->rank; d++)
        shape.items[shape.count++] = extent_of(input, d);
    int64_t count = read_op_count(element_count_of(output),
                                  "wk_jacobian runs a pass for each element of the output, so sum "
                                  "that over its dynamic dimensions first");
    if (count == 0)
        return full_on(input->device, shape, input->dtype, 0);

    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(true);
    wk_tensor *flat = wk_flatten(output, 0, -1);
    wk_tensor **rows = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int64_t i = 0; rows && i < count && !failed(); i++)
        rows[i] = jacobian_row(flat, i, input, create_graph);
    return wk_scope_return(scope, reshape_to(wk_stack((wk_tensors){rows, count}, 0), shape));
}

void wk_gradcheck_opts_init(wk_gradcheck_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_gradcheck_opts, opts, size, .eps = 1e-6, .atol = 1e-5, .rtol = 1e-3);
}

typedef struct gradient_check {
    wk_function function;
    void *user;
    wk_tensors inputs;
    wk_gradcheck_opts options;
} gradient_check;

static wk_tensors call_function(const gradient_check *check, wk_tensors inputs)
{
    USER_CALLBACK;
    return failed() ? (wk_tensors){0} : check->function(inputs, check->user);
}

/* One output, in float64 and contiguous, with one element of one input moved by `shift`. */
static const double *shifted_output(const gradient_check *check, int64_t output, int64_t input,
                                    int64_t element, double shift, int64_t size)
{
    wk_tensor *original = check->inputs.items[input];
    wk_tensor *moved = wk_clone(wk_contiguous(wk_to_device(wk_detach(original), WK_CPU)));
    double *values = wk_data(moved);
    wk_tensors inputs = wk_tensor_list(check->inputs.items, check->inputs.count);
    double *result = scope_allocate((size_t)size, sizeof *result);
    if (!values || !inputs.items || !result)
        return NULL;
    values[element] += shift;
    ((wk_tensor **)inputs.items)[input] =
        wk_requires_grad_(wk_to_device(moved, original->device), true);
    wk_to_array(wk_tensor_at(call_function(check, inputs), output), result, WK_FLOAT64, size);
    return failed() ? NULL : result;
}

static void check_pair(const gradient_check *check, wk_tensors outputs, int64_t output,
                       int64_t input)
{
    const wk_gradcheck_opts *options = &check->options;
    int64_t rows = wk_numel(outputs.items[output]);
    int64_t columns = wk_numel(check->inputs.items[input]);
    wk_tensor *jacobian =
        wk_jacobian(wk_flatten(outputs.items[output], 0, -1), check->inputs.items[input], false);
    const double *analytic = wk_const_data(wk_contiguous(wk_to_device(jacobian, WK_CPU)));
    for (int64_t column = 0; analytic && column < columns && !failed(); column++) {
        wk_scope *scope = wk_scope_open();
        const double *above = shifted_output(check, output, input, column, options->eps, rows);
        const double *below = shifted_output(check, output, input, column, -options->eps, rows);
        for (int64_t row = 0; above && below && row < rows; row++) {
            double numeric = (above[row] - below[row]) / (2 * options->eps);
            double derivative = analytic[row * columns + column];
            if (!(fabs(derivative - numeric) <= options->atol + options->rtol * fabs(numeric)))
                record_error(WK_ERROR_AUTOGRAD,
                             "the derivative of element %" PRId64 " of output %" PRId64
                             " by element %" PRId64 " of input %" PRId64
                             " is %.9g, but finite differences give %.9g",
                             row, output, column, input, derivative, numeric);
        }
        wk_scope_close(scope);
    }
}

wk_status wk_gradcheck(wk_function function, void *user, wk_tensors inputs,
                       const wk_gradcheck_opts *opts)
{
    API_CALL;
    gradient_check check = {function, user, inputs, READ_OPTS(wk_gradcheck_opts, opts)};
    if (failed() || !FUNCTION_PRESENT(function) || !check_tensor_list(inputs, "input", true))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(true);
    wk_tensors outputs = call_function(&check, inputs);
    bool any = false;
    for (int64_t input = 0; input < inputs.count && check_tensor_list(outputs, "output", false);
         input++) {
        const wk_tensor *x = inputs.items[input];
        if (!x || !wk_requires_grad(x) ||
            !check_dtype_in(x, DTYPE_BIT(WK_FLOAT64), "an input that requires a gradient"))
            continue;
        for (int64_t output = 0; output < outputs.count && !failed(); output++) {
            if (is_floating(outputs.items[output]->dtype))
                check_pair(&check, outputs, output, input);
            any |= is_floating(outputs.items[output]->dtype);
        }
    }
    if (!any)
        record_error(
            WK_ERROR_AUTOGRAD,
            "there is nothing to check: no input requires a gradient, or no output is floating");
    wk_scope_close(scope);
    return wk_error();
}
