/* The elements of small integer tensors have extents too. So a reshape to a vector that was put
 * together from sizes and numbers keeps the numbers fixed, and the sizes equal to their axes. */
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/compare.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "trace/recording.h"
#include "trace/varying.h"

enum {
    DEEPEST_ELEMENT = 32
};

typedef struct element_list {
    const extent *items;
    int count;
} element_list;

static bool is_small(const trace_value *value, const wk_tensor *x)
{
    return are_fixed(value->sizes) && x->numel <= MOST_ELEMENTS && (x->rank <= 1 || x->numel == 1);
}

static bool is_small_and_whole(const trace_value *value, const wk_tensor *x)
{
    return dtypes[value->dtype].kind == KIND_INTEGER && is_small(value, x);
}

static int64_t element_at(const wk_tensor *x, int index)
{
    return is_hollow(x) ? 1 : read_integer(x, index > 0 ? index * x->strides[0] : 0);
}

const extent *elements_of(recorder *self, trace_value *value, const wk_tensor *x)
{
    extent **elements = &as_recorded(value)->elements;
    if (*elements || !is_small_and_whole(value, x) || (is_hollow(x) && !is_variable(value)))
        return *elements;
    *elements = arena_allocate(self->trace->memory, (size_t)x->numel, sizeof(extent));
    formula leaf = {FORMULA_ELEMENT, .high = LARGEST_INTEGER, .source = value,
                    .causes = {value->causes.axes, value->causes.data || value->from_input}};
    for (; *elements && leaf.place < x->numel; leaf.place++) {
        int64_t concrete = element_at(x, leaf.place);
        bool is_signed = !value->varying || value->varying->may_be_negative || concrete < 0;
        leaf.low = is_signed ? -LARGEST_INTEGER : 0;
        (*elements)[leaf.place] =
            is_variable(value) ? new_leaf(leaf, concrete) : fixed_extent(concrete);
    }
    return *elements;
}

/* A rule gives element `index` of the result, or an unknown extent. */
typedef extent element_rule(const trace_node *node, const element_list *inputs, int index);

static const extent unknown = {0, UNKNOWN_FORMULA};

static extent broadcast_item(element_list list, int index)
{
    return list.items[list.count == 1 ? 0 : index];
}

static extent same_element(const trace_node *node, const element_list *inputs, int index)
{
    (void)node;
    return broadcast_item(inputs[0], index);
}

static extent item_at(element_list list, extent place)
{
    int64_t index = place.concrete + (place.concrete < 0 ? list.count : 0);
    return is_fixed(place) && index >= 0 && index < list.count ? list.items[index] : unknown;
}

static extent sliced_element(const trace_node *node, const element_list *inputs, int index)
{
    const slice_attrs *attrs = node->attrs;
    extent first = slice_first(attrs, fixed_extent(inputs[0].count));
    return item_at(inputs[0], extent_add(first, extent_times(attrs->step, index)));
}

static extent selected_element(const trace_node *node, const element_list *inputs, int index)
{
    return item_at(inputs[0], node->op == &select_op ? ((const select_attrs *)node->attrs)->index
                                                     : inputs[1].items[index]);
}

static extent joined_element(const trace_node *node, const element_list *inputs, int index)
{
    (void)node;
    for (; index >= inputs->count; inputs++)
        index -= inputs->count;
    return inputs->items[index];
}

static extent reduced_element(const trace_node *node, const element_list *inputs, int index)
{
    if (!((const reduce_attrs *)node->attrs)->dims)
        return inputs[0].items[index];
    extent total = fixed_extent(node->op == &prod_op);
    for (int i = 0; i < inputs[0].count; i++)
        total = (node->op == &prod_op ? extent_mul : extent_add)(total, inputs[0].items[i]);
    return total;
}

static extent negated_element(const trace_node *node, const element_list *inputs, int index)
{
    extent own = inputs[0].items[index], negated = extent_times(own, -1);
    return node->op == &abs_op ? extent_max(own, negated) : negated;
}

static extent combined_element(const trace_node *node, const element_list *inputs, int index)
{
    const op_def *op = node->op;
    extent a = broadcast_item(inputs[0], index), b = broadcast_item(inputs[1], index);
    if (op == &add_op || op == &sub_op || op == &mul_op)
        return (op == &add_op ? extent_add : op == &sub_op ? extent_sub : extent_mul)(a, b);
    if (op == &minimum_op || op == &clamp_max_op)
        return extent_min(a, b);
    if (op == &maximum_op || op == &clamp_min_op)
        return extent_max(a, b);
    bool rounds_down = op == &floor_divide_op || op == &remainder_op || surely_at_least(a, 0);
    if (!rounds_down || !surely_at_least(b, 1))
        return unknown;
    return op == &remainder_op || op == &fmod_op ? extent_mod(a, b) : extent_div(a, b);
}

/* These two are how PyTorch's files replace each -1 of a shape. Only what holds at every size is
 * followed. */
