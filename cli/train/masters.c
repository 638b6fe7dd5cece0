#include "cli/train/masters.h"

#include <math.h>

weight_set make_masters(wk_named_tensors parameters)
{
    wk_tensor **items = wk_handle_new((parameters.count + 1) * sizeof *items, NULL);
    bool has_halves = false;
    for (int64_t i = 0; items && i < parameters.count; i++) {
        items[i] = parameters.items[i].tensor;
        if (is_half(items[i]) && wk_requires_grad(items[i])) {
            items[i] = wk_requires_grad_(wk_to(wk_detach(items[i]), WK_FLOAT32), true);
            has_halves = true;
        }
    }
    return (weight_set){parameters, wk_tensor_list(items, parameters.count), has_halves};
}

static bool is_wide(const weight_set *weights, int64_t index)
{
    return weights->masters.items[index] != weights->parameters.items[index].tensor;
}

static bool are_finite(wk_tensors gradients)
{
    for (int64_t i = 0; i < gradients.count; i++)
        if (gradients.items[i] &&
            !isfinite(wk_item(wk_sum(wk_to(gradients.items[i], WK_FLOAT32), WK_NO_DIMS, false))))
            return false;
    return true;
}

/* Small gradients underflow in float16, so the loss is scaled up, as far as none overflows. */
static wk_tensors scaled_gradients(wk_tensor *loss, wk_tensors parameters, double *scale)
{
    const double first_scale = 4096, retreat = 16;
    for (*scale = first_scale;; *scale /= retreat) {
        wk_tensors gradients =
            wk_autograd_grad(WK_TENSORS(wk_mul(loss, wk_scalar(*scale))), parameters,
                             WK_OPTS(wk_backward_opts, .retain_graph = true, .allow_unused = true));
        if (!ok() || *scale <= 1 || are_finite(gradients))
            return gradients;
    }
}

void add_gradients(const weight_set *weights, wk_tensor *loss)
{
    if (!weights->has_halves) {
        wk_backward(loss);
        return;
    }
    int64_t all = weights->masters.count, count = 0;
    wk_tensor **trained = wk_handle_new(2 * all * sizeof *trained, NULL);
    if (!trained)
        return;
    wk_tensor **masters = trained + all;
    for (int64_t i = 0; i < all; i++) {
        trained[count] = weights->parameters.items[i].tensor;
        masters[count] = weights->masters.items[i];
        count += wk_requires_grad(trained[count]);
    }
    double scale;
    wk_tensors gradients = scaled_gradients(loss, wk_tensor_list(trained, count), &scale);
    for (int64_t i = 0; i < gradients.count; i++) {
        if (!gradients.items[i])
            continue;
        wk_tensor *own = wk_div(wk_type_as(gradients.items[i], masters[i]), wk_scalar(scale));
        wk_tensor *before = wk_grad(masters[i]);
        wk_set_grad(masters[i], before ? wk_add(before, own) : own);
    }
}

void round_masters(const weight_set *weights)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    for (int64_t i = 0; i < weights->masters.count; i++)
        if (is_wide(weights, i))
            wk_copy_(weights->parameters.items[i].tensor, weights->masters.items[i]);
    wk_scope_close(scope);
}

wk_named_tensors wide_masters(const weight_set *weights)
{
    wk_named_tensor *items = wk_handle_new((weights->masters.count + 1) * sizeof *items, NULL);
    int64_t count = 0;
    for (int64_t i = 0; items && i < weights->masters.count; i++)
        if (is_wide(weights, i))
            items[count++] =
                (wk_named_tensor){weights->parameters.items[i].name, weights->masters.items[i]};
    return (wk_named_tensors){items, count};
}

void restore_masters(const weight_set *weights, wk_named_tensors saved)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    for (int64_t i = 0, next = 0; i < weights->masters.count; i++) {
        if (!is_wide(weights, i))
            continue;
        wk_named_tensor source =
            next < saved.count ? saved.items[next++] : weights->parameters.items[i];
        if (!same_text(source.name, weights->parameters.items[i].name))
            reject("it has a master for \"%s\", which does not train", source.name);
        wk_copy_(weights->masters.items[i], source.tensor);
    }
    wk_scope_close(scope);
}
