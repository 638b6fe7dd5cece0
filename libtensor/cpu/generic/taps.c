/* It only moves bytes, and touches no more of the ring than the block has taps. */
#include "libtensor/ops/taps.h"

#include <string.h>

#include "libtensor/cpu/staging.h"

/* One signal of the batch. */
typedef struct signal {
    const char *block;
    char *ring, *result;
    int64_t size;              /* of an instant, in bytes */
    int64_t length, capacity;  /* of the block and the ring, in instants */
    int64_t position, windows; /* where the block starts in the ring; the number of j */
} signal;

/* The place of an instant that lies less than one turn from the ring's span. */
static inline int64_t wrapped(const signal *s, int64_t instant)
{
    int64_t place = s->position + instant;
    return place < 0 ? place + s->capacity : place >= s->capacity ? place - s->capacity : place;
}

/* Where `size` is a constant, so is each copy, which then needs no call. */
static inline __attribute__((always_inline)) void move_instants(signal s, taps_attrs attrs,
                                                                int64_t size)
{
    char *to = s.result;
    for (int64_t j = 0; j < s.windows; j++) {
        int64_t instant = j * attrs.stride - attrs.history;
        for (int64_t m = 0; m < attrs.taps; m++, instant += attrs.dilation, to += size)
            memcpy(to,
                   instant < 0 ? s.ring + wrapped(&s, instant) * size : s.block + instant * size,
                   (size_t)size);
    }
    /* Only the end of a long block can be read again. */
    for (int64_t instant = max_int64(s.length - attrs.history, 0); instant < s.length; instant++)
        memcpy(s.ring + wrapped(&s, instant) * size, s.block + instant * size, (size_t)size);
}

static void move_signal(signal s, const taps_attrs *attrs)
{
    if (s.size == 4)
        move_instants(s, *attrs, 4);
    else if (s.size == 32)
        move_instants(s, *attrs, 32);
    else if (s.size == 64)
        move_instants(s, *attrs, 64);
    else
        move_instants(s, *attrs, s.size);
}

static void prepare_taps(op_call *call)
{
    workspace space = {0};
    take_contiguous(&space, call->inputs[TAPS_BLOCK]);
    call->scratch_size = space.size;
}

static void run_taps(const op_call *call)
{
    const taps_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[TAPS_BLOCK], *ring = call->inputs[TAPS_RING];
    uint64_t ticks = *(const uint64_t *)call->inputs[TAPS_CLOCK]->data;
    signal s = {x->contiguous ? x->data : read_contiguous(x, call->scratch),
                ring->data,
                call->outputs[0]->data,
                element_size(x),
                x->sizes[attrs->dim],
                .capacity = ring->sizes[attrs->dim]};
    s.position = (int64_t)(ticks * (uint64_t)attrs->rate % (uint64_t)s.capacity);
    s.windows = (attrs->stride == 1 ? s.length : s.length / attrs->stride) + attrs->extra;
    int64_t signals = 1;
    for (int d = 0; d < x->rank; d++) {
        signals *= d < attrs->dim ? x->sizes[d] : 1;
        s.size *= d > attrs->dim ? x->sizes[d] : 1;
    }
    for (int64_t i = 0; i < signals && s.size > 0; i++) {
        move_signal(s, attrs);
        s.block += s.length * s.size;
        s.ring += s.capacity * s.size;
        s.result += s.windows * attrs->taps * s.size;
    }
}

const kernel taps_kernels[] = {
    {&taps_op, run_taps, .prepare = prepare_taps},
    {0},
};
