/* What a module is. */
#ifndef NN_MODULE_H
#define NN_MODULE_H

#include <wick/module.h>

#include "libtensor/base/hooks.h"
#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"

typedef enum member_kind {
    MEMBER_PARAMETER,
    MEMBER_BUFFER,
    MEMBER_CHILD,
    MEMBER_KIND_COUNT
} member_kind;

typedef struct member {
    const char *name;
    member_kind kind;
    bool persistent;
    wk_module *owner;
    void *value;                                  /* a reference to the tensor or module */
    void *field;                                  /* the pointer to it in the state, or NULL */
    struct member *next_holder, *previous_holder; /* the ring of members that hold one child */

    /* The paths of this child's tensors lack its name, until it is replaced. So an imported graph
     * keeps the names that its file gave them. */
    bool unprefixed;

    /* It lies in a group, but its name, as that of its tensors, counts from the module around all
     * groups. */
    bool skips_groups;
} member;

/* What nn/ancestry.c keeps in each module, under its lock. */
typedef struct ancestry {
    member *first_holder;
    uint64_t search;    /* the last search that came by */
    member *way_down;   /* towards where that search started */
    wk_module *waiting; /* the next in its queue */
} ancestry;

struct wk_module {
    wk_module_opts calls;
    bool training;
    bool mode_unset; /* it came from a file, and computes what that says until it is given a mode */
    bool is_group; /* of an imported graph's children. The tensors of unprefixed ones skip it too */
    wk_dtype converted_to;            /* by wk_module_to. An import starts it at WK_INFER_DTYPE */
    const struct onnx_source *source; /* of an imported model: see onnx_export/source.h */
    const struct linear_hook *linear; /* of a linear layer: see nn/adapter.h */
    hook_list pre_hooks, hooks;
    LIST_OF(member *) members[MEMBER_KIND_COUNT];
    map members_by_name;
    ancestry ancestry;

    char *type_name;
    char *inputs, *outputs;
    LIST_OF(struct metadata_item *) metadata;
    map metadata_by_key;

    size_t state_size;
    max_align_t state[];
};

static inline wk_module *child_of(const wk_module *module, size_t index)
{
    return module->members[MEMBER_CHILD].items[index]->value;
}

/* Adds a member with the name, kind, persistence, value and field of `wanted`. */
bool module_add_member(wk_module *module, member wanted);

/* Makes a member hold another value. For a tensor this cannot fail. */
bool module_set_member(member *holder, void *value);

/* Removes a member and frees it, also while an error is pending. */
void module_remove_member(member *dying);

/* As wk_all_named_modules, but with the paths that the modules' tensors continue. */
wk_named_modules modules_by_tensor_path(wk_module *module);

/* Frees the signature and the metadata. */
void module_free_description(wk_module *module);

/* Makes a member hold another child, or none. It fails if that would close a cycle. The caller
 * sees to the references. */
bool ancestry_set_child(member *holder, wk_module *child);

/* The first of the modules that hold this one, or NULL. */
wk_module *ancestry_parent(const wk_module *module);

/* Appends to `path`, as far as it fits, the names that lead from `ancestor` down to `module`. It
 * is false if there is no such way, and never allocates. */
bool ancestry_append_path(wk_module *ancestor, wk_module *module, char *path, size_t size);

#endif
