#include "libtensor/base/scope.h"

#include <stdarg.h>
#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/observer.h"

enum {
    ROOT_SCOPE_WARNING_SIZE = 100000,
    /* An id up to this, which is below all serials, stands for a scope that could not be opened. It
     * holds the gradient and autocast modes, so that closing it still restores them. */
    LAST_LOST_SCOPE = 256
};

static void warn_of_root_scope(void)
{
    if (this_thread.scope_count > 0 || this_thread.handle_count < ROOT_SCOPE_WARNING_SIZE ||
        this_thread.warned_of_root_scope)
        return;
    this_thread.warned_of_root_scope = true;
    warn("%zu handles were made with no scope open, and will last as long as this thread; put "
         "wk_scope_open and wk_scope_close around each step",
         this_thread.handle_count);
}

static bool grow_handles(void)
{
    thread_clean_up_at_exit();
    warn_of_root_scope();
    return memory_reserve(&this_thread.handles, &this_thread.handle_capacity,
                          this_thread.handle_count + 1, sizeof(void *));
}

void *scope_adopt(void *object)
{
    thread_state *thread = &this_thread;
    if (!object)
        return NULL;
    if (thread->handle_count == thread->handle_capacity && !grow_handles()) {
        release(object);
        return NULL;
    }
    thread->handles[thread->handle_count++] = object;
    return object;
}

void *scope_allocate(size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    return scope_adopt(object_new(size, NULL));
}

static char *allocate_text(void *owner, size_t size)
{
    (void)owner;
    return scope_allocate(size, 1);
}

char *scope_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_into(allocate_text, NULL, format, arguments);
    va_end(arguments);
    return text;
}

static void release_handles_from(thread_state *thread, size_t first)
{
    while (thread->handle_count > first)
        release(thread->handles[--thread->handle_count]);
}

void scope_close_all(void)
{
    this_thread.scope_count = 0;
    release_handles_from(&this_thread, 0);
    memory_free(this_thread.handles);
    memory_free(this_thread.scopes);
    this_thread.handles = NULL;
    this_thread.scopes = NULL;
    this_thread.handle_capacity = this_thread.scope_capacity = 0;
}

/* The pointer is a number, never used twice, so that closing a scope again is a clean error. */
static wk_scope *scope_of_id(uintptr_t id)
{
    return (wk_scope *)id; // NOLINT(performance-no-int-to-ptr)
}

wk_scope *wk_scope_open(void)
{
    thread_state *thread = &this_thread;
    if (thread->scope_count == thread->scope_capacity) {
        thread_clean_up_at_exit();
        if (!memory_reserve(&thread->scopes, &thread->scope_capacity, thread->scope_count + 1,
                            sizeof(scope_mark)))
            return scope_of_id(1 + thread->grad_disabled + 2 * (uintptr_t)thread->autocast);
    }
    uintptr_t id = (uintptr_t)next_serial();
    thread->scopes[thread->scope_count++] =
        (scope_mark){id, thread->handle_count, !thread->grad_disabled, thread->autocast};
    return scope_of_id(id);
}

void wk_scope_close(wk_scope *scope)
{
    thread_state *thread = &this_thread;
    if ((uintptr_t)scope <= LAST_LOST_SCOPE) {
        if (scope) {
            thread->grad_disabled = ((uintptr_t)scope - 1) % 2;
            thread->autocast = (wk_dtype)(((uintptr_t)scope - 1) / 2);
        }
        return;
    }
    size_t depth = thread->scope_count;
    while (depth > 0 && thread->scopes[depth - 1].id != (uintptr_t)scope)
        depth--;
    if (depth == 0) {
        API_CALL;
        record_error(WK_ERROR_ARGUMENT, "the scope is not open on this thread");
        return;
    }
    scope_mark mark = thread->scopes[depth - 1];
    thread->scope_count = depth - 1;
    thread->grad_disabled = !mark.grad_enabled;
    thread->autocast = mark.autocast;
    release_handles_from(thread, mark.first_handle);
}

static bool refuse(const void *handle, const char *function)
{
    API_FRAME(function);
    return examine_handle(handle, NULL, "the argument `handle`");
}

/* The functions here are called too often to name themselves unless they fail. */
#define IS_LIVE(handle) \
    ((handle) && (header_of(handle)->mark == MARK_LIVE || refuse(handle, __func__)))

