/* The extents of a trace's values, and what it means when the host reads one. */
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/tensor/view_origin.h"
#include "trace/recording.h"

enum {
    DEEPEST_FORMULA = 32 /* a size with a deeper one is read from its value instead */
};

size_causes causes_of_all(extents sizes)
{
    size_causes causes = {0};
    for (int d = 0; d < sizes.count; d++)
        causes = joined_causes(causes, causes_of(sizes.items[d]));
    return causes;
}

size_causes causes_of_attrs(const trace_node *node)
{
    size_causes causes = {0};
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;)
        causes = joined_causes(causes, causes_of(*sizes[i]));
    for (const varying_attr *attr = node->varying_attrs; attr; attr = attr->next)
        causes = joined_causes(causes, attr->value->causes);
    return causes;
}

extent new_dimension(trace_value *value, int dim, size_causes causes)
{
    if (!has_causes(causes))
        return fixed_extent(value->shape.items[dim]);
    formula leaf = {FORMULA_DIMENSION, .high = LARGEST_SIZE, .causes = causes, .source = value,
                    .place = dim};
    return new_leaf(leaf, value->shape.items[dim]);
}

/* A multiple is taken as a fact, which the file then checks. */
static extent new_axis(recorder *self, trace_value *input, int dim, int index)
{
    const dynamic_axis *axis = &self->subject->axes->items[index];
    extent size = new_dimension(input, dim, (size_causes){.axes = UINT64_C(1) << index});
    extent rest = extent_mod(size, fixed_extent(axis->multiple));
    if (axis->multiple > 1)
        require_none(rest, arena_format(self->trace->memory, "%s is a multiple of %" PRId64,
                                        axis->name, axis->multiple));
    return extent_sub(size, rest);
}

void add_axes(recorder *self)
{
    extent sizes[MAX_AXES] = {0};
    for (int i = 0; i < self->trace->input_count; i++) {
        trace_value *input = self->trace->values.items[i];
        for (int d = 0; d < input->sizes.count; d++) {
            int axis = self->subject->axes->of_input[i][d];
            if (axis == FIXED_AXIS)
                continue;
            if (is_fixed(sizes[axis]))
                sizes[axis] = new_axis(self, input, d, axis);
            input->sizes.items[d] = sizes[axis];
        }
        input->causes = causes_of_all(input->sizes);
    }
}

static size_causes causes_of_shapes(const trace_node *node, const op_call *call)
{
    size_causes causes = causes_of_attrs(node);
    for (int i = 0; i < node->input_count; i++) {
        const trace_value *input = node->inputs[i];
        if (!input)
            continue;
        causes = joined_causes(causes, causes_of_all(input->sizes));
        bool is_unknown = input->causes.data || input->from_input || is_hollow(call->inputs[i]);
        if (node->op->flags & OP_SHAPE_FROM_DATA)
            causes = joined_causes(causes, (size_causes){input->causes.axes, is_unknown});
    }
    return causes;
}

/* In a branch that is not taken, sizes need not suit their ops, so a rule may disagree. */
static void check_rule(const op_def *op, extents *sizes, const wk_tensor *x)
{
    for (int d = 0; d < x->rank; d++) {
        extent *size = &sizes->items[d];
        const formula *known = formula_of(*size);
        if (known && known->depth > DEEPEST_FORMULA)
            size->formula = UNKNOWN_FORMULA;
        bool disagrees = size->concrete != x->sizes[d] && size->formula != UNKNOWN_FORMULA;
        if (sizes->count != x->rank || (disagrees && !is_speculating()))
            record_error(WK_ERROR_TRACE, "the size rule of %s gives %s for a result %s", op->name,
                         EXTENTS_TEXT(*sizes), SHAPE_TEXT(x));
        if (disagrees)
            *size = (extent){x->sizes[d], is_fixed(*size) ? UNKNOWN_FORMULA : size->formula};
    }
}

const extents *apply_size_rule(recorder *self, const trace_node *node, const op_call *call,
                               size_causes *causes)
{
    bool freezes_shape = self->trace->training && node->op->flags & OP_SHAPE_FROM_DATA;
    for (int i = 0; freezes_shape && i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->from_input)
            note_read_weights(self, node->inputs[i]);
    }
    *causes = causes_of_shapes(node, call);
    if (!has_causes(*causes))
        return NULL;
    extents *sizes = arena_allocate(self->trace->memory, (size_t)call->output_count, sizeof *sizes);
    for (int i = 0; sizes && i < call->output_count; i++) {
        const wk_tensor *x = call->outputs[i];
        for (; x && sizes[i].count < x->rank; sizes[i].count++)
            sizes[i].items[sizes[i].count] = (extent){x->sizes[sizes[i].count], UNKNOWN_FORMULA};
    }
    if (sizes && call->op->size_rule)
        call->op->size_rule(call, sizes);
    for (int i = 0; sizes && i < call->output_count; i++) {
        if (call->outputs[i])
            check_rule(call->op, &sizes[i], call->outputs[i]);
    }
    return sizes;
}

