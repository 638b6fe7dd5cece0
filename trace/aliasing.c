/* wk_reshape and wk_contiguous give a view where the strides allow, and with dynamic sizes that can
 * change from call to call: any tensor is contiguous in its dimensions of size 1. It matters only
 * if the model writes to one of the two tensors and then uses the other. So where the trace cannot
 * tell, it makes the result a copy, and refuses such a use. */
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/view.h"
#include "libtensor/tensor/view_origin.h"
#include "trace/recording.h"

typedef struct possible_alias {
    recorded_value *other;
    const trace_node *node;
    struct possible_alias *next;
} possible_alias;

/* Whether two fixed dimensions lie in memory in the wrong order. */
static bool is_never_contiguous(const wk_tensor *x, extents sizes)
{
    int64_t outer_stride = INT64_MAX;
    for (int d = 0; d < x->rank; d++) {
        if (!is_fixed(sizes.items[d]) || x->sizes[d] <= 1)
            continue;
        if (x->strides[d] > outer_stride)
            return true;
        outer_stride = x->strides[d];
    }
    return false;
}

bool settle_view_or_copy(const trace_node *node, op_call *call, const extents *sizes)
{
    if (!(node->op->flags & OP_VIEW_OR_COPY))
        return false;
    trace_value *input = node->inputs[0];
    layout_kind layout = as_recorded(input)->layout;
    if (layout == LAYOUT_ROW_MAJOR ||
        (layout == LAYOUT_FIXED && (!sizes || call->inputs[0]->contiguous)))
        return false;
    extents shape = sizes ? sizes[0] : fixed_extents(shape_of(call->outputs[0]));
    if (node->op == &reshape_op
            ? ((const reshape_attrs *)node->attrs)->is_view || only_splits(input->sizes, shape)
            : is_never_contiguous(call->inputs[0], input->sizes))
        return false;
    return describe_output(call, 0, input->dtype, shape_of(call->outputs[0])) &&
           locate_outputs(call);
}

static void link_alias(recorder *self, recorded_value *from, recorded_value *to,
                       const trace_node *node)
{
    possible_alias link = {to, node, from->possible_aliases};
    from->possible_aliases = arena_copy(self->trace->memory, &link, 1, sizeof link);
}

static recorded_value *base_value(const recorder *self, const wk_tensor *x)
{
    return find_value(self, x->origin ? x->origin->base : x);
}

void note_possible_alias(recorder *self, const trace_node *node, const op_call *call)
{
    recorded_value *source = base_value(self, call->inputs[0]),
                   *copy = as_recorded(node->outputs[0]);
    source = source ? source : as_recorded(node->inputs[0]);
    link_alias(self, source, copy, node);
    link_alias(self, copy, source, node);
}

void doubt_possible_aliases(recorded_value *written)
{
    LIST_OF(recorded_value *) waiting = {0};
    for (recorded_value *value = written; value;
         value = waiting.count > 0 ? waiting.items[--waiting.count] : NULL) {
        for (const possible_alias *link = value->possible_aliases; link; link = link->next) {
            if (link->other != written && !link->other->doubted_by &&
                LIST_PUSH(&waiting, link->other))
                link->other->doubted_by = link->node;
        }
    }
    memory_free(waiting.items);
}

bool check_undoubted(const recorder *self, const wk_tensor *x)
{
    const recorded_value *own = find_value(self, x), *base = x->origin ? base_value(self, x) : own;
    const trace_node *node = own && own->doubted_by ? own->doubted_by
                             : base                 ? base->doubted_by
                                                    : NULL;
    return !node ||
           fail(WK_ERROR_TRACE,
                "the dynamic sizes decide whether %s gives a view or a copy, and so whether "
                "a write changed the tensor %s that is used here; write to a wk_clone",
                node_description(node), SHAPE_TEXT(x));
}

/* A view of whole rows from the front of a row-major tensor is one too. */
static bool keeps_row_major(const trace_node *node)
{
    if (node->op == &slice_op) {
        const slice_attrs *attrs = node->attrs;
        return attrs->dim == 0 && is_fixed_at(attrs->step, 1);
    }
    return node->op->flags & OP_VIEW_OR_COPY || node->op == &detach_op ||
           (node->op == &select_op && ((const select_attrs *)node->attrs)->dim == 0);
}

/* Where a dynamic size is 1 in the example, being contiguous shows less than the strides do. */
static bool shows_row_major(const trace_node *node, const trace_value *value, const wk_tensor *x)
{
    bool is_plain = true;
    int64_t stride = 1;
    for (int d = x->rank - 1; d >= 0; stride *= max_int64(x->sizes[d--], 1)) {
        if (!is_fixed_at(value->sizes.items[d], 1) && x->strides[d] != stride)
            return false;
        is_plain &= is_fixed(value->sizes.items[d]) || x->sizes[d] > 1;
    }
    for (int i = 0;
         !is_plain && node && !(node->op->flags & OP_VIEW_OR_COPY) && i < node->input_count; i++) {
        if (node->inputs[i] && as_recorded(node->inputs[i])->layout == LAYOUT_UNKNOWN)
            return false;
    }
    return true;
}

layout_kind layout_of_result(const trace_node *node, const trace_value *value, const wk_tensor *x)
{
    if (!node || !x->origin) {
        if (are_fixed(value->sizes))
            return LAYOUT_FIXED;
        return shows_row_major(node, value, x) ? LAYOUT_ROW_MAJOR : LAYOUT_UNKNOWN;
    }
    layout_kind parent = as_recorded(node->inputs[0])->layout;
    if (parent == LAYOUT_FIXED && node_has_fixed_sizes(node))
        return LAYOUT_FIXED;
    bool is_row_major =
        parent == LAYOUT_ROW_MAJOR || (parent == LAYOUT_FIXED && x->origin->parent->contiguous);
    return is_row_major && keeps_row_major(node) ? LAYOUT_ROW_MAJOR : LAYOUT_UNKNOWN;
}
