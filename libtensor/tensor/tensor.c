#include "libtensor/tensor/tensor.h"

#include <string.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/tensor/dims.h"

_Static_assert(sizeof(object_header) + sizeof(wk_tensor) <= 240,
               "a tensor fills a block of 256 bytes, which its delay before reuse counts on");

static void destroy_tensor(void *self)
{
    wk_tensor *x = self;
    release(x->storage);
    if (x->origin)
        release(x->origin);
    if (x->record)
        release(x->record);
}

static bool fail_for_sizes(const int64_t *sizes, int rank)
{
    wk_dims shape = dims_from(sizes, rank);
    for (int d = 0; d < rank; d++) {
        if (sizes[d] < 0)
            return fail(WK_ERROR_SHAPE, "the shape %s has a negative size", DIMS_TEXT(shape));
    }
    return fail(WK_ERROR_MEMORY, "the size of a tensor of shape %s overflows", DIMS_TEXT(shape));
}

/* The limit leaves room to count any tensor's bytes, in any dtype, without overflow. */
static bool set_contiguous_layout(wk_tensor *x, const int64_t *sizes)
{
    const int64_t limit = PTRDIFF_MAX / 16;
    int64_t stride = 1;
    bool empty = false;
    for (int d = x->rank - 1; d >= 0; d--) {
        x->sizes[d] = sizes[d];
        x->strides[d] = stride;
        empty |= sizes[d] == 0;
        if (sizes[d] < 0 || __builtin_mul_overflow(stride, sizes[d] ? sizes[d] : 1, &stride) ||
            stride > limit)
            return fail_for_sizes(sizes, x->rank);
    }
    x->numel = empty ? 0 : stride;
    x->contiguous = true;
    return true;
}

wk_tensor *tensor_describe(wk_dtype dtype, const int64_t *sizes, int rank)
{
    if (!check_dtype(dtype) || !check_rank_limit(rank))
        return NULL;
    wk_tensor *x = handle_allocate(tensor_kind, sizeof *x, destroy_tensor);
    if (!x)
        return NULL;
    memset(x, 0, offsetof(wk_tensor, sizes));
    x->dtype = dtype;
    x->rank = rank;
    x->serial = next_serial();
    return scope_adopt(x) && set_contiguous_layout(x, sizes) ? x : NULL;
}

wk_tensor *tensor_describe_in(wk_tensor *room, wk_dtype dtype, const int64_t *sizes, int rank)
{
    memset(room, 0, offsetof(wk_tensor, sizes));
    room->dtype = dtype;
    room->rank = rank;
    return check_rank_limit(rank) && set_contiguous_layout(room, sizes) ? room : NULL;
}

bool tensor_allocate(wk_tensor *x, bool hollow)
{
    size_t size = (size_t)(x->numel * element_size(x));
    x->storage = hollow ? storage_new_hollow(x->device, size) : storage_new_on(x->device, size);
    if (!x->storage)
        return false;
    x->data = x->storage->data;
    return true;
}

wk_tensor *tensor_new_on(wk_device device, wk_dtype dtype, wk_dims shape)
{
    wk_tensor *x = check_device(device) ? tensor_describe(dtype, shape.items, shape.count) : NULL;
    if (!x)
        return NULL;
    x->device = (uint8_t)device;
    return tensor_allocate(x, false) ? x : NULL;
}

wk_tensor *tensor_new(wk_dtype dtype, wk_dims shape)
{
    return tensor_new_on(WK_CPU, dtype, shape);
}

static bool is_dense_in_order(const wk_tensor *x, const int *order)
{
    int64_t stride = 1;
    for (int i = x->rank - 1; i >= 0 && x->numel > 0; i--) {
        int d = order ? order[i] : i;
        if (x->sizes[d] != 1 && x->strides[d] != stride)
            return false;
        stride *= x->sizes[d];
    }
    return true;
}

void tensor_place(wk_tensor *x, storage *memory, int64_t offset, const int64_t *strides)
{
    memmove(x->strides, strides, (size_t)x->rank * sizeof *strides);
    x->contiguous = is_dense_in_order(x, NULL);
    x->storage = memory;
    x->device = (uint8_t)memory->device;
    x->offset = x->numel > 0 ? offset : 0;
    x->data = memory->data ? memory->data + x->offset * element_size(x) : NULL;
}