const extents *find_extents(const wk_tensor *x)
{
    const recorded_value *known = find_value(current_recorder(), x);
    return known ? &known->value.sizes : NULL;
}

/* ---- What the host reads ---- */

void note_read_weights(recorder *self, trace_value *read)
{
    LIST_OF(trace_value *) waiting = {0};
    for (bool more = LIST_PUSH(&waiting, read); more; more = waiting.count > 0 && !failed()) {
        trace_value *value = waiting.items[--waiting.count];
        if (as_recorded(value)->was_read)
            continue;
        as_recorded(value)->was_read = true;
        if (value->name)
            (void)LIST_PUSH(&self->trace->read_weights, value);
        for (int i = 0; value->producer && i < value->producer->input_count; i++) {
            if (node_reads_input(value->producer, i))
                (void)LIST_PUSH(&waiting, value->producer->inputs[i]);
        }
    }
    memory_free(waiting.items);
}

extent find_element(const wk_tensor *x, int index, int64_t concrete)
{
    recorder *self = current_recorder();
    view_refresh(x);
    trace_value *value = failed() ? NULL : value_of(self, x);
    if (value && (self->trace->training ? !value->from_input : !is_variable(value)))
        note_read_weights(self, value);
    const extent *elements = value && is_variable(value) ? elements_of(self, value, x) : NULL;
    if (value && is_variable(value) && !elements)
        record_error(WK_ERROR_TRACE, "the sizes %s are too many, or their number is dynamic",
                     SHAPE_TEXT(x));
    return elements ? elements[index] : fixed_extent(concrete);
}

static const char *axis_names(const axis_set *axes, uint64_t chosen)
{
    text_builder text = {0};
    for (int i = 0; i < axes->count; i++) {
        if (chosen >> i & 1)
            text_append(&text, "%s\"%s\"", text.count > 0 ? " and " : "", axes->items[i].name);
    }
    const char *names = text_finish(&text);
    return names ? names : "";
}

static void read_causes(recorder *self, size_causes causes, const char *cure, bool counts_ops)
{
    const axis_set *axes = self->subject->axes;
    const char *or_cure = cure ? scope_format("%s, or ", cure) : "";
    if (causes.data || (causes.axes && self->is_trying)) {
        record_error(WK_ERROR_TRACE,
                     "a size that depends on the inputs' values is needed as a plain integer, "
                     "which a graph cannot follow%s%s",
                     cure ? "; " : "", cure ? cure : "");
        return;
    }
    uint64_t read = self->trace->read_axes |= causes.axes, open = 0;
    if (!causes.axes || !or_cure || combination_count(axes, read) <= MOST_COMBINATIONS)
        return;
    for (int i = 0; i < axes->count; i++)
        open |= axes->items[i].has_range ? 0 : read & UINT64_C(1) << i;
    if (counts_ops)
        record_error(WK_ERROR_TRACE,
                     "a size that follows the axis %s decides how many ops run, so the file would "
                     "be right for the example alone; %smake the axis fixed",
                     axis_names(axes, causes.axes), or_cure);
    else if (open)
        record_error(WK_ERROR_TRACE,
                     "a size that follows the axis %s is needed as a plain integer, so the file "
                     "would be right for the example alone; %sdeclare a range to check, as in "
                     "\"%s=1..512\", or make the axis fixed",
                     axis_names(axes, open), or_cure, axes->items[__builtin_ctzll(open)].name);
    else
        record_error(WK_ERROR_TRACE,
                     "sizes that follow %s are needed as plain integers, and their ranges have "
                     "%.0f combinations where %d can be checked; %snarrow the ranges, or declare "
                     "multiples as in \"%s=32..512%%32\"",
                     axis_names(axes, read), combination_count(axes, read), MOST_COMBINATIONS,
                     or_cure, axes->items[__builtin_ctzll(read)].name);
}

void before_size_read(extent size, const char *cure, bool counts_ops)
{
    if (size.formula == UNKNOWN_FORMULA)
        record_error(WK_ERROR_TRACE, "a size that has no formula is needed as a plain integer");
    else if (!failed())
        read_causes(current_recorder(), causes_of(size), cure, counts_ops);
}

void before_layout_read(const wk_tensor *x)
{
    const recorded_value *known = find_value(current_recorder(), x);
    if (known && known->layout == LAYOUT_UNKNOWN && !failed())
        read_causes(current_recorder(), causes_of_all(known->value.sizes),
                    "call wk_contiguous without asking wk_is_contiguous", false);
}

/* allow_host_reads freezes values that come from the inputs' values, but never their number. */
void note_host_read(recorder *self, trace_value *value)
{
    note_read_weights(self, value);
    size_causes causes = value->from_input ? causes_of_all(value->sizes) : value->causes;
    if (has_causes(causes))
        read_causes(self, causes, "leave it a tensor, and pass that to ops, WK_SIZES or wk_cond",
                    false);
}
