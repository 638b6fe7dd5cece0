/* A checkpoint is a safetensors file. Its metadata holds the format version, a checksum, and one
 * item "KIND/NAME" for each entry, whose text is that of a text entry. The tensors of a state dict
 * are called "NAME/KEY", and a single tensor "NAME". */
#include <stdlib.h>
#include <string.h>
#include <wick/checkpoint.h>

#include "io/checksum.h"
#include "libtensor/base/arena.h"
#include "libtensor/base/list.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/tensor/dims.h"

#define VERSION_KEY "wick_checkpoint"
#define FORMAT_VERSION "2"
#define VERSION_WITHOUT_CHECKSUM "1"

typedef enum entry_kind {
    STATE_ENTRY,
    TENSOR_ENTRY,
    TEXT_ENTRY,
    ENTRY_KIND_COUNT
} entry_kind;

static const char *const kind_names[ENTRY_KIND_COUNT] = {"state", "tensor", "text"};

typedef struct entry {
    entry_kind kind;
    const char *name;
    wk_named_tensors tensors; /* one, with an empty name, in a tensor entry */
    const char *text;
    arena *owner; /* of all the above */
} entry;

struct wk_checkpoint {
    LIST_OF(entry) entries;
};

static void destroy_checkpoint(void *self)
{
    wk_checkpoint *checkpoint = self;
    for (size_t i = 0; i < checkpoint->entries.count; i++)
        wk_release(checkpoint->entries.items[i].owner);
    memory_free(checkpoint->entries.items);
}

wk_checkpoint *wk_checkpoint_new(void)
{
    API_CALL;
    return failed() ? NULL
                    : wk_handle_new_of("wk_checkpoint", sizeof(wk_checkpoint), destroy_checkpoint);
}

static entry *find_entry(const wk_checkpoint *checkpoint, const char *name)
{
    for (size_t i = 0; i < checkpoint->entries.count; i++) {
        if (strcmp(checkpoint->entries.items[i].name, name) == 0)
            return &checkpoint->entries.items[i];
    }
    return NULL;
}

/* A copy of the names and references in an arena of the current scope. Check failed() after it. */
static entry copy_entry(entry given)
{
    arena *owner = arena_new();
    wk_named_tensor *items =
        owner ? arena_allocate(owner, (size_t)given.tensors.count, sizeof *items) : NULL;
    if (!items)
        return (entry){0};
    for (int64_t i = 0; i < given.tensors.count; i++) {
        wk_named_tensor item = given.tensors.items[i];
        if (!PRESENT(item.name, item.tensor))
            break;
        items[i].name = arena_format(owner, "%s", item.name);
        items[i].tensor = arena_retain(owner, item.tensor);
    }
    return (entry){.kind = given.kind,
                   .name = arena_format(owner, "%s", given.name),
                   .tensors = {items, given.tensors.count},
                   .text = arena_format(owner, "%s", given.text),
                   .owner = owner};
}

static void store_entry(wk_checkpoint *checkpoint, entry copy)
{
    entry *old = find_entry(checkpoint, copy.name);
    if (old) {
        wk_release(old->owner);
        *old = copy;
    }
    if (old || LIST_PUSH(&checkpoint->entries, copy))
        wk_keep(copy.owner);
}

static bool is_valid_name(const char *name)
{
    return *name && !strchr(name, '/');
}

