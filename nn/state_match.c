#include "nn/state_match.h"

#include <wick/device.h>

#include "libtensor/base/list.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/tensor/dims.h"
#include "nn/names.h"

bool state_index(wk_named_tensors state, map *index)
{
    if (!check_list(state.items, state.count, "tensors"))
        return false;
    for (int64_t i = 0; i < state.count; i++) {
        const wk_named_tensor *item = &state.items[i];
        if (!item->name || !item->tensor)
            return fail(WK_ERROR_ARGUMENT, "item %" PRId64 " of the state dict has a NULL %s", i,
                        item->name ? "tensor" : "name");
        if (!CHECK_HANDLE(item->tensor, tensor_kind, "\"%s\"", item->name))
            return false;
        if (names_find(index, item->name))
            return fail(WK_ERROR_ARGUMENT, "the state dict has the key \"%s\" twice", item->name);
        if (!names_add(index, item))
            return false;
    }
    return true;
}

/* One kind of difference. */
typedef struct key_list {
    int64_t count;
    text_builder keys;
} key_list;

static void add_key(key_list *list, const char *name)
{
    text_append(&list->keys, "%s\"%s\"", list->count++ ? ", " : "", name);
}

static void list_absent(key_list *list, wk_named_tensors state, const map *other)
{
    for (int64_t i = 0; i < state.count; i++) {
        if (!names_find(other, state.items[i].name))
            add_key(list, state.items[i].name);
    }
}

static void list_misshapen(key_list *list, wk_named_tensors expected, const map *given)
{
    for (int64_t i = 0; i < expected.count; i++) {
        const wk_named_tensor *wanted = &expected.items[i];
        const wk_named_tensor *found = names_find(given, wanted->name);
        if (found && !same_shape(found->tensor, wanted->tensor)) {
            add_key(list, wanted->name);
            text_append(&list->keys, " (%s in place of %s)", SHAPE_TEXT(found->tensor),
                        SHAPE_TEXT(wanted->tensor));
        }
    }
}

/* The counts come first, since an error message may be cut short. */
static const char *finish_lists(key_list *lists)
{
    static const char *const kinds[] = {"misshapen", "missing", "unexpected"};
    text_builder text = {0};
    if (lists[0].count + lists[1].count + lists[2].count > 0)
        text_append(&text, "%" PRId64 " %s, %" PRId64 " %s and %" PRId64 " %s keys", lists[0].count,
                    kinds[0], lists[1].count, kinds[1], lists[2].count, kinds[2]);
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        const char *keys = lists[i].count > 0 ? text_finish(&lists[i].keys) : NULL;
        if (keys)
            text_append(&text, "; %s: %s", kinds[i], keys);
    }
    return text.count > 0 || text.incomplete ? text_finish(&text) : "";
}

const char *state_differences(wk_named_tensors expected, wk_named_tensors given, bool strict)
{
    map expected_index = {0}, given_index = {0};
    key_list lists[3] = {0};
    if (state_index(expected, &expected_index) && state_index(given, &given_index)) {
        list_misshapen(&lists[0], expected, &given_index);
        if (strict) {
            list_absent(&lists[1], expected, &given_index);
            list_absent(&lists[2], given, &expected_index);
        }
    }
    map_free(&expected_index);
    map_free(&given_index);
    const char *text = finish_lists(lists);
    return failed() ? NULL : text;
}

/* What to copy into each expected tensor, or NULL. A source that lies in the storage of a target
 * could be overwritten before it is read, so it is copied first. */
static wk_tensor **find_sources(wk_named_tensors expected, wk_named_tensors given)
{
    map index = {0}, targets = {0};
    wk_tensor **sources = scope_allocate((size_t)expected.count, sizeof *sources);
    bool ok = sources && state_index(given, &index);
    for (int64_t i = 0; ok && i < expected.count; i++)
        ok = map_put(&targets, (uintptr_t)expected.items[i].tensor->storage, sources);
    for (int64_t i = 0; ok && i < expected.count; i++) {
        wk_tensor *target = expected.items[i].tensor;
        const wk_named_tensor *found = names_find(&index, expected.items[i].name);
        if (!found || found->tensor == target)
            continue;
        wk_tensor *x = found->tensor;
        bool endangered = map_get(&targets, (uintptr_t)x->storage) || may_overlap(x, target);
        sources[i] = endangered ? tensor_snapshot(x) : x;
        ok = sources[i] && begin_host_read(x);
    }
    map_free(&index);
    map_free(&targets);
    return ok ? sources : NULL;
}

static bool load_in_scope(wk_named_tensors expected, wk_named_tensors given, bool strict)
{
    const char *differences = state_differences(expected, given, strict);
    if (differences && *differences)
        return fail(WK_ERROR_SHAPE, "the state dict has %s", differences);
    wk_tensor **sources = differences ? find_sources(expected, given) : NULL;
    if (!sources)
        return false;
    wk_device awaited = WK_CPU;
    for (int64_t i = 0; i < expected.count; i++) {
        wk_tensor *target = expected.items[i].tensor;
        if (sources[i] && !begin_host_write(target))
            return false;
        /* A device with an error to report would leave the load out. */
        if (sources[i] && sources[i]->device != target->device && target->device &&
            target->device != awaited && wk_device_wait(awaited = target->device) != WK_OK)
            return false;
    }
    for (int64_t i = 0; i < expected.count; i++) {
        if (sources[i] && !overwrite_elements(expected.items[i].tensor, sources[i]))
            return false;
    }
    return true;
}

bool state_load(wk_named_tensors expected, wk_named_tensors given, bool strict)
{
    wk_scope *scope = wk_scope_open();
    bool loaded = !failed() && load_in_scope(expected, given, strict);
    wk_scope_close(scope);
    return loaded;
}
