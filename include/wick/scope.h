/* Ownership.
 *
 * Handles (tensors, modules, optimizers and so on) are reference counted. Every returned handle is
 * a new reference that belongs to the thread's innermost open scope and is released when that
 * closes. With no scope open it goes to the thread's root scope, which lasts as long as the thread.
 * A handle that was released, or is of the wrong kind, is an error in every function of wick.
 * All functions here accept NULL for a handle, and work while an error is pending.
 */
#ifndef WICK_SCOPE_H
#define WICK_SCOPE_H

#include <wick/base.h>

WK_BEGIN_API

typedef struct wk_scope wk_scope;

/* Opens a scope inside the current one. */
wk_scope *wk_scope_open(void);

/* Closes `scope` and any still open inside it, releases their handles, and restores the gradient
 * and autocast modes that held when it was opened. A scope that is not open on this thread is an
 * error. */
void wk_scope_close(wk_scope *scope);

/* Closes `scope`, and returns `handle` as a reference of the scope around it. */
void *wk_scope_return(wk_scope *scope, void *handle);

/* Takes a reference that outlives scopes, and returns `handle`. Drop it with wk_release. */
void *wk_keep(void *handle);

/* Drops a reference taken by wk_keep or wk_set. Any thread may do so. A handle that has none left
 * is an error. */
void wk_release(void *handle);

/* Keeps `handle`, stores it in the pointer that `slot` points to, and releases the old value, which
 * must be NULL or kept. While an error is pending, a NULL `handle` leaves the slot as it is. */
void wk_set(void *slot, void *handle);

/* Gives the current scope a new reference to `handle`, as a getter does, and returns it. */
void *wk_share(void *handle);

/* Moves the current scope's reference to the scope around it, and returns `handle`. */
void *wk_escape(void *handle);

/* Ends a scope's reference early. A handle that no open scope holds is an error. */
void wk_drop(void *handle);

/* A new handle for the caller's own use: `size` zeroed bytes, aligned as by malloc. When its last
 * reference goes, `destroy` (or NULL) is called with it and then the bytes are freed. */
void *wk_handle_new(size_t size, wk_destructor destroy);

/* The same for a type of your own, whose name `kind` is a string that is never freed. */
void *wk_handle_new_of(const char *kind, size_t size, wk_destructor destroy);

/* Whether `handle` is alive and of that kind, such as "wk_tensor"; a NULL kind stands for any. If
 * not, or if `handle` is NULL, it records an error about the argument called `name`. */
bool wk_check_handle(const void *handle, const char *kind, const char *name);

WK_END_API

#endif