static wk_status put(wk_checkpoint *checkpoint, entry given)
{
    if (!is_valid_name(given.name)) {
        record_error(WK_ERROR_ARGUMENT, "the name \"%s\" is empty or has a slash", given.name);
        return wk_error();
    }
    wk_scope *scope = wk_scope_open();
    entry copy = copy_entry(given);
    if (copy.name && !failed())
        store_entry(checkpoint, copy);
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_checkpoint_put(wk_checkpoint *checkpoint, const char *name, wk_named_tensors state)
{
    API_CALL;
    if (!READY(checkpoint, name) || !check_list(state.items, state.count, "tensors"))
        return wk_error();
    return put(checkpoint, (entry){STATE_ENTRY, name, state, "", NULL});
}

wk_status wk_checkpoint_put_tensor(wk_checkpoint *checkpoint, const char *name, wk_tensor *x)
{
    API_CALL;
    if (!READY(checkpoint, name, x))
        return wk_error();
    return put(checkpoint, (entry){TENSOR_ENTRY, name, {&(wk_named_tensor){"", x}, 1}, "", NULL});
}

wk_status wk_checkpoint_put_text(wk_checkpoint *checkpoint, const char *name, const char *text)
{
    API_CALL;
    if (!READY(checkpoint, name, text))
        return wk_error();
    return put(checkpoint, (entry){TEXT_ENTRY, name, {NULL, 0}, text, NULL});
}

/* What comes before the keys of an entry's tensors in the file. */
static const char *key_prefix(const entry *item)
{
    return scope_format("%s%s", item->name, item->kind == STATE_ENTRY ? "/" : "");
}

static wk_named_tensors stored_tensors(const wk_checkpoint *checkpoint)
{
    int64_t total = 0, count = 0;
    for (size_t i = 0; i < checkpoint->entries.count; i++)
        total += checkpoint->entries.items[i].tensors.count;
    wk_named_tensor *items = scope_allocate((size_t)total, sizeof *items);
    for (size_t i = 0; items && i < checkpoint->entries.count; i++) {
        wk_named_tensors tensors = checkpoint->entries.items[i].tensors;
        const char *prefix = key_prefix(&checkpoint->entries.items[i]);
        for (int64_t k = 0; prefix && k < tensors.count; k++) {
            items[count].name = scope_format("%s%s", prefix, tensors.items[k].name);
            items[count++].tensor = tensors.items[k].tensor;
        }
    }
    return (wk_named_tensors){items, count};
}

static wk_metadata stored_metadata(const wk_checkpoint *checkpoint, wk_named_tensors tensors)
{
    int64_t count = (int64_t)checkpoint->entries.count + 1;
    wk_metadata_entry *items = scope_allocate((size_t)count + 1, sizeof *items);
    if (!items)
        return (wk_metadata){0};
    items[0] = (wk_metadata_entry){VERSION_KEY, FORMAT_VERSION};
    for (size_t i = 0; i < checkpoint->entries.count; i++) {
        const entry *item = &checkpoint->entries.items[i];
        items[i + 1].key = scope_format("%s/%s", kind_names[item->kind], item->name);
        items[i + 1].value = item->text;
    }
    items[count].key = CHECKSUM_KEY;
    items[count].value = checksum_of((safetensors_contents){tensors, {items, count}});
    return (wk_metadata){items, count + 1};
}

wk_status wk_checkpoint_save(const wk_checkpoint *checkpoint, const char *path)
{
    API_CALL;
    if (!READY(checkpoint, path))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    wk_named_tensors tensors = stored_tensors(checkpoint);
    wk_metadata metadata = stored_metadata(checkpoint, tensors);
    wk_save_safetensors(tensors, path, WK_OPTS(wk_save_opts, .metadata = metadata));
    wk_scope_close(scope);
    return wk_error();
}

static const char *find_value(wk_metadata metadata, const char *key)
{
    for (int64_t i = 0; i < metadata.count; i++) {
        if (strcmp(metadata.items[i].key, key) == 0)
            return metadata.items[i].value;
    }
    return NULL;
}

/* Either the version or the presence of a checksum asks for the check, so that damage to one of
 * them cannot turn it off. */
static bool check_integrity(safetensors_contents stored, const char *path)
{
    const char *version = find_value(stored.metadata, VERSION_KEY);
    const char *expected = find_value(stored.metadata, CHECKSUM_KEY);
    bool is_old = version && strcmp(version, VERSION_WITHOUT_CHECKSUM) == 0;
    if (!version && !expected)
        return fail(WK_ERROR_FORMAT, "\"%s\" is not a checkpoint; read it with wk_load_safetensors",
                    path);
    if (version && !is_old && strcmp(version, FORMAT_VERSION) != 0)
        return fail(WK_ERROR_UNSUPPORTED,
                    "\"%s\" has the format version %s, but this wick reads up to " FORMAT_VERSION,
                    path, version);
    if (is_old && !expected)
        return true;
    const char *actual = checksum_of(stored);
    return (actual && expected && strcmp(actual, expected) == 0) ||
           fail(WK_ERROR_FORMAT,
                "\"%s\" is damaged or was edited, since its checksum does not match; use another "
                "copy",
                path);
}

/* The entry that an item of the metadata declares. Its name is NULL if the item is something else.
 */
static entry declared_entry(wk_metadata_entry item)
{
    for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
        size_t length = strlen(kind_names[kind]);
        if (strncmp(item.key, kind_names[kind], length) == 0 && item.key[length] == '/')
            return (entry){(entry_kind)kind, item.key + length + 1, {NULL, 0}, item.value, NULL};
    }
    return (entry){0};
}

/* The entries that a file declares. They are sorted too, since there may be very many. */
typedef struct entry_index {
    entry *items;
    entry **sorted;
    size_t count;
} entry_index;

/* By their names up to the first slash, so that a tensor's name finds its entry. */
static int compare_names(const void *left, const void *right)
{
    const char *a = (*(entry *const *)left)->name, *b = (*(entry *const *)right)->name;
    size_t a_length = strcspn(a, "/"), b_length = strcspn(b, "/");
    return a_length == b_length ? memcmp(a, b, a_length) : a_length < b_length ? -1 : 1;
}

