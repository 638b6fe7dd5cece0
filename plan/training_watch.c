#include "plan/training_watch.h"

#include <string.h>

#include "libtensor/dispatch/write.h"
#include "libtensor/tensor/view_origin.h"
#include "nn/module.h"

typedef struct watched_tensor {
    const wk_tensor *tensor;
    const storage *memory;
    bool requires_grad;
    const wk_tensor *values_read; /* or NULL */
    uint64_t version;             /* at which it last had those */
} watched_tensor;

typedef struct watched_module {
    wk_module *module;
    bool training, mode_unset;
    uint64_t structure;
} watched_module;

struct training_watch {
    arena *memory;
    map known; /* the modules and tensors, by address */
    LIST_OF(watched_tensor) tensors;
    LIST_OF(watched_module) modules;
};

static void destroy_watch(void *self)
{
    training_watch *watch = self;
    map_free(&watch->known);
    memory_free(watch->tensors.items);
    memory_free(watch->modules.items);
    release(watch->memory);
}

static uint64_t hash_hooks(uint64_t hash, const hook_list *hooks)
{
    for (const hook_entry *hook = hooks->first; hook; hook = hook->next)
        hash = hash_bytes(hash, &hook->id, sizeof hook->id);
    return hash;
}

/* A tensor that the step does not use, such as a cache for decoding, may come and go. */
static uint64_t structure_of(const training_watch *watch, const wk_module *module)
{
    uint64_t hash = hash_hooks(hash_hooks(1, &module->pre_hooks), &module->hooks);
    for (int kind = 0; kind < MEMBER_KIND_COUNT; kind++) {
        for (size_t i = 0; i < module->members[kind].count; i++) {
            uintptr_t value = (uintptr_t)module->members[kind].items[i]->value;
            if (kind != MEMBER_BUFFER || map_get(&watch->known, value))
                hash = hash_bytes(hash, &value, sizeof value);
        }
    }
    return hash;
}

/* ---- Names, for messages ---- */

static const char *longer(const char *a, const char *b)
{
    return !a || strlen(b) > strlen(a) ? b : a;
}

static const char *tensor_name(const training_watch *watch, const wk_tensor *x)
{
    const char *name = NULL;
    for (size_t i = 0; i < watch->modules.count; i++) {
        wk_module *module = watch->modules.items[i].module;
        wk_named_tensors lists[] = {wk_named_parameters(module), wk_named_buffers(module)};
        for (int k = 0; k < COUNT_OF(lists); k++) {
            for (int64_t j = 0; j < lists[k].count; j++)
                name = lists[k].items[j].tensor == x ? longer(name, lists[k].items[j].name) : name;
        }
    }
    name = name ? scope_format("\"%s\"", name) : scope_format("a tensor %s", SHAPE_TEXT(x));
    return name ? name : "a tensor";
}

static bool refuse_tensor(const training_watch *watch, const wk_tensor *x, const char *fault)
{
    wk_scope *scope = wk_scope_open();
    record_error(WK_ERROR_TRACE, "%s %s", tensor_name(watch, x), fault);
    wk_scope_close(scope);
    return false;
}

static bool refuse_module(wk_module *module, const char *fault)
{
    wk_module *root = module;
    while (ancestry_parent(root))
        root = ancestry_parent(root);
    char path[256] = "";
    ancestry_append_path(root, module, path, sizeof path);
    return fail(WK_ERROR_TRACE, "the %s%s%s%s %s", module->type_name, *path ? " \"" : "", path,
                *path ? "\"" : "", fault);
}

/* ---- Making ---- */

static bool remember(training_watch *watch, void *handle)
{
    return !map_get(&watch->known, (uintptr_t)handle) && arena_retain(watch->memory, handle) &&
           map_put(&watch->known, (uintptr_t)handle, handle);
}