static extent compared_element(const trace_node *node, const element_list *inputs, int index)
{
    (void)node;
    extent a = broadcast_item(inputs[0], index), b = broadcast_item(inputs[1], index);
    if (extent_same(a, b))
        return fixed_extent(1);
    return surely_not(extent_sub(a, b), 0) ? fixed_extent(0) : unknown;
}

static extent chosen_element(const trace_node *node, const element_list *inputs, int index)
{
    (void)node;
    return broadcast_item(inputs[broadcast_item(inputs[2], index).concrete == 0], index);
}

static element_rule *find_element_rule(const op_def *op)
{
    static const struct {
        element_rule *rule;
        const op_def *ops[12];
    } table[] = {
        {same_element, {&reshape_op, &expand_op, &convert_op, &contiguous_op, &detach_op}},
        {sliced_element, {&slice_op}},
        {selected_element, {&select_op, &index_select_op}},
        {joined_element, {&cat_op}},
        {reduced_element, {&sum_op, &prod_op}},
        {negated_element, {&neg_op, &abs_op}},
        {compared_element, {&eq_op}},
        {chosen_element, {&where_op}},
        {combined_element,
         {&add_op, &sub_op, &mul_op, &minimum_op, &maximum_op, &clamp_min_op, &clamp_max_op,
          &floor_divide_op, &trunc_divide_op, &remainder_op, &fmod_op}},
    };
    for (int i = 0; i < COUNT_OF(table); i++) {
        for (const op_def *const *listed = table[i].ops; *listed; listed++) {
            if (*listed == op)
                return table[i].rule;
        }
    }
    return NULL;
}

/* A formula freezes the constants in it. A plan with no axes has little to gain from that. */
static bool may_freeze(recorder *self, trace_value *value)
{
    if (!self->subject->is_for_plan || is_variable(value))
        return true;
    if (!self->subject->axes)
        return !value->name && !value->producer &&
               !(self->trace->training && value->serial < self->first_serial);
    note_read_weights(self, value);
    return true;
}

static bool follow_rule(recorder *self, const trace_node *node, const op_call *call, extent *found)
{
    element_rule *rule = find_element_rule(node->op);
    element_list inputs[MOST_ELEMENTS];
    if (!rule || node->input_count < 1 || node->input_count > MOST_ELEMENTS)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = (element_list){elements_of(self, node->inputs[i], call->inputs[i]),
                                   (int)call->inputs[i]->numel};
        if (!inputs[i].items || !may_freeze(self, node->inputs[i]))
            return false;
    }
    const wk_tensor *result = call->outputs[0];
    for (int i = 0; i < result->numel; i++) {
        found[i] = rule(node, inputs, i);
        const formula *known = formula_of(found[i]);
        bool overflowed = !is_hollow(result) && found[i].concrete != element_at(result, i);
        if (overflowed || (known ? known->depth > DEEPEST_ELEMENT : !is_fixed(found[i])))
            return false;
    }
    return true;
}

static void become_sizes(recorder *self, trace_node *node, const extent *elements, int count)
{
    trace_value *result = node->outputs[0];
    sizes_attrs attrs = {{.count = count}, .is_scalar = result->sizes.count == 0};
    for (int i = 0; i < count; i++)
        attrs.sizes.items[i] = elements[i];
    size_causes causes = causes_of_all(attrs.sizes);
    const void *kept =
        causes.data ? NULL : arena_copy(self->trace->memory, &attrs, 1, sizeof attrs);
    /* The log keeps the op too, since that is where a varying number would come in. */
    trace_node *original = kept ? arena_copy(self->trace->memory, node, 1, sizeof *node) : NULL;
    if (!original || !LIST_PUSH(&self->trace->log, node))
        return;
    self->trace->log.items[self->trace->log.count - 2] = original;
    node->op = &sizes_op;
    node->attrs = kept;
    node->input_count = 0;
    node->ordinal = NO_ORDINAL;
    result->from_input = false;
    result->causes = causes;
}

void follow_elements(recorder *self, trace_node *node, const op_call *call)
{
    trace_value *result = node->output_count == 1 ? node->outputs[0] : NULL;
    bool compares = node->op == &eq_op;
    if (!result || (result->dtype != WK_INT64 && !compares) || !is_variable(result) ||
        !is_small(result, call->outputs[0]))
        return;
    int count = (int)call->outputs[0]->numel;
    extent followed[MOST_ELEMENTS];
    const extent *found = followed;
    if (node->op == &sizes_op)
        found = ((const sizes_attrs *)node->attrs)->sizes.items;
    else if (!follow_rule(self, node, call, followed))
        return;
    as_recorded(result)->elements =
        arena_copy(self->trace->memory, found, (size_t)count, sizeof *found);
    if (node->op != &sizes_op && !compares && count <= WK_MAX_DIMS && result->sizes.count <= 1)
        become_sizes(self, node, found, count);
}
