/* Training leaves a quantized model's scales as they are, and so the ranges of its values. */
#include "cli/train/report.h"
#include "cli/train/training.h"

#include <math.h>

typedef struct interval {
    double low, high;
} interval;

static interval extremes(wk_tensor *x)
{
    return (interval){wk_item(wk_min(x)), wk_item(wk_max(x))};
}

/* What the output's 8-bit levels can stand for, or all numbers if it has none. */
static interval output_limits(const session *run, wk_tensors inputs)
{
    const interval all = {-INFINITY, INFINITY};
    const wk_onnx_node_info *node = producer_of(run->info, run->goal.value);
    while (node_is(node, RESHAPING_OPERATORS))
        node = producer_of(run->info, node->inputs.items[0]);
    if (!node_is(node, "DequantizeLinear") || node->inputs.count < 3 || !*node->inputs.items[2])
        return all;
    const char *names[] = {node->inputs.items[1], node->inputs.items[2]};
    wk_import_opts opts = run->imported_with;
    opts.outputs = import_options((text_list){0}, (text_list){names, 2}).outputs;
    opts.freeze = opts.unfreeze = NULL;
    wk_tensors grid = wk_forward_multi(wk_import_onnx(settings.model, &opts), inputs);
    wk_tensor *scale = wk_tensor_at(grid, 0), *zero = wk_tensor_at(grid, 1);
    if (!ok() || wk_numel(scale) != 1 || wk_dtype_size(wk_dtype_of(zero)) != 1)
        return all;
    double first = (wk_dtype_of(zero) == WK_INT8 ? INT8_MIN : 0) - wk_item(zero);
    return (interval){first * wk_item(scale), (first + UINT8_MAX) * wk_item(scale)};
}

static bool exceeds(interval inner, interval outer, double share)
{
    double slack = share * (outer.high - outer.low);
    return inner.low < outer.low - slack || inner.high > outer.high + slack;
}

/* A floating output has no limit of its own, but the weights and values before it do. */
static void compare_ranges(const session *run)
{
    wk_tensors inputs =
        example_inputs(run, run->fixed_batch ? run->fixed_batch : settings.batch_size);
    wk_tensor *output = first_output(run, inputs);
    interval targets = extremes(run->data.fields[run->data.input_count].values);
    interval limits = output_limits(run, inputs), given = extremes(output);
    if (ok() && exceeds(targets, limits, 0.02))
        note("the targets run from %.3g to %.3g, but the quantized output can give only %.3g to "
             "%.3g; " QUANTIZED_CURE,
             targets.low, targets.high, limits.low, limits.high);
    else if (ok() && isinf(limits.low) && wk_numel(output) >= 16 && exceeds(targets, given, 2))
        note(
            "the targets run from %.3g to %.3g, and the first outputs from %.3g to %.3g. Quantized "
            "weights and values keep their ranges, so the loss may stall; if so, " QUANTIZED_CURE,
            targets.low, targets.high, given.low, given.high);
}

void note_distant_targets(const session *run)
{
    if (!ok() || is_classifying() || !rounds_weights(run))
        return;
    wk_scope *scope = wk_scope_open();
    wk_tensor *random = wk_generator_get_state(NULL);
    wk_set_grad_enabled(false);
    wk_eval(run->model);
    compare_ranges(run);
    if (wk_error() != WK_ERROR_MEMORY)
        wk_clear_error(); /* training itself explains a model or a target that does not work */
    wk_generator_set_state(NULL, random);
    wk_scope_close(scope);
}
