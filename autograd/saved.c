#include "autograd/saved.h"

#include "autograd/recompute.h"
#include "libtensor/base/map.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/dispatch/write.h"

typedef struct element_hash {
    uint64_t value;
    int64_t item_size;
} element_hash;

static void hash_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    element_hash *hash = context;
    int64_t run = strides[0] == hash->item_size ? count : 1;
    for (int64_t i = 0; i < count; i += run)
        hash->value =
            hash_bytes(hash->value, data[0] + i * strides[0], (size_t)(run * hash->item_size));
}

/* The storage's version misses what the host writes through a pointer, so then the elements count.
 */
static uint64_t version_of(const wk_tensor *x)
{
    if (!x->storage->host_writable || is_hollow(x))
        return x->storage->version;
    element_hash hash = {x->storage->version, element_size(x)};
    iterator walk;
    iterator_init(&walk, &x, 1);
    iterator_run(&walk, 0, walk.count, hash_row, &hash);
    return hash.value;
}

bool was_changed(const saved_value *value)
{
    return version_of(value->tensor) != value->version;
}

void keep_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten)
{
    if (!x)
        return;
    bool doomed = overwritten && overwritten->storage == x->storage;
    wk_tensor *kept = doomed ? tensor_snapshot(x) : tensor_alias(x);
    if (!kept)
        return;
    *value = (saved_value){retain(kept), .version = version_of(kept)};
    wk_drop(kept);
}

void save_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten)
{
    if (x && defers_values())
        defer_value(value, x, overwritten);
    else
        keep_value(value, x, overwritten);
}

wk_tensor *unpack_saved(tape_node *node, const tape_value *value)
{
    saved_value saved = value->saved.recomputed_by ? take_recomputed(value) : value->saved;
    if (!saved.tensor)
        return NULL;
    bool is_output = value >= node->outputs;
    int index = (int)(value - (is_output ? node->outputs : node->inputs));
    if (was_changed(&saved))
        return fail_null(WK_ERROR_AUTOGRAD,
                         "%s %d of %s, %s %s, is needed for the gradient but was changed in place "
                         "since; change a wk_clone of it instead",
                         is_output ? "output" : "input", index, node->rule->op->name,
                         wk_dtype_name(value->dtype), EXTENTS_TEXT(value->shape));

    tape_edge edge = is_output ? (tape_edge){node, index} : value->source;
    if (this_thread.grad_disabled || !edge.node || !is_floating(value->dtype))
        return wk_share(saved.tensor);
    wk_tensor *with_history = tensor_alias(saved.tensor);
    return with_history && connect_to(with_history, edge) ? with_history : NULL;
}

void free_saved_values(tape_node *node)
{
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        saved_value *value = &node->inputs[i].saved;
        if (is_saved(value)) {
            release(value->tensor);
            release(value->recomputed_by);
            *value = (saved_value){0};
            node->lost_saved_values = true;
        }
    }
}
