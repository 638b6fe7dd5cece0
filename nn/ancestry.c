/* The way up from a module to those that hold it. A search goes upwards because a module has few
 * ancestors however many siblings it has. Threads that share a child add to and remove from its
 * holders unknown to each other, so the library's lock guards all of this. */
#include <stdio.h>
#include <string.h>

#include "libtensor/os/lock.h"
#include "nn/module.h"

/* A breadth-first search, which leaves in each ancestor the way down to `module`. */
static bool descends_from(wk_module *module, const wk_module *ancestor)
{
    uint64_t search = next_serial();
    wk_module *last = module;
    module->ancestry.waiting = NULL;
    for (wk_module *at = module; at && last != ancestor; at = at->ancestry.waiting) {
        member *first = at->ancestry.first_holder;
        for (member *holder = first; holder && last != ancestor;
             holder = holder->next_holder == first ? NULL : holder->next_holder) {
            ancestry *above = &holder->owner->ancestry;
            if (above->search == search)
                continue;
            *above = (ancestry){above->first_holder, search, holder, NULL};
            last = last->ancestry.waiting = holder->owner;
        }
    }
    return last == ancestor;
}

static void leave_ring(member *holder, wk_module *child)
{
    holder->previous_holder->next_holder = holder->next_holder;
    holder->next_holder->previous_holder = holder->previous_holder;
    if (child->ancestry.first_holder == holder)
        child->ancestry.first_holder = holder->next_holder == holder ? NULL : holder->next_holder;
}

static void join_ring(member *holder, wk_module *child)
{
    if (!child->ancestry.first_holder)
        child->ancestry.first_holder = holder->previous_holder = holder;
    member *first = child->ancestry.first_holder;
    holder->next_holder = first;
    holder->previous_holder = first->previous_holder;
    first->previous_holder->next_holder = holder;
    first->previous_holder = holder;
}

bool ancestry_set_child(member *holder, wk_module *child)
{
    bool may_be_above = child && (child == holder->owner || child->members[MEMBER_CHILD].count);
    lock_library();
    bool closes_cycle = may_be_above && descends_from(holder->owner, child);
    if (!closes_cycle) {
        if (holder->value)
            leave_ring(holder, holder->value);
        if (child)
            join_ring(holder, child);
        holder->value = child;
    }
    unlock_library();
    return !closes_cycle ||
           fail(WK_ERROR_ARGUMENT, "with the child \"%s\", the module would be its own descendant",
                holder->name);
}

wk_module *ancestry_parent(const wk_module *module)
{
    lock_library();
    const member *holder = module->ancestry.first_holder;
    wk_module *parent = holder ? holder->owner : NULL;
    unlock_library();
    return parent;
}

bool ancestry_append_path(wk_module *ancestor, wk_module *module, char *path, size_t size)
{
    lock_library();
    bool found = descends_from(module, ancestor);
    for (wk_module *at = ancestor; found && at != module; at = at->ancestry.way_down->value) {
        size_t used = strlen(path);
        snprintf(path + used, size - used, "%s%s", used ? "." : "", at->ancestry.way_down->name);
    }
    unlock_library();
    return found;
}
