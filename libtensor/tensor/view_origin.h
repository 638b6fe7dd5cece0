/* How a view was made. An observed write gives the base a new value, and its views, which are then
 * stale, are replayed from it when they are next used. */
#ifndef LIBTENSOR_TENSOR_VIEW_ORIGIN_H
#define LIBTENSOR_TENSOR_VIEW_ORIGIN_H

#include "libtensor/dispatch/op.h"

typedef enum view_history {
    VIEW_TRACKED,    /* its gradient history is its parent's */
    VIEW_DETACHED,   /* it has a history of its own */
    VIEW_UNRECORDED, /* it was made with gradients off, so a write to it cannot be recorded */
} view_history;

typedef struct view_origin {
    wk_tensor *base;      /* the first tensor up the chain that is no view */
    uint64_t base_serial; /* the value of the base that the view stands for */
    view_history history;
    const op_def *op;
    wk_tensor *parent;
    max_align_t attrs[];
} view_origin;

/* Notes in the output of `call`, which is a view, how it was made. */
bool view_record_origin(const op_call *call);

/* The call that made a view, without its output. */
op_call view_origin_call(const view_origin *origin);

void view_replay(wk_tensor *view);

static inline bool view_is_stale(const wk_tensor *x)
{
    return x->origin && x->origin->base_serial != x->origin->base->serial;
}

static inline void view_make_stale(wk_tensor *view)
{
    view->origin->base_serial = ~view->origin->base->serial;
}

/* To be called before a tensor's serial or record is used. A failure records an error. */
static inline void view_refresh(const wk_tensor *x)
{
    if (view_is_stale(x))
        view_replay((wk_tensor *)x);
}

#endif
