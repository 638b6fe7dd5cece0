#include "autograd/hook.h"

#include <wick/autograd.h>

#include "libtensor/callback.h"
#include "libtensor/scope.h"

/* Each hook retains the next, also once it is removed, so a walk survives any removal. */
typedef struct grad_hook {
    user_data user;
    wk_grad_hook function; /* NULL once it is removed */
    bool after_accumulation;
    int64_t id;
    struct grad_hook *next;
} grad_hook;

static void destroy_hook(void *self)
{
    grad_hook *hook = self;
    free_user_data(hook->user);
    release(hook->next);
}

static wk_tensor *call_hook(const grad_hook *hook, wk_tensor *grad)
{
    USER_CALLBACK;
    return hook->function(grad, hook->user.pointer);
}

void run_grad_hooks(const tape_value *output, wk_tensor **grad, bool after_accumulation)
{
    wk_scope *scope = wk_scope_open();
    for (grad_hook *hook = wk_share(output->hooks); hook && *grad && !failed();
         hook = wk_share(hook->next)) {
        if (!hook->function || hook->after_accumulation != after_accumulation)
            continue;
        wk_tensor *given = wk_share(*grad);
        wk_tensor *result = given ? call_hook(hook, given) : NULL;
        if (result && check_shape(result, output->shape, "the hook's gradient") &&
            check_same_dtype(result, given, "the hook's gradient"))
            wk_set(grad, result);
    }
    wk_scope_close(scope);
}

static int64_t add_hook(wk_tensor *x, wk_grad_hook function, user_data user,
                        bool after_accumulation)
{
    bool valid =
        READY(x) && FUNCTION_PRESENT(function) &&
        (edge_of(x).node || fail(WK_ERROR_AUTOGRAD, "the tensor does not require a gradient"));
    grad_hook *hook = callback_new(valid, sizeof *hook, destroy_hook, user);
    if (!hook)
        return 0;
    *hook = (grad_hook){user, function, after_accumulation, (int64_t)next_serial(), NULL};
    tape_edge edge = edge_of(x);
    grad_hook **last = &edge.node->outputs[edge.output].hooks;
    while (*last)
        last = &(*last)->next;
    *last = hook;
    return hook->id;
}

int64_t wk_register_hook(wk_tensor *x, wk_grad_hook hook, void *user, wk_destructor destroy)
{
    API_CALL;
    return add_hook(x, hook, (user_data){user, destroy}, false);
}

int64_t wk_register_post_accumulate_grad_hook(wk_tensor *x, wk_grad_hook hook, void *user,
                                              wk_destructor destroy)
{
    API_CALL;
    return add_hook(x, hook, (user_data){user, destroy}, true);
}

void wk_remove_hook(wk_tensor *x, int64_t id)
{
    API_CALL;
    tape_edge edge = PRESENT(x) && x->record ? ((grad_record *)x->record)->edge : (tape_edge){0};
    for (grad_hook **link = edge.node ? &edge.node->outputs[edge.output].hooks : NULL;
         link && *link; link = &(*link)->next) {
        grad_hook *hook = *link;
        if (hook->id == id) {
            hook->function = NULL;
            *link = retain(hook->next);
            release(hook);
            return;
        }
    }
    record_error(WK_ERROR_ARGUMENT, "the tensor has no hook with the id %" PRId64, id);
}
