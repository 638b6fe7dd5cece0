/* Walking a tree of modules: the lists of its modules and tensors. */

#include "libtensor/base/list.h"
#include "libtensor/tensor/dims.h"
#include "nn/module.h"

enum {
    WITH_PATHS = 1 << 0,
    WITH_REPEATS = 1 << 1, /* what has several paths is listed under each */
    PERSISTENT_ONLY = 1 << 2,
    FOR_TENSORS = 1 << 3, /* the paths are those that the modules' tensors continue */
};

typedef LIST_OF(wk_named_module) module_list;

static const char *join_path(const char *prefix, const char *name, unsigned flags)
{
    return flags & WITH_PATHS ? scope_format("%s%s%s", prefix, *prefix ? "." : "", name) : "";
}

/* Whether `handle` is to be listed now. On failure it is false. */
static bool is_wanted(map *seen, void *handle, unsigned flags, bool *ok)
{
    if (flags & WITH_REPEATS)
        return true;
    if (map_get(seen, (uintptr_t)handle))
        return false;
    *ok = map_put(seen, (uintptr_t)handle, handle);
    return *ok;
}

typedef struct walk_step {
    wk_named_module at;
    const char *outside; /* the path of the nearest module, from this one up, that is no group */
} walk_step;

static walk_step step_into(walk_step parent, const member *child, unsigned flags)
{
    bool skips = flags & FOR_TENSORS && (child->unprefixed || child->skips_groups);
    const char *start = skips ? parent.outside : parent.at.name;
    const char *path = skips && child->unprefixed ? start : join_path(start, child->name, flags);
    wk_module *module = child->value;
    return (walk_step){{path, module}, module->is_group ? parent.outside : path};
}

/* Depth first, by a loop. The caller frees `found`, whose paths belong to the current scope. */
static bool walk_modules(wk_module *root, unsigned flags, module_list *found)
{
    LIST_OF(walk_step) pending = {0};
    map seen = {0};
    bool ok = LIST_PUSH(&pending, (walk_step){{"", root}, ""});
    while (ok && pending.count > 0) {
        walk_step here = pending.items[--pending.count];
        wk_module *module = here.at.module;
        if (!is_wanted(&seen, module, flags, &ok))
            continue;
        ok = LIST_PUSH(found, here.at);
        for (size_t i = module->members[MEMBER_CHILD].count; ok && i > 0; i--) {
            walk_step next = step_into(here, module->members[MEMBER_CHILD].items[i - 1], flags);
            ok = next.at.name && LIST_PUSH(&pending, next);
        }
    }
    memory_free(pending.items);
    map_free(&seen);
    return ok;
}

static wk_named_modules list_modules(wk_module *module, unsigned flags)
{
    module_list found = {0};
    bool ok = PRESENT(module) && walk_modules(module, flags, &found);
    for (size_t i = 0; ok && i < found.count; i++)
        ok = wk_share(found.items[i].module);
    wk_named_module *items = ok ? copy_list(found.items, found.count, sizeof *items) : NULL;
    memory_free(found.items);
    return (wk_named_modules){items, items ? (int64_t)found.count : 0};
}

/* The members whose kinds lie from `first` to `last`. */
static wk_named_tensors list_tensors(wk_module *module, member_kind first, member_kind last,
                                     unsigned flags)
{
    module_list owners = {0};
    LIST_OF(wk_named_tensor) found = {0};
    map seen = {0};
    bool ok = PRESENT(module) && walk_modules(module, flags | FOR_TENSORS, &owners);
    for (size_t m = 0; ok && m < owners.count; m++) {
        wk_named_module owner = owners.items[m];
        for (member_kind kind = first; kind <= last; kind++) {
            for (size_t i = 0; ok && i < owner.module->members[kind].count; i++) {
                const member *held = owner.module->members[kind].items[i];
                if ((flags & PERSISTENT_ONLY && !held->persistent) ||
                    !is_wanted(&seen, held->value, flags, &ok))
                    continue;
                const char *path = join_path(owner.name, held->name, flags);
                ok = path && wk_share(held->value) &&
                     LIST_PUSH(&found, (wk_named_tensor){path, held->value});
            }
        }
    }
    wk_named_tensor *items = ok ? copy_list(found.items, found.count, sizeof *items) : NULL;
    memory_free(owners.items);
    memory_free(found.items);
    map_free(&seen);
    return (wk_named_tensors){items, items ? (int64_t)found.count : 0};
}

wk_modules wk_module_list(wk_module *const *items, int64_t count)
{
    API_CALL;
    wk_module **copy =
        check_list(items, count, "modules") ? copy_list(items, (size_t)count, sizeof *items) : NULL;
    for (int64_t i = 0; copy && i < count; i++) {
        if (copy[i] && !examine_handle(copy[i], "wk_module", "module %" PRId64, i))
            copy = NULL;
    }
    return (wk_modules){copy, copy ? count : 0};
}

wk_tensors wk_parameters(wk_module *module)
{
    API_CALL;
    wk_named_tensors all = list_tensors(module, MEMBER_PARAMETER, MEMBER_PARAMETER, 0);
    wk_tensor **items = all.items ? scope_allocate((size_t)all.count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < all.count; i++)
        items[i] = all.items[i].tensor;
    return (wk_tensors){items, items ? all.count : 0};
}

wk_named_tensors wk_named_parameters(wk_module *module)
{
    API_CALL;
    return list_tensors(module, MEMBER_PARAMETER, MEMBER_PARAMETER, WITH_PATHS);
}

wk_named_tensors wk_named_buffers(wk_module *module)
{
    API_CALL;
    return list_tensors(module, MEMBER_BUFFER, MEMBER_BUFFER, WITH_PATHS);
}

wk_named_tensors wk_state_dict(wk_module *module)
{
    API_CALL;
    return list_tensors(module, MEMBER_PARAMETER, MEMBER_BUFFER,
                        WITH_PATHS | WITH_REPEATS | PERSISTENT_ONLY);
}

wk_modules wk_all_modules(wk_module *module)
{
    API_CALL;
    wk_named_modules all = list_modules(module, 0);
    wk_module **items = all.items ? scope_allocate((size_t)all.count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < all.count; i++)
        items[i] = all.items[i].module;
    return (wk_modules){items, items ? all.count : 0};
}

wk_named_modules wk_all_named_modules(wk_module *module)
{
    API_CALL;
    return list_modules(module, WITH_PATHS);
}

wk_named_modules modules_by_tensor_path(wk_module *module)
{
    return list_modules(module, WITH_PATHS | FOR_TENSORS);
}

wk_named_modules wk_named_children(wk_module *module)
{
    API_CALL;
    int64_t count = wk_child_count(module);
    wk_named_module *items = count >= 0 ? scope_allocate((size_t)count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < count; i++) {
        const member *child = module->members[MEMBER_CHILD].items[i];
        items[i] = (wk_named_module){scope_format("%s", child->name), wk_share(child->value)};
        if (!items[i].name || !items[i].module)
            items = NULL;
    }
    return (wk_named_modules){items, items ? count : 0};
}