void tensor_attach(wk_tensor *x, storage *memory, int64_t offset, const int64_t *strides)
{
    tensor_place(x, retain(memory), offset, strides);
}

wk_tensor *tensor_alias(const wk_tensor *x)
{
    wk_tensor *alias = handle_allocate(tensor_kind, sizeof *alias, destroy_tensor);
    if (!alias)
        return NULL;
    *alias = *x;
    retain(alias->storage);
    alias->origin = NULL;
    alias->record = NULL;
    alias->requires_grad = alias->is_lent = alias->is_marked = false;
    return scope_adopt(alias);
}

void tensor_order_as(wk_tensor *x, const int *order)
{
    int64_t stride = 1;
    for (int i = x->rank - 1; i >= 0; i--) {
        x->strides[order[i]] = stride;
        stride *= x->sizes[order[i]] ? x->sizes[order[i]] : 1;
    }
    x->contiguous = is_dense_in_order(x, NULL);
}

void tensor_memory_order(const wk_tensor *x, int *order)
{
    /* Repeated dimensions, and those of size 1, say nothing of the order and keep their places. */
    int places[WK_MAX_DIMS];
    int count = 0;
    for (int d = 0; d < x->rank; d++) {
        order[d] = d;
        if (x->strides[d] == 0 || x->sizes[d] == 1)
            continue;
        int i = count++;
        places[i] = d;
        for (; i > 0 && x->strides[order[places[i - 1]]] < x->strides[d]; i--)
            order[places[i]] = order[places[i - 1]];
        order[places[i]] = d;
    }
}

void tensor_order_like(wk_tensor *x, const wk_tensor *model)
{
    if (model->contiguous || model->rank != x->rank)
        return;
    int order[WK_MAX_DIMS];
    tensor_memory_order(model, order);
    tensor_order_as(x, order);
}

static void channels_last_order(int rank, int *order)
{
    order[0] = 0;
    for (int i = 1; i < rank; i++)
        order[i] = i + 1 < rank ? i + 1 : 1;
}

void tensor_order_channels_last(wk_tensor *x)
{
    int order[WK_MAX_DIMS];
    channels_last_order(x->rank, order);
    tensor_order_as(x, order);
}

bool is_channels_last(const wk_tensor *x)
{
    int order[WK_MAX_DIMS];
    channels_last_order(x->rank, order);
    return is_dense_in_order(x, order);
}

bool is_dense(const wk_tensor *x)
{
    if (x->contiguous)
        return true;
    int order[WK_MAX_DIMS] = {0};
    tensor_memory_order(x, order);
    return is_dense_in_order(x, order);
}

bool is_unshared(const wk_tensor *x)
{
    return reference_count(x) == 1 + x->is_lent && reference_count(x->storage) == 1 &&
           !x->storage->host_writable && is_dense(x);
}

bool same_shape(const wk_tensor *a, const wk_tensor *b)
{
    if (a->rank != b->rank)
        return false;
    for (int d = 0; d < a->rank; d++) {
        if (a->sizes[d] != b->sizes[d])
            return false;
    }
    return true;
}

bool same_layout(const wk_tensor *a, const wk_tensor *b)
{
    if (!same_shape(a, b))
        return false;
    for (int d = 0; d < a->rank; d++) {
        if (a->sizes[d] > 1 && a->strides[d] != b->strides[d])
            return false;
    }
    return true;
}

int64_t span_of(const wk_tensor *x)
{
    int64_t last = 0;
    for (int d = 0; d < x->rank; d++)
        last += (x->sizes[d] - 1) * imaxabs(x->strides[d]);
    return x->numel > 0 ? last + 1 : 0;
}

static uintptr_t end_address(const wk_tensor *x)
{
    return (uintptr_t)x->data + (uintptr_t)(span_of(x) * element_size(x));
}

/* Addresses are compared, since the host can wrap the same memory twice. */
bool may_overlap(const wk_tensor *a, const wk_tensor *b)
{
    if (a->numel == 0 || b->numel == 0 || is_hollow(a) || is_hollow(b))
        return false;
    return (uintptr_t)a->data < end_address(b) && (uintptr_t)b->data < end_address(a);
}

wk_dims shape_of(const wk_tensor *x)
{
    return dims_from(x->sizes, x->rank);
}
