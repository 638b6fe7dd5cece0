/* Deep copies. A map from each module and tensor to its copy keeps what is shared shared. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>

#include "nn/module.h"

/* Its destructor is set only once its state is its own. */
static wk_module *copy_shell(wk_module *original)
{
    if (original->calls.destroy && !original->calls.clone)
        return fail_null(WK_ERROR_UNSUPPORTED, "a %s has a destructor but no `clone` function",
                         original->type_name);
    wk_module *copy = wk_module_new(original->type_name, original->state_size, &original->calls);
    if (!copy)
        return NULL;
    copy->calls.destroy = NULL;
    copy->training = original->training;
    copy->is_group = original->is_group;
    copy->mode_unset = original->mode_unset;
    copy->converted_to = original->converted_to;
    copy->source = original->source;
    copy->linear = original->linear;
    memcpy(copy->state, original->state, original->state_size);
    wk_module_set_signature(copy, original->inputs, original->outputs);
    wk_metadata metadata = wk_module_metadata(original);
    for (int64_t i = 0; i < metadata.count; i++)
        wk_module_set_metadata(copy, metadata.items[i].key, metadata.items[i].value);
    return copy;
}

static void *copy_of(const member *original, map *copies)
{
    void *copy = map_get(copies, (uintptr_t)original->value);
    if (copy)
        return copy;
    wk_tensor *x = original->value;
    copy = wk_requires_grad_(wk_clone(x), wk_requires_grad(x) && wk_is_leaf(x));
    return copy && map_put(copies, (uintptr_t)x, copy) ? copy : NULL;
}

static void copy_members(const wk_module *original, wk_module *copy, map *copies)
{
    for (int kind = 0; kind < MEMBER_KIND_COUNT; kind++) {
        for (size_t i = 0; !failed() && i < original->members[kind].count; i++) {
            const member *held = original->members[kind].items[i];
            member wanted = {held->name,
                             held->kind,
                             held->persistent,
                             .value = copy_of(held, copies),
                             .unprefixed = held->unprefixed,
                             .skips_groups = held->skips_groups};
            if (held->field)
                wanted.field =
                    (char *)copy->state + ((char *)held->field - (const char *)original->state);
            module_add_member(copy, wanted);
        }
    }
}

static wk_module *copy_tree(wk_module *root, map *copies)
{
    wk_modules all = wk_all_modules(root);
    for (int64_t i = 0; !failed() && i < all.count; i++)
        map_put(copies, (uintptr_t)all.items[i], copy_shell(all.items[i]));
    for (int64_t i = 0; !failed() && i < all.count; i++)
        copy_members(all.items[i], map_get(copies, (uintptr_t)all.items[i]), copies);
    for (int64_t i = 0; !failed() && i < all.count; i++) {
        const wk_module *original = all.items[i];
        wk_module *copy = map_get(copies, (uintptr_t)original);
        copy->calls.destroy = original->calls.destroy;
        USER_CALLBACK;
        if (original->calls.clone)
            original->calls.clone(copy->state, original->state);
    }
    return failed() ? NULL : map_get(copies, (uintptr_t)root);
}

wk_module *wk_module_clone(wk_module *module)
{
    API_CALL;
    wk_scope *scope = READY(module) ? wk_scope_open() : NULL;
    if (!scope)
        return NULL;
    wk_set_grad_enabled(false);
    map copies = {0};
    wk_module *copy = copy_tree(module, &copies);
    map_free(&copies);
    return wk_scope_return(scope, copy);
}
