#include "autograd/hook.h"

#include <wick/autograd.h>
#include <wick/device.h>

#include "libtensor/base/scope.h"

bool check_gradient_device(const wk_tensor *grad, const wk_tensor *x)
{
    return grad->device == x->device ||
           fail(WK_ERROR_DEVICE,
                "the tensor is on %s, and its gradient on %s; move that with wk_to_device",
                wk_device_name(x->device), wk_device_name(grad->device));
}

static wk_tensor *call_hook(const hook_entry *hook, wk_tensor *grad)
{
    USER_CALLBACK;
    return ((wk_grad_hook)hook->function)(grad, hook->user);
}

void run_grad_hooks(const hook_list *hooks, wk_tensor **grad)
{
    static const char role[] = "the hook's gradient";
    FOR_EACH_HOOK (hook, hooks) {
        wk_tensor *given = failed() ? NULL : wk_share(*grad);
        wk_tensor *result = given ? call_hook(hook, given) : NULL;
        if (result && CHECK_HANDLE(result, tensor_kind, "%s", role) &&
            check_same_shape(result, given, role) && check_same_dtype(result, given, role) &&
            check_gradient_device(result, given))
            replace_retained(grad, result);
    }
}

void move_grad_hooks(wk_tensor *to, wk_tensor *from)
{
    tape_edge target = edge_of(to), source = edge_of(from);
    if (!target.node || !source.node)
        return;
    tape_value *taker = &target.node->outputs[target.output],
               *giver = &source.node->outputs[source.output];
    taker->hooks = giver->hooks;
    taker->accumulation_hooks = giver->accumulation_hooks;
    giver->hooks = giver->accumulation_hooks = (hook_list){0};
}

/* The output on the tape that `x` stands for, or NULL with an error. */
static tape_value *output_of(wk_tensor *x)
{
    if (!READY(x))
        return NULL;
    tape_edge edge = edge_of(x);
    if (!edge.node)
        return fail_null(WK_ERROR_AUTOGRAD, "the tensor does not require a gradient");
    return &edge.node->outputs[edge.output];
}

int64_t wk_register_hook(wk_tensor *x, wk_grad_hook hook, void *user, wk_destructor destroy)
{
    API_CALL;
    tape_value *output = output_of(x);
    return hooks_add(output ? &output->hooks : NULL, (hook_function)hook, user, destroy);
}

int64_t wk_register_post_accumulate_grad_hook(wk_tensor *x, wk_grad_hook hook, void *user,
                                              wk_destructor destroy)
{
    API_CALL;
    tape_value *output = output_of(x);
    return hooks_add(output ? &output->accumulation_hooks : NULL, (hook_function)hook, user,
                     destroy);
}

void wk_remove_hook(wk_tensor *x, int64_t id)
{
    API_CALL;
    tape_edge edge = PRESENT(x) && x->record ? ((grad_record *)x->record)->edge : (tape_edge){0};
    tape_value *output = edge.node ? &edge.node->outputs[edge.output] : NULL;
    if (!output ||
        !(hooks_remove(&output->hooks, id) || hooks_remove(&output->accumulation_hooks, id)))
        record_error(WK_ERROR_ARGUMENT, "the tensor has no hook with the id %" PRId64, id);
}
