/* Comparing tensors bit by bit. */
#include <string.h>

#include "libtensor/cpu/iterator.h"
#include "libtensor/dispatch/transfer.h"
#include "trace/trace_graph.h"

typedef struct bit_comparison {
    size_t item_size;
    bool equal;
} bit_comparison;

static void compare_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    bit_comparison *state = context;
    for (int64_t i = 0; i < count && state->equal; i++)
        state->equal =
            memcmp(data[0] + i * strides[0], data[1] + i * strides[1], state->item_size) == 0;
}

static bool are_identical_on_host(const wk_tensor *a, const wk_tensor *b)
{
    wk_scope *scope = wk_scope_open();
    const wk_tensor *first = on_host(a), *second = on_host(b);
    bool are_identical = first && second && tensors_identical(first, second);
    wk_scope_close(scope);
    return are_identical;
}

bool tensors_identical(const wk_tensor *a, const wk_tensor *b)
{
    if (a->dtype != b->dtype || !same_shape(a, b) || is_hollow(a) || is_hollow(b))
        return false;
    if (a->data == b->data && same_layout(a, b))
        return true;
    if (a->device || b->device)
        return are_identical_on_host(a, b);
    bit_comparison state = {(size_t)element_size(a), true};
    if (a->contiguous && b->contiguous)
        return memcmp(a->data, b->data, (size_t)a->numel * state.item_size) == 0;
    iterator walk;
    iterator_init(&walk, WK_ARRAY(const wk_tensor *, a, b), 2);
    iterator_run(&walk, 0, walk.count, compare_row, &state);
    return state.equal;
}
