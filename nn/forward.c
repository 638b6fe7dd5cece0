/* Calling a module: its scope, its hooks, and its path for errors and traces. */
#include <stdio.h>

#include "libtensor/base/list.h"
#include "libtensor/base/object.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/tensor/dims.h"
#include "nn/module.h"

enum {
    MAX_CALL_DEPTH = 1000,
    PATH_SIZE = 256
};

typedef struct module_call {
    location place;
    location *outer;
    wk_module *module;
    wk_scope *scope;
    bool knows_path;
    char path[PATH_SIZE];
} module_call;

static _Thread_local int call_depth;

static const char *call_path(location *place);

static module_call *as_module_call(location *place)
{
    return place && place->path == call_path ? (module_call *)place : NULL;
}

/* The path continues that of the nearest caller which the module descends from. One that descends
 * from none of them has its caller's. */
static const char *call_path(location *place)
{
    module_call *call = (module_call *)place;
    if (call->knows_path)
        return call->path;
    call->knows_path = true;
    for (module_call *caller = as_module_call(call->outer); caller;
         caller = as_module_call(caller->outer)) {
        snprintf(call->path, PATH_SIZE, "%s", call_path(&caller->place));
        if (ancestry_append_path(caller->module, call->module, call->path, PATH_SIZE))
            return call->path;
    }
    snprintf(call->path, PATH_SIZE, "%s", call->outer ? call->outer->path(call->outer) : "");
    return call->path;
}

static bool begin_call(module_call *call, wk_module *module)
{
    if (call_depth == MAX_CALL_DEPTH)
        return fail(WK_ERROR_UNSUPPORTED, "module calls are nested more than %d deep",
                    MAX_CALL_DEPTH);
    call->scope = wk_scope_open();
    note_module_use(module);
    call_depth++;
    call->place.path = call_path;
    call->outer = this_thread.location;
    call->module = retain(module); /* a hook may replace it in its parent */
    call->knows_path = false;
    this_thread.location = &call->place;
    return true;
}

static void end_call(const module_call *call)
{
    call_depth--;
    this_thread.location = call->outer;
    wk_scope_close(call->scope);
    release(call->module);
}

static bool can_pass_on(wk_tensors list, const char *what, const char *role)
{
    return !failed() && check_list(list.items, list.count, what) &&
           check_tensor_list(list, role, true);
}

static bool check_callable(const wk_module *module, wk_tensors inputs)
{
    if (!can_pass_on(inputs, "inputs", "input") || module->calls.forward_multi)
        return !failed();
    if (!module->calls.forward)
        return fail(WK_ERROR_ARGUMENT, "a %s cannot be called", module->type_name);
    if (inputs.count != 1)
        return fail(WK_ERROR_ARGUMENT, "a %s takes 1 input, not %" PRId64, module->type_name,
                    inputs.count);
    return inputs.items[0] || fail(WK_ERROR_ARGUMENT, "the input is NULL");
}

/* `only` is where the output of a plain forward function lies. */
static wk_tensors run_with_hooks(wk_module *module, wk_tensors inputs, wk_tensor **only)
{
    FOR_EACH_HOOK (before, &module->pre_hooks) {
        if (!can_pass_on(inputs, "inputs", "input"))
            break;
        USER_CALLBACK;
        inputs = ((wk_forward_pre_hook)before->function)(module, inputs, before->user);
    }
    if (!check_callable(module, inputs))
        return (wk_tensors){0};

    wk_tensors outputs = {only, 1};
    {
        USER_CALLBACK;
        if (module->calls.forward)
            *only = module->calls.forward(module, inputs.items[0]);
        else
            outputs = module->calls.forward_multi(module, inputs);
    }
    if (module->calls.forward && !*only)
        record_error(WK_ERROR_ARGUMENT, "the forward function of a %s returned NULL",
                     module->type_name);
    FOR_EACH_HOOK (after, &module->hooks) {
        if (!can_pass_on(outputs, "outputs", "output"))
            break;
        USER_CALLBACK;
        outputs = ((wk_forward_hook)after->function)(module, inputs, outputs, after->user);
    }
    return can_pass_on(outputs, "outputs", "output") ? outputs : (wk_tensors){0};
}

wk_tensor *wk_forward(wk_module *module, wk_tensor *x)
{
    API_CALL;
    module_call call;
    if (!READY(module, x) || !begin_call(&call, module))
        return NULL;
    wk_tensor *only = NULL;
    wk_tensors outputs = run_with_hooks(module, (wk_tensors){&x, 1}, &only);
    wk_tensor *first = outputs.count > 0 ? retain(outputs.items[0]) : NULL;
    if (!first)
        record_error(WK_ERROR_ARGUMENT, "the %s gave no output", module->type_name);
    end_call(&call);
    return scope_adopt(first);
}

wk_tensors wk_forward_multi(wk_module *module, wk_tensors inputs)
{
    API_CALL;
    module_call call;
    if (!READY(module) || !begin_call(&call, module))
        return (wk_tensors){0};
    wk_tensor *only = NULL;
    wk_tensors outputs = run_with_hooks(module, inputs, &only);

    /* The list and its tensors outlive the call's scope. */
    wk_tensor **items =
        failed() ? NULL : retain(wk_tensor_list(outputs.items, outputs.count).items);
    int64_t count = items ? outputs.count : 0;
    for (int64_t i = 0; i < count; i++)
        retain(items[i]);
    end_call(&call);
    for (int64_t i = 0; i < count; i++)
        scope_adopt(items[i]);
    scope_adopt(items);
    return failed() ? (wk_tensors){0} : (wk_tensors){items, count};
}

int64_t wk_register_forward_pre_hook(wk_module *module, wk_forward_pre_hook hook, void *user,
                                     wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(module) ? &module->pre_hooks : NULL, (hook_function)hook, user, destroy);
}

int64_t wk_register_forward_hook(wk_module *module, wk_forward_hook hook, void *user,
                                 wk_destructor destroy)
{
    API_CALL;
    return hooks_add(READY(module) ? &module->hooks : NULL, (hook_function)hook, user, destroy);
}

void wk_remove_forward_hook(wk_module *module, int64_t id)
{
    API_CALL;
    if (PRESENT(module) && !hooks_remove(&module->pre_hooks, id) &&
        !hooks_remove(&module->hooks, id))
        record_error(WK_ERROR_ARGUMENT, "the module has no hook with the id %" PRId64, id);
}
