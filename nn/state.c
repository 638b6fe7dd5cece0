/* Changing all of a module's tensors at once: loading, averaging, freezing and converting. */
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/creation.h>

#include "autograd/hook.h"
#include "libtensor/base/options.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/tensor/dims.h"
#include "nn/module.h"
#include "nn/names.h"
#include "nn/state_match.h"

void wk_load_state_opts_init(wk_load_state_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_load_state_opts, opts, size, .strict = true);
}

wk_status wk_load_state_dict(wk_module *module, wk_named_tensors state,
                             const wk_load_state_opts *opts)
{
    API_CALL;
    wk_load_state_opts o = READ_OPTS(wk_load_state_opts, opts);
    wk_scope *scope = wk_scope_open();
    state_load(wk_state_dict(module), state, o.strict);
    wk_scope_close(scope);
    return wk_error();
}

const char *wk_state_dict_differences(wk_module *module, wk_named_tensors state)
{
    API_CALL;
    return READY(module) ? state_differences(wk_state_dict(module), state, true) : NULL;
}

wk_status wk_copy_state(wk_module *target, wk_module *source)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    if (READY(target, source))
        wk_load_state_dict(target, wk_state_dict(source), NULL);
    wk_scope_close(scope);
    return wk_error();
}

/* `theirs` with each tensor that has a floating match in `ours` replaced by the average. */
static wk_named_tensors averages(wk_named_tensors ours, wk_named_tensors theirs, double share)
{
    map index = {0};
    wk_named_tensor *items = scope_allocate((size_t)theirs.count, sizeof *items);
    bool ok = items && state_index(ours, &index);
    for (int64_t i = 0; ok && i < theirs.count; i++) {
        items[i] = theirs.items[i];
        const wk_named_tensor *own = names_find(&index, items[i].name);
        if (own && is_floating(own->tensor->dtype) && same_shape(own->tensor, items[i].tensor))
            items[i].tensor =
                wk_lerp(own->tensor,
                        wk_type_as(wk_to_device(items[i].tensor, own->tensor->device), own->tensor),
                        wk_scalar(share));
    }
    map_free(&index);
    return (wk_named_tensors){items, ok ? theirs.count : 0};
}

wk_status wk_average_state(wk_module *target, wk_module *source, double share)
{
    API_CALL;
    if (!(share >= 0 && share <= 1))
        record_error(WK_ERROR_ARGUMENT, "the share %g is outside [0, 1]", share);
    wk_scope *scope = wk_scope_open();
    if (READY(target, source)) {
        wk_set_grad_enabled(false);
        wk_named_tensors ours = wk_state_dict(target);
        state_load(ours, averages(ours, wk_state_dict(source), share), true);
    }
    wk_scope_close(scope);
    return wk_error();
}

static wk_status set_trained(wk_module *module, bool trained)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors parameters = wk_parameters(module);
    for (int64_t i = 0; !failed() && i < parameters.count; i++) {
        wk_tensor *x = parameters.items[i];
        if (is_floating(x->dtype) && wk_requires_grad_(x, trained) && !trained)
            wk_clear_grad(x);
    }
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_freeze(wk_module *module)
{
    API_CALL;
    return set_trained(module, false);
}

wk_status wk_unfreeze(wk_module *module)
{
    API_CALL;
    return set_trained(module, true);
}

/* What `x` is to become, or NULL if it stays. Either target may be left to infer. */
static wk_tensor *converted(wk_tensor *x, wk_dtype dtype, wk_device device)
{
    dtype = dtype == WK_INFER_DTYPE || !is_floating(x->dtype) ? x->dtype : dtype;
    bool goes_anywhere = x->is_unplaced && !wk_requires_grad(x);
    device = device == WK_INFER_DEVICE || goes_anywhere ? x->device : device;
    if (x->dtype == dtype && x->device == device)
        return NULL;
    wk_tensor *y = wk_to_device(wk_to(x, dtype), device), *grad = wk_grad(x);
    if (y == x)
        return NULL;
    wk_requires_grad_(y, wk_requires_grad(x) && wk_is_leaf(x));
    if (grad)
        wk_set_grad(y, wk_to_device(wk_to(grad, dtype), device));
    return y;
}

/* Returns whether any tensor changed. */
static bool swap_for_converted(wk_module *module, wk_dtype dtype, wk_device device)
{
    bool has_changed = false;
    wk_named_tensors lists[] = {wk_named_parameters(module), wk_named_buffers(module)};
    wk_tensor **results =
        scope_allocate((size_t)(lists[0].count + lists[1].count), sizeof *results);
    for (int k = 0, n = 0; k < COUNT_OF(lists); k++) {
        for (int64_t i = 0; results && !failed() && i < lists[k].count; i++)
            results[n++] = converted(lists[k].items[i].tensor, dtype, device);
    }
    for (int k = 0, n = 0; results && !failed() && k < COUNT_OF(lists); k++) {
        for (int64_t i = 0; i < lists[k].count; i++) {
            wk_tensor *x = lists[k].items[i].tensor, *y = results[n++];
            if (!y)
                continue;
            move_grad_hooks(y, x);
            wk_tensor old = *x;
            *x = *y;
            *y = old;
            has_changed = true;
        }
    }
    return has_changed;
}

static wk_status convert_all(wk_module *module, wk_dtype dtype, wk_device device)
{
    if (this_thread.tracer)
        record_error(WK_ERROR_TRACE,
                     "a module cannot be converted or moved while a call is traced");
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_modules parts = wk_all_modules(module);
    bool has_changed = !failed() && swap_for_converted(module, dtype, device);
    for (int64_t i = 0; has_changed && dtype != WK_INFER_DTYPE && i < parts.count; i++)
        parts.items[i]->converted_to = dtype;
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_module_to(wk_module *module, wk_dtype dtype)
{
    API_CALL;
    if (READY(module) && check_dtype(dtype) && !is_floating(dtype))
        record_error(WK_ERROR_DTYPE, "%s is not a floating dtype", wk_dtype_name(dtype));
    return failed() ? wk_error() : convert_all(module, dtype, WK_INFER_DEVICE);
}

wk_status wk_module_to_device(wk_module *module, wk_device device)
{
    API_CALL;
    return READY(module) && check_device(device) ? convert_all(module, WK_INFER_DTYPE, device)
                                                 : wk_error();
}
