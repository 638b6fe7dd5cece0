#include "onnx_import/run/container.h"

#include <wick/interop.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/dispatch/op.h"

/* It only grows, and the sequences that share it each see its first so many items. */
typedef LIST_OF(wk_tensor *) item_list;

typedef struct container {
    item_list *list; /* a reference, or NULL for an empty optional */
    size_t count;
} container;

static void destroy_list(void *handle)
{
    item_list *list = handle;
    for (size_t i = 0; i < list->count; i++)
        release(list->items[i]);
    memory_free((void *)list->items);
}

static void destroy_container(void *self)
{
    release(((container *)self)->list);
    memory_free(self);
}

static const container *container_in(const wk_tensor *x)
{
    return x && x->storage && x->storage->free_memory == destroy_container ? x->storage->owner
                                                                           : NULL;
}

bool is_container(const wk_tensor *x)
{
    return container_in(x);
}

bool is_empty_optional(const wk_tensor *x)
{
    return is_container(x) && !container_in(x)->list;
}

bool check_not_container(const wk_tensor *x)
{
    return !is_container(x) ||
           fail(WK_ERROR_FORMAT,
                "a value is a sequence or an empty optional, but must be a tensor");
}

static wk_tensor *new_container(item_list *list)
{
    container *self = failed() ? NULL : memory_allocate(sizeof *self);
    if (!self)
        return NULL;
    *self = (container){retain(list), list ? list->count : 0};
    return wk_from_blob(self, WK_UINT8, WK_DIMS(0),
                        WK_OPTS(wk_blob_opts, .user = self, .destroy = destroy_container));
}

wk_tensor *new_empty_optional(void)
{
    return new_container(NULL);
}

static bool append(item_list *list, wk_tensor *item)
{
    return READY(item) && check_not_container(item) &&
           (list->count == 0 || check_same_dtype(item, list->items[0], "an item")) &&
           LIST_PUSH(list, item) && retain(item);
}

static item_list *new_list(wk_tensors items)
{
    item_list *list = failed() ? NULL : wk_handle_new(sizeof *list, destroy_list);
    for (int64_t i = 0; list && i < items.count; i++) {
        if (!append(list, items.items[i]))
            return NULL;
    }
    return list;
}

wk_tensor *new_sequence(wk_tensors items)
{
    return new_container(new_list(items));
}

wk_tensors sequence_items(const wk_tensor *sequence)
{
    const container *self = container_in(sequence);
    if (!failed() && (!self || !self->list))
        record_error(WK_ERROR_FORMAT, "a value is %s, but must be a sequence",
                     self ? "an empty optional" : "a tensor");
    return self && self->list && !failed() ? (wk_tensors){self->list->items, (int64_t)self->count}
                                           : (wk_tensors){0};
}

wk_tensor *sequence_with(const wk_tensor *sequence, wk_tensor *item)
{
    wk_tensors items = sequence_items(sequence);
    if (failed())
        return NULL;
    item_list *list = container_in(sequence)->list;
    list = list->count == (size_t)items.count ? list : new_list(items);
    return list && append(list, item) ? new_container(list) : NULL;
}
