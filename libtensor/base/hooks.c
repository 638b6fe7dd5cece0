#include "libtensor/base/hooks.h"

#include "libtensor/base/error.h"

static void destroy_hook(void *self)
{
    hook_entry *dying = self;
    USER_CALLBACK;
    if (dying->destroy)
        dying->destroy(dying->user);
    release(dying->next);
}

int64_t hooks_add(hook_list *list, hook_function function, void *user, wk_destructor destroy)
{
    if (!function)
        record_error(WK_ERROR_ARGUMENT, "the argument `hook` is NULL");
    hook_entry *added = list && !failed() ? object_new(sizeof *added, destroy_hook) : NULL;
    if (!added) {
        if (destroy)
            destroy(user);
        return 0;
    }
    *added = (hook_entry){
        .id = (int64_t)next_serial(), .function = function, .user = user, .destroy = destroy};
    hook_entry **end = &list->first;
    while (*end)
        end = &(*end)->next;
    *end = added;
    return added->id;
}

void hooks_put_first(hook_list *list, int64_t id)
{
    for (hook_entry **link = &list->first; *link; link = &(*link)->next) {
        hook_entry *found = *link;
        if (found->id == id) {
            *link = found->next;
            found->next = list->first;
            list->first = found;
            return;
        }
    }
}

/* A removed hook keeps its successor, so that a run which stands on it can go on. */
bool hooks_remove(hook_list *list, int64_t id)
{
    for (hook_entry **link = &list->first; *link; link = &(*link)->next) {
        hook_entry *found = *link;
        if (found->id == id) {
            found->removed = true;
            *link = retain(found->next);
            release(found);
            return true;
        }
    }
    return false;
}

void hooks_free(hook_list *list)
{
    if (list->first)
        release(list->first);
    list->first = NULL;
}

hook_entry *hooks_next(const hook_list *list, hook_entry *previous)
{
    hook_entry *next = previous ? previous->next : list->first;
    while (next && next->removed)
        next = next->next;
    retain(next);
    release(previous);
    return next;
}