/* A module may use its descendants' tensors without calling them. */
static void add_modules(training_watch *watch, wk_module *used)
{
    if (!used || map_get(&watch->known, (uintptr_t)used))
        return;
    wk_modules all = wk_all_modules(used);
    for (int64_t i = 0; i < all.count && !failed(); i++) {
        wk_module *module = all.items[i];
        if (remember(watch, module))
            (void)LIST_PUSH(&watch->modules, (watched_module){module, module->training,
                                                              .mode_unset = module->mode_unset});
    }
}

static bool changes_each_step(const training_trace *step, const wk_tensor *x)
{
    for (size_t i = 0; i < step->written.count; i++) {
        if (step->written.items[i]->storage == x->storage)
            return true;
    }
    return x->requires_grad || (x->origin && x->origin->base->requires_grad);
}

static void add_tensor(training_watch *watch, const training_trace *step, outside_tensor used)
{
    wk_tensor *x = used.tensor;
    if (used.was_read && changes_each_step(step, x)) {
        refuse_tensor(watch, x,
                      "changes at each step, but the model reads numbers or sizes from it on the "
                      "host, which a plan would freeze; use ops on it instead");
        return;
    }
    watched_tensor entry = {x, arena_retain(watch->memory, x->storage), x->requires_grad,
                            .version = x->storage->version};
    if (used.was_read)
        entry.values_read = arena_retain(watch->memory, tensor_snapshot(x));
    remember(watch, x);
    if (!failed())
        (void)LIST_PUSH(&watch->tensors, entry);
}

training_watch *watch_new(const training_trace *step)
{
    wk_scope *scope = wk_scope_open();
    training_watch *watch = wk_handle_new(sizeof *watch, destroy_watch);
    if (watch)
        watch->memory = retain(arena_new());
    for (size_t i = 0; watch && !failed() && i < step->modules.capacity; i++)
        add_modules(watch, step->modules.entries[i].value);
    for (size_t i = 0; watch && !failed() && i < step->outside.count; i++)
        add_tensor(watch, step, step->outside.items[i]);
    for (size_t i = 0; watch && i < watch->modules.count; i++)
        watch->modules.items[i].structure = structure_of(watch, watch->modules.items[i].module);
    return wk_scope_return(scope, failed() ? NULL : watch);
}

/* ---- Checking ---- */

static bool check_module(const training_watch *watch, const watched_module *entry)
{
    wk_module *module = entry->module;
    if (module->training != entry->training)
        return refuse_module(module, entry->training
                                         ? "was in training mode when the plan was made, and is in "
                                           "eval mode; call wk_train, or make a new plan"
                                         : "was in eval mode when the plan was made, and is in "
                                           "training mode; call wk_eval, or make a new plan");
    if (module->mode_unset != entry->mode_unset)
        return refuse_module(module,
                             "has been given a mode since the plan was made; make a new plan");
    return structure_of(watch, module) == entry->structure ||
           refuse_module(module, "has other tensors, children or hooks than when the plan was "
                                 "made; make a new plan");
}

static bool check_tensor(const training_watch *watch, watched_tensor *entry)
{
    const wk_tensor *x = entry->tensor;
    if (x->storage != entry->memory)
        return refuse_tensor(
            watch, x, "has been converted or moved since the plan was made; make a new plan");
    if (x->requires_grad != entry->requires_grad)
        return refuse_tensor(
            watch, x, "has been frozen or unfrozen since the plan was made; make a new plan");
    if (!entry->values_read ||
        (x->storage->version == entry->version && !x->storage->host_writable))
        return true;
    if (!tensors_identical(x, entry->values_read))
        return refuse_tensor(watch, x,
                             "has changed, and the model read numbers or sizes from it on the "
                             "host; make a new plan");
    entry->version = x->storage->version;
    return true;
}

bool watch_check(training_watch *watch)
{
    for (size_t i = 0; i < watch->modules.count; i++) {
        if (!check_module(watch, &watch->modules.items[i]))
            return false;
    }
    for (size_t i = 0; i < watch->tensors.count; i++) {
        if (!check_tensor(watch, &watch->tensors.items[i]))
            return false;
    }
    return true;
}