static bool index_entries(entry_index *index, wk_metadata metadata, const char *path)
{
    index->items = scope_allocate((size_t)metadata.count, sizeof(entry));
    index->sorted = scope_allocate((size_t)metadata.count, sizeof(entry *));
    if (!index->items || !index->sorted)
        return false;
    for (int64_t i = 0; i < metadata.count; i++) {
        entry item = declared_entry(metadata.items[i]);
        if (!item.name)
            continue;
        if (!is_valid_name(item.name))
            return fail(WK_ERROR_FORMAT, "\"%s\" has an entry with the invalid name \"%s\"", path,
                        item.name);
        index->items[index->count] = item;
        index->sorted[index->count] = &index->items[index->count];
        index->count++;
    }
    qsort(index->sorted, index->count, sizeof(entry *), compare_names);
    for (size_t i = 1; i < index->count; i++) {
        if (compare_names(&index->sorted[i - 1], &index->sorted[i]) == 0)
            return fail(WK_ERROR_FORMAT, "\"%s\" has two entries named \"%s\"", path,
                        index->sorted[i]->name);
    }
    return true;
}

/* The entry that a stored tensor belongs to, or NULL. */
static entry *owner_of(const entry_index *index, const char *name)
{
    const entry *key = &(entry){.name = name};
    entry **found = bsearch(&key, index->sorted, index->count, sizeof(entry *), compare_names);
    entry_kind kind = strchr(name, '/') ? STATE_ENTRY : TENSOR_ENTRY;
    return found && (*found)->kind == kind ? *found : NULL;
}

static bool share_out_tensors(const entry_index *index, wk_named_tensors stored)
{
    wk_named_tensor *places = scope_allocate((size_t)stored.count, sizeof *places);
    if (!places)
        return false;
    for (int64_t i = 0; i < stored.count; i++) {
        entry *owner = owner_of(index, stored.items[i].name);
        if (owner)
            owner->tensors.count++;
    }
    for (entry *item = index->items; item < index->items + index->count; item++) {
        wk_named_tensors empty = {places, 0};
        places += item->tensors.count;
        item->tensors = empty;
    }
    for (const wk_named_tensor *x = stored.items; x < stored.items + stored.count; x++) {
        entry *owner = owner_of(index, x->name);
        const char *slash = strchr(x->name, '/');
        if (owner)
            ((wk_named_tensor *)owner->tensors.items)[owner->tensors.count++] =
                (wk_named_tensor){slash ? slash + 1 : "", x->tensor};
    }
    return true;
}

static void load_entry(wk_checkpoint *checkpoint, entry item, const char *path)
{
    if (item.kind == TENSOR_ENTRY && item.tensors.count != 1)
        record_error(WK_ERROR_FORMAT, "\"%s\" lacks its tensor \"%s\"", path, item.name);
    entry copy = copy_entry(item);
    if (!failed() && LIST_PUSH(&checkpoint->entries, copy))
        wk_keep(copy.owner);
}

wk_checkpoint *wk_checkpoint_load(const char *path)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    safetensors_contents stored = safetensors_load(path);
    entry_index index = {0};
    bool valid = !failed() && check_integrity(stored, path) &&
                 index_entries(&index, stored.metadata, path) &&
                 share_out_tensors(&index, stored.tensors);
    wk_checkpoint *checkpoint = valid ? wk_checkpoint_new() : NULL;
    for (size_t i = 0; checkpoint && i < index.count && !failed(); i++)
        load_entry(checkpoint, index.items[i], path);
    return wk_scope_return(scope, failed() ? NULL : checkpoint);
}

bool wk_checkpoint_has(const wk_checkpoint *checkpoint, const char *name)
{
    API_CALL;
    return PRESENT(checkpoint, name) && find_entry(checkpoint, name);
}

/* The entry, whose contents the current scope then holds too. */
static const entry *get(const wk_checkpoint *checkpoint, const char *name, entry_kind kind)
{
    if (!READY(checkpoint, name))
        return NULL;
    const entry *found = find_entry(checkpoint, name);
    if (found && found->kind == kind)
        return wk_share(found->owner) ? found : NULL;

    text_builder text = {0};
    for (size_t i = 0; i < checkpoint->entries.count; i++) {
        const entry *item = &checkpoint->entries.items[i];
        text_append(&text, "%sthe %s \"%s\"", i ? ", " : "", kind_names[item->kind], item->name);
    }
    const char *present = text_finish(&text);
    return fail_null(WK_ERROR_ARGUMENT, "the checkpoint has no %s \"%s\"; it has %s",
                     kind_names[kind], name, present && *present ? present : "nothing");
}

wk_named_tensors wk_checkpoint_get(const wk_checkpoint *checkpoint, const char *name)
{
    API_CALL;
    const entry *found = get(checkpoint, name, STATE_ENTRY);
    return found ? found->tensors : (wk_named_tensors){0};
}

wk_tensor *wk_checkpoint_get_tensor(const wk_checkpoint *checkpoint, const char *name)
{
    API_CALL;
    const entry *found = get(checkpoint, name, TENSOR_ENTRY);
    return found ? wk_share(found->tensors.items[0].tensor) : NULL;
}

const char *wk_checkpoint_get_text(const wk_checkpoint *checkpoint, const char *name)
{
    API_CALL;
    const entry *found = get(checkpoint, name, TEXT_ENTRY);
    return found ? found->text : NULL;
}
