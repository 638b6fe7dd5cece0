/* Making modules, and adding, finding and replacing their members. */
#include "nn/module.h"

#include <string.h>
#include <wick/autograd.h>

#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/tensor/dims.h"
#include "nn/names.h"

static const char *const kind_names[MEMBER_KIND_COUNT] = {"parameter", "buffer", "submodule"};

void wk_module_opts_init(wk_module_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_module_opts, opts, size, .forward = NULL);
}

static void free_member(member *dying)
{
    void *value = dying->value;
    if (dying->kind == MEMBER_CHILD)
        ancestry_set_child(dying, NULL);
    release(value);
    memory_free(dying);
}

static void destroy_module(void *self)
{
    wk_module *module = self;
    if (module->calls.destroy) {
        USER_CALLBACK;
        module->calls.destroy(module->state);
    }
    for (int kind = 0; kind < MEMBER_KIND_COUNT; kind++) {
        for (size_t i = 0; i < module->members[kind].count; i++)
            free_member(module->members[kind].items[i]);
        memory_free(module->members[kind].items);
    }
    map_free(&module->members_by_name);
    hooks_free(&module->pre_hooks);
    hooks_free(&module->hooks);
    module_free_description(module);
    memory_free(module->type_name);
}

wk_module *wk_module_new(const char *type_name, size_t state_size, const wk_module_opts *opts)
{
    API_CALL;
    wk_module_opts calls = READ_OPTS(wk_module_opts, opts);
    if (!READY(type_name))
        return NULL;
    if (calls.forward && calls.forward_multi)
        return fail_null(WK_ERROR_ARGUMENT, "give `forward` or `forward_multi`, not both");
    size_t size = state_size < SIZE_MAX / 2 ? sizeof(wk_module) + state_size : state_size;
    wk_module *module = scope_adopt(handle_new("wk_module", size, destroy_module));
    if (!module)
        return NULL;
    module->type_name = memory_copy_text(type_name);
    if (!module->type_name)
        return NULL;
    module->calls = calls;
    module->training = true;
    module->state_size = state_size;
    return module;
}

void *wk_module_state(wk_module *module)
{
    API_CALL;
    return PRESENT(module) ? module->state : NULL;
}

const char *wk_module_type(const wk_module *module)
{
    API_CALL;
    return PRESENT(module) ? module->type_name : NULL;
}

bool module_set_member(member *holder, void *value)
{
    void *old = holder->value;
    if (holder->kind != MEMBER_CHILD)
        holder->value = value;
    else if (!ancestry_set_child(holder, value))
        return false;
    retain(value);
    if (holder->field)
        memcpy(holder->field, &value, sizeof value);
    release(old);
    return true;
}

static bool check_new_member(const wk_module *module, const member *wanted)
{
    if (!*wanted->name)
        return fail(WK_ERROR_ARGUMENT, "the name is empty");
    const member *other = names_find(&module->members_by_name, wanted->name);
    if (other)
        return fail(WK_ERROR_ARGUMENT, "the %s already has a %s \"%s\"", module->type_name,
                    kind_names[other->kind], wanted->name);
    uintptr_t offset = (uintptr_t)wanted->field - (uintptr_t)module->state;
    return !wanted->field ||
           (offset < module->state_size && module->state_size - offset >= sizeof(void *)) ||
           fail(WK_ERROR_ARGUMENT, "the field for \"%s\" lies outside the module's state",
                wanted->name);
}

bool module_add_member(wk_module *module, member wanted)
{
    __typeof__(*module->members) *list = &module->members[wanted.kind];
    if (failed() || !check_new_member(module, &wanted) ||
        !memory_reserve(&list->items, &list->capacity, list->count + 1, sizeof(member *)))
        return false;
    size_t name_size = strlen(wanted.name) + 1;
    member *added = memory_allocate(sizeof *added + name_size);
    if (!added)
        return false;
    *added = (member){.name = memcpy(added + 1, wanted.name, name_size),
                      .kind = wanted.kind,
                      .persistent = wanted.persistent,
                      .owner = module,
                      .unprefixed = wanted.unprefixed,
                      .skips_groups = wanted.skips_groups};
    if (!module_set_member(added, wanted.value) || !names_add(&module->members_by_name, added)) {
        free_member(added);
        return false;
    }
    added->field = wanted.field;
    list->items[list->count++] = added;
    return module_set_member(added, wanted.value);
}

/* The index of names is filled anew, for which it has the room. */
void module_remove_member(member *dying)
{
    wk_module *module = dying->owner;
    map *index = &module->members_by_name;
    memset(index->entries, 0, index->capacity * sizeof *index->entries);
    index->count = 0;
    for (int kind = 0; kind < MEMBER_KIND_COUNT; kind++) {
        size_t kept = 0;
        for (size_t i = 0; i < module->members[kind].count; i++) {
            member *held = module->members[kind].items[i];
            if (held != dying && names_add(index, held))
                module->members[kind].items[kept++] = held;
        }
        module->members[kind].count = kept;
    }
    if (dying->field)
        memset(dying->field, 0, sizeof(void *));
    free_member(dying);
}

wk_status wk_register_module(wk_module *module, const char *name, wk_module **field,
                             wk_module *child)
{
    API_CALL;
    if (READY(module, name, child))
        module_add_member(module, (member){name, MEMBER_CHILD, .value = child, .field = field});
    return wk_error();
}

static bool check_storable(const wk_tensor *x, const char *name)
{
    if (x->is_number)
        return fail(WK_ERROR_ARGUMENT,
                    "\"%s\" cannot be a wk_scalar, which has no dtype; use wk_full", name);
    return note_keep(x, 1);
}