void *wk_scope_return(wk_scope *scope, void *handle)
{
    handle = IS_LIVE(handle) ? retain(handle) : NULL;
    wk_scope_close(scope);
    return scope_adopt(handle);
}

void *wk_keep(void *handle)
{
    this_thread.keep_count++;
    if (!IS_LIVE(handle) || !note_keep(handle, 1))
        return NULL;
    atomic_fetch_add_explicit(&header_of(handle)->keeps, 1, memory_order_relaxed);
    return retain(handle);
}

/* Dropping a reference that is a scope's, or a module's, would free the handle beneath it. */
static void release_kept(void *handle, const char *subject)
{
    if (!handle || !examine_handle(handle, NULL, "%s", subject))
        return;
    _Atomic uint32_t *keeps = &header_of(handle)->keeps;
    uint32_t count = atomic_load_explicit(keeps, memory_order_relaxed);
    while (count > 0 && !atomic_compare_exchange_weak_explicit(
                            keeps, &count, count - 1, memory_order_relaxed, memory_order_relaxed))
        continue;
    if (count > 0 && note_keep(handle, -1))
        release(handle);
    else
        record_error(WK_ERROR_ARGUMENT,
                     "%s has no reference from wk_keep or wk_set left; take one first, or leave "
                     "the handle to its scope",
                     subject);
}

void wk_release(void *handle)
{
    API_CALL;
    release_kept(handle, "the argument `handle`");
}

void wk_set(void *slot, void *handle)
{
    API_CALL;
    if (!PRESENT(slot) || (!wk_keep(handle) && failed()))
        return;
    void *old;
    memcpy(&old, slot, sizeof old);
    memcpy(slot, &handle, sizeof handle);
    release_kept(old, "the old value of the slot");
}

void *wk_share(void *handle)
{
    return IS_LIVE(handle) ? scope_adopt(retain(handle)) : NULL;
}

/* The newest place, from `first` on, at which a scope holds `handle`. */
static void **find_handle(const thread_state *thread, const void *handle, size_t first)
{
    for (size_t i = thread->handle_count; i > first; i--) {
        if (thread->handles[i - 1] == handle)
            return &thread->handles[i - 1];
    }
    return NULL;
}

static scope_mark *current_scope(void)
{
    return this_thread.scope_count > 0 ? &this_thread.scopes[this_thread.scope_count - 1] : NULL;
}

void *wk_escape(void *handle)
{
    scope_mark *scope = current_scope();
    if (!IS_LIVE(handle))
        return NULL;
    if (!scope)
        return handle;
    void **place = find_handle(&this_thread, handle, scope->first_handle);
    if (!place && wk_share(handle))
        place = &this_thread.handles[this_thread.handle_count - 1];
    if (!place)
        return NULL;
    *place = this_thread.handles[scope->first_handle];
    this_thread.handles[scope->first_handle++] = handle;
    return handle;
}

void wk_drop(void *handle)
{
    thread_state *thread = &this_thread;
    if (!IS_LIVE(handle))
        return;
    void **place = find_handle(thread, handle, 0);
    if (!place) {
        API_CALL;
        record_error(WK_ERROR_ARGUMENT, "no open scope of this thread holds the handle");
        return;
    }
    size_t index = (size_t)(place - thread->handles);
    memmove(place, place + 1, (--thread->handle_count - index) * sizeof *place);
    for (size_t i = thread->scope_count; i > 0 && thread->scopes[i - 1].first_handle > index; i--)
        thread->scopes[i - 1].first_handle--;
    release(handle);
}

void *wk_handle_new(size_t size, wk_destructor destroy)
{
    API_CALL;
    return wk_handle_new_of(plain_kind, size, destroy);
}

void *wk_handle_new_of(const char *kind, size_t size, wk_destructor destroy)
{
    API_CALL;
    /* The destructor is set last, since it must not see a handle that its owner never got. */
    void *handle = PRESENT(kind) ? scope_adopt(handle_new(kind, size, NULL)) : NULL;
    if (handle)
        header_of(handle)->destroy = destroy;
    return handle;
}

bool wk_check_handle(const void *handle, const char *kind, const char *name)
{
    if (handle && kind && header_of(handle)->kind == kind)
        return true;
    return examine_handle(handle, kind, "the argument `%s`", name ? name : "handle");
}
