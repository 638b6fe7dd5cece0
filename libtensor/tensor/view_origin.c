#include "libtensor/tensor/view_origin.h"

#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/ops/view.h"

static void destroy_origin(void *self)
{
    release(((view_origin *)self)->parent);
}

bool view_record_origin(const op_call *call)
{
    /* Only a trace follows a write through detach. Otherwise it must not keep its parent alive. */
    bool detaches = call->op == &detach_op;
    if (detaches && !this_thread.tracer)
        return true;

    view_origin *origin = object_new(sizeof *origin + call->op->attrs_size, destroy_origin);
    if (!origin)
        return false;
    wk_tensor *parent = call->inputs[0];
    origin->base = parent->origin ? parent->origin->base : parent;
    origin->base_serial = origin->base->serial;
    origin->history = this_thread.grad_disabled ? VIEW_UNRECORDED : VIEW_TRACKED;
    if (detaches)
        origin->history = VIEW_DETACHED;
    origin->op = call->op;
    origin->parent = retain(parent);
    if (call->op->attrs_size)
        memcpy(origin->attrs, call->attrs, call->op->attrs_size);
    call->outputs[0]->origin = origin;
    return true;
}

op_call view_origin_call(const view_origin *origin)
{
    return (op_call){
        .op = origin->op, .attrs = origin->attrs, .inputs = &origin->parent, .input_count = 1};
}

static void drop_history(wk_tensor *view)
{
    release(view->record);
    view->record = NULL;
    view->requires_grad = false;
}

static void replay_from_fresh_parent(wk_tensor *view)
{
    view_origin *origin = view->origin;
    wk_scope *scope = wk_scope_open();
    this_thread.grad_disabled = origin->history != VIEW_TRACKED;
    wk_tensor *value = apply(origin->op, INPUTS(origin->parent), origin->attrs);
    if (value && !same_layout(value, view))
        record_error(WK_ERROR_ARGUMENT, "the layout of a view's base has been changed");
    if (value && !failed()) {
        view->serial = value->serial;
        origin->base_serial = origin->base->serial;
        if (value->requires_grad)
            tape_observer->after_write(view, value);
        else if (view->requires_grad && origin->history == VIEW_TRACKED)
            drop_history(view);
        if (this_thread.tracer)
            this_thread.tracer->after_replay(view);
    }
    wk_scope_close(scope);
}

void view_replay(wk_tensor *view)
{
    LIST_OF(wk_tensor *) stale = {0};
    for (; view_is_stale(view) && LIST_PUSH(&stale, view); view = view->origin->parent)
        continue;
    while (stale.count > 0 && !failed())
        replay_from_fresh_parent(stale.items[--stale.count]);
    memory_free(stale.items);
}