static bool make_parameter(wk_tensor *x, const char *name, bool trained)
{
    if (!wk_is_leaf(x))
        return fail(WK_ERROR_AUTOGRAD,
                    "the parameter \"%s\" is the result of a recorded op; use wk_detach", name);
    return check_storable(x, name) &&
           (!trained || !is_floating(x->dtype) || wk_requires_grad_(x, true));
}

wk_status wk_register_parameter(wk_module *module, const char *name, wk_tensor **field,
                                wk_tensor *parameter)
{
    API_CALL;
    if (READY(module, name, parameter) && make_parameter(parameter, name, true))
        module_add_member(
            module, (member){name, MEMBER_PARAMETER, true, .value = parameter, .field = field});
    return wk_error();
}

wk_status wk_register_buffer(wk_module *module, const char *name, wk_tensor **field,
                             wk_tensor *buffer, bool persistent)
{
    API_CALL;
    if (READY(module, name, buffer) && check_storable(buffer, name) &&
        module_add_member(
            module, (member){name, MEMBER_BUFFER, persistent, .value = buffer, .field = field}))
        buffer->is_unplaced = buffer->is_number; /* so that it moves with the module */
    return wk_error();
}

/* A name may hold dots itself, so each dot is tried as the end of a child's name. Where the path
 * `skipped` the name of a group, only the members whose names do so too count. */
static member *search_path(const wk_module *module, const char *path, member_kind kind,
                           bool skipped)
{
    member *found = names_find(&module->members_by_name, path);
    if (found && found->kind == kind && (!skipped || found->skips_groups))
        return found;
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        member *child = names_find_start(&module->members_by_name, path, (size_t)(dot - path));
        found = child && child->kind == MEMBER_CHILD && (!skipped || child->skips_groups)
                    ? search_path(child->value, dot + 1, kind, false)
                    : NULL;
        if (found)
            return found;
    }
    for (size_t i = 0; i < module->members[MEMBER_CHILD].count; i++) {
        const member *child = module->members[MEMBER_CHILD].items[i];
        bool is_group = child_of(module, i)->is_group;
        found = child->unprefixed || is_group
                    ? search_path(child->value, path, kind, !child->unprefixed)
                    : NULL;
        if (found)
            return found;
    }
    return NULL;
}

/* The first few of the module's own names that hold `path`, as the end of a message. */
static const char *similar_names(const wk_module *module, const char *path, member_kind kind)
{
    enum {
        MOST_SHOWN = 5
    };
    text_builder text = {0};
    for (size_t i = 0, shown = 0; i < module->members[kind].count && shown < MOST_SHOWN; i++) {
        const char *name = module->members[kind].items[i]->name;
        if (strstr(name, path))
            text_append(&text, "%s\"%s\"", shown++ ? ", " : "; similar names: ", name);
    }
    const char *names = text.count > 0 ? text_finish(&text) : NULL;
    return names ? names : "";
}

static member *find_member(const wk_module *module, const char *path, member_kind kind)
{
    if (!PRESENT(module, path))
        return NULL;
    member *found = search_path(module, path, kind, false);
    if (!found)
        record_error(WK_ERROR_ARGUMENT, "the %s has no %s \"%s\"%s", module->type_name,
                     kind_names[kind], path, similar_names(module, path, kind));
    return found;
}

static void *share_value(const member *found)
{
    return found ? wk_share(found->value) : NULL;
}

wk_module *wk_get_submodule(wk_module *module, const char *path)
{
    API_CALL;
    return module && path && !*path ? wk_share(module)
                                    : share_value(find_member(module, path, MEMBER_CHILD));
}

wk_tensor *wk_get_parameter(wk_module *module, const char *path)
{
    API_CALL;
    return share_value(find_member(module, path, MEMBER_PARAMETER));
}

wk_tensor *wk_get_buffer(wk_module *module, const char *path)
{
    API_CALL;
    return share_value(find_member(module, path, MEMBER_BUFFER));
}

wk_status wk_set_submodule(wk_module *module, const char *path, wk_module *replacement)
{
    API_CALL;
    member *found = READY(replacement) ? find_member(module, path, MEMBER_CHILD) : NULL;
    if (found && found->value != replacement && module_set_member(found, replacement))
        found->unprefixed = false;
    return wk_error();
}

wk_status wk_set_parameter(wk_module *module, const char *path, wk_tensor *replacement)
{
    API_CALL;
    member *found = READY(replacement) ? find_member(module, path, MEMBER_PARAMETER) : NULL;
    if (found && make_parameter(replacement, path, wk_requires_grad(found->value)))
        module_set_member(found, replacement);
    return wk_error();
}

wk_status wk_set_buffer(wk_module *module, const char *path, wk_tensor *replacement)
{
    API_CALL;
    member *found = READY(replacement) ? find_member(module, path, MEMBER_BUFFER) : NULL;
    if (found && check_storable(replacement, path))
        module_set_member(found, replacement);
    return wk_error();
}

int64_t wk_child_count(const wk_module *module)
{
    API_CALL;
    return PRESENT(module) ? (int64_t)module->members[MEMBER_CHILD].count : -1;
}

wk_module *wk_child_at(wk_module *module, int64_t index)
{
    API_CALL;
    int64_t count = wk_child_count(module);
    if (index < -count || index >= count)
        return fail_null(WK_ERROR_INDEX,
                         "the index %" PRId64 " is outside the %" PRId64 " children", index, count);
    return wk_share(child_of(module, (size_t)(index < 0 ? index + count : index)));
}
