/* An ordered list of the user's callbacks, which may add and remove hooks while they run. */
#ifndef LIBTENSOR_BASE_HOOKS_H
#define LIBTENSOR_BASE_HOOKS_H

#include "libtensor/base/object.h"

/* Stands for any type of function. Whoever runs a list casts it back. */
typedef void (*hook_function)(void);

typedef struct hook_entry {
    int64_t id;
    hook_function function;
    void *user;
    wk_destructor destroy;
    bool removed;
    struct hook_entry *next;
} hook_entry;

/* Start it zeroed. */
typedef struct hook_list {
    hook_entry *first;
} hook_list;

/* Returns the hook's id. On failure, as for a NULL list, it destroys `user` and returns 0. */
int64_t hooks_add(hook_list *list, hook_function function, void *user, wk_destructor destroy);

/* Makes a hook of the list its first. */
void hooks_put_first(hook_list *list, int64_t id);

/* Whether the list had that hook. */
bool hooks_remove(hook_list *list, int64_t id);

void hooks_free(hook_list *list);

/* Trades a reference to `previous` for one to the hook after it, or for NULL, to the first. */
hook_entry *hooks_next(const hook_list *list, hook_entry *previous);

static inline void hooks_end_loop(hook_entry *const *current)
{
    if (*current)
        release(*current);
}

/* A loop that keeps its hook alive, and never allocates. */
#define FOR_EACH_HOOK(name, list)                                       \
    for (hook_entry * (name) __attribute__((cleanup(hooks_end_loop))) = \
             (list)->first ? hooks_next(list, NULL) : NULL;             \
         (name); (name) = hooks_next(list, name))

#endif
