/* The end of a survey: each number that varies becomes a formula in the axes where a simple one
 * fits every combination, and else a lookup in a table. */
#include <math.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/view.h"
#include "trace/passes/rewrite.h"
#include "trace/ranges.h"

typedef struct tabulator {
    substitution replaced; /* first, so that its callback finds the rest */
    wk_trace *trace;
    const range_survey *survey;
    int axis_count;
    extent steps[MAX_AXES]; /* of the axes that vary: each divided by its multiple */
    const dynamic_axis *axes[MAX_AXES];
    trace_value *combination;
    map formulas;                /* by a varying value: the extents of its elements */
    LIST_OF(trace_node *) nodes; /* the new ones, and then the old */
} tabulator;

/* ---- Fitting ---- */

/* One element of a table, through all combinations. */
typedef struct series {
    const wk_tensor *table;
    int64_t element;
} series;

static bool is_accepted(const tabulator *self, int64_t combination)
{
    return ((const uint8_t *)self->survey->accepted->data)[combination];
}

static double number_at(series numbers, int64_t combination)
{
    const wk_tensor *table = numbers.table;
    int64_t place = combination * table->sizes[1] + numbers.element;
    return load_real(table->dtype, (const char *)table->data + place * element_size(table));
}

static int64_t stride_of(const tabulator *self, int axis)
{
    int64_t stride = 1;
    for (int i = axis + 1; i < self->axis_count; i++)
        stride *= size_count(self->axes[i]);
    return stride;
}

static int64_t steps_at(const tabulator *self, int axis, int64_t combination)
{
    const dynamic_axis *own = self->axes[axis];
    return own->low / own->multiple + combination / stride_of(self, axis) % size_count(own);
}

/* The constant plus each axis times its slope, or the constant plus the factor times the product of
 * the axes that have a slope. */
typedef struct simple_form {
    double constant, factor, slopes[MAX_AXES];
    bool is_product;
} simple_form;

static double varying_part(const tabulator *self, const simple_form *form, int64_t combination)
{
    double sum = 0, product = 1;
    for (int i = 0; i < self->axis_count; i++) {
        sum += form->slopes[i] * (double)steps_at(self, i, combination);
        product *= form->slopes[i] != 0 ? (double)steps_at(self, i, combination) : 1;
    }
    return form->is_product ? form->factor * product : sum;
}

/* Doubles hold whole numbers of this size, and sums of a few, exactly. */
static bool is_exact(double number)
{
    return number == trunc(number) && fabs(number) < 0x1p48;
}

static bool fits(const tabulator *self, series numbers, simple_form *form, int64_t base)
{
    form->constant = number_at(numbers, base) - varying_part(self, form, base);
    bool holds = is_exact(form->constant) && is_exact(form->factor);
    for (int i = 0; i < self->axis_count; i++)
        holds &= form->is_product || is_exact(form->slopes[i]);
    for (int64_t at = 0; holds && at < self->survey->combination_count; at++) {
        double number = is_accepted(self, at) ? number_at(numbers, at) : 0;
        holds = !is_accepted(self, at) || (is_exact(number) && !(number == 0 && signbit(number)) &&
                                           number == form->constant + varying_part(self, form, at));
    }
    return holds;
}

static extent extent_of_form(const tabulator *self, const simple_form *form)
{
    extent part = fixed_extent(form->is_product ? (int64_t)form->factor : 0);
    for (int i = 0; i < self->axis_count; i++) {
        if (form->slopes[i] != 0)
            part = form->is_product
                       ? extent_mul(part, self->steps[i])
                       : extent_add(part, extent_times(self->steps[i], (int64_t)form->slopes[i]));
    }
    return extent_plus(part, (int64_t)form->constant);
}

/* The slopes come from the last combination that was accepted, and its neighbours. */
static bool find_formula(const tabulator *self, series numbers, extent *found)
{
    int64_t base = self->survey->combination_count - 1, other = -1;
    while (base > 0 && !is_accepted(self, base))
        base--;
    simple_form form = {.factor = 1};
    for (int i = 0; i < self->axis_count; i++) {
        int64_t stride = stride_of(self, i), room = base / stride % size_count(self->axes[i]),
                back = 1;
        while (back <= room && !is_accepted(self, base - back * stride))
            back++;
        if (back <= room)
            form.slopes[i] = (number_at(numbers, base) - number_at(numbers, base - back * stride)) /
                             (double)back;
        other = form.slopes[i] != 0 ? base - back * stride : other;
    }
    if (!fits(self, numbers, &form, base)) {
        form.is_product = true;
        if (other < 0)
            return false;
        form.factor = (number_at(numbers, base) - number_at(numbers, other)) /
                      (varying_part(self, &form, base) - varying_part(self, &form, other));
        if (!fits(self, numbers, &form, base))
            return false;
    }
    *found = extent_of_form(self, &form);
    return true;
}

/* ---- Changing the graph ---- */

/* A node that gives `result`, if there is one. */
static void add_node(tabulator *self, const op_def *op, trace_value *const *inputs, int input_count,
                     const void *attrs, trace_value *result)
{
    arena *memory = self->trace->memory;
    trace_node start = {.outputs = arena_copy(memory, &result, 1, sizeof(trace_value *)),
                        .output_count = result != NULL,
                        .module_path = ""};
    trace_node *node = failed() ? NULL : arena_copy(memory, &start, 1, sizeof start);
    if (!node || !LIST_PUSH(&self->nodes, node))
        return;
    node_become(self->trace, node, op, inputs, input_count, attrs);
    if (result) {
        result->producer = node;
        result->constant = NULL;
        result->causes.axes = self->survey->places.axes;
    }
}

static trace_value *add_sizes(tabulator *self, extents sizes, bool is_scalar)
{
    trace_value *result = trace_new_value(
        self->trace, WK_INT64, is_scalar ? NO_EXTENTS : EXTENTS(fixed_extent(sizes.count)));
    add_node(self, &sizes_op, NULL, 0, &(sizes_attrs){sizes, is_scalar}, result);
    return result;
}

static void add_lookup(tabulator *self, wk_tensor *table, trace_value *result)
{
    /* Rows that the model rejects were never filled. */
    wk_tensor *rejected = wk_unsqueeze(wk_eq(self->survey->accepted, wk_scalar_int(0)), 1);
    table = table == self->survey->accepted ? rejected : wk_masked_fill(table, rejected, 0);
    if (!result || !check_rank_limit(result->shape.count + 1))
        return;
    table = wk_reshape(wk_to(table, result->dtype),
                       dims_with(result->shape, 0, self->survey->combination_count));
    add_node(self, &index_select_op,
             TRACE_VALUES(trace_new_constant(self->trace, table, NULL), self->combination),
             &(index_attrs){0, false}, result);
}

static void define_value(tabulator *self, trace_value *value, wk_tensor *table)
{
    extents sizes = {.count = (int)min_int64(table->sizes[1], WK_MAX_DIMS)};
    bool is_simple = value->shape.count <= 1 && sizes.count == table->sizes[1];
    for (int i = 0; is_simple && i < sizes.count; i++)
        is_simple = find_formula(self, (series){table, i}, &sizes.items[i]);
    if (!is_simple) {
        add_lookup(self, table, value);
        return;
    }
    add_node(self, &convert_op, TRACE_VALUES(add_sizes(self, sizes, value->shape.count == 0)),
             &(convert_attrs){value->dtype}, value);
    map_put(&self->formulas, (uintptr_t)value,
            arena_copy(self->trace->memory, &sizes, 1, sizeof sizes));
}

static void require(tabulator *self, extent excess, const char *demand)
{
    add_node(self, &require_op, NULL, 0, &(require_attrs){excess, .demand = demand}, NULL);
}

static extent size_of_axis(const tabulator *self, int axis)
{
    for (int i = 0;; i++) {
        const trace_value *input = self->trace->values.items[i];
        for (int d = 0; d < input->sizes.count; d++) {
            if (self->survey->axes->of_input[i][d] == axis)
                return input->sizes.items[d];
        }
    }
}

/* The combination is clamped, so that it is a check that fails outside the ranges, and says why. */
static void add_axes_and_checks(tabulator *self)
{
    extent combination = fixed_extent(0);
    for (int i = 0; i < self->survey->axes->count; i++) {
        const dynamic_axis *axis = &self->survey->axes->items[i];
        if (!(self->survey->places.axes >> i & 1))
            continue;
        extent steps = extent_div(size_of_axis(self, i), fixed_extent(axis->multiple));
        self->axes[self->axis_count] = axis;
        self->steps[self->axis_count++] = steps;
        extent place = extent_plus(steps, -(axis->low / axis->multiple));
        extent inside =
            extent_max(extent_min(place, fixed_extent(size_count(axis) - 1)), fixed_extent(0));
        require(self, extent_max(extent_sub(place, inside), extent_sub(inside, place)),
                arena_format(self->trace->memory, "%s is from %" PRId64 " to %" PRId64, axis->name,
                             axis->low, axis->high));
        combination = extent_add(extent_times(combination, size_count(axis)), inside);
    }
    self->combination = add_sizes(self, EXTENTS(combination), true);
    if (wk_item_int(wk_all(self->survey->accepted, WK_NO_DIMS, false)) != 0)
        return;
    trace_value *is_rejected = trace_new_value(self->trace, WK_INT64, NO_EXTENTS);
    add_lookup(self, self->survey->accepted, is_rejected);
    formula leaf = {FORMULA_ELEMENT, .high = 1, .causes = {.axes = self->survey->places.axes},
                    .source = is_rejected};
    require(self, new_leaf(leaf, 0), "the model takes these sizes");
}

static extent formula_for_leaf(substitution *self, const formula *leaf)
{
    const extents *known = leaf->kind == FORMULA_ELEMENT
                               ? map_get(&((tabulator *)self)->formulas, (uintptr_t)leaf->source)
                               : NULL;
    return known ? known->items[leaf->place] : leaf->size;
}

/* So a size that the model passed on as it read it is its axis again. */
static void substitute_formulas(tabulator *self)
{
    wk_trace *trace = self->trace;
    for (size_t i = 0; i < trace->values.count; i++) {
        extents *sizes = &trace->values.items[i]->sizes;
        for (int d = 0; d < sizes->count; d++)
            sizes->items[d] = substitute(&self->replaced, sizes->items[d]);
    }
    for (size_t i = 0; i < trace->log.count; i++) {
        extent *sizes[MOST_ATTR_EXTENTS];
        for (int j = find_attr_extents(trace->log.items[i]->op, trace->log.items[i]->attrs, sizes);
             j-- > 0;)
            *sizes[j] = substitute(&self->replaced, *sizes[j]);
    }
}

bool tabulate(wk_trace *trace, const range_survey *survey)
{
    tabulator self = {{.replace = formula_for_leaf}, trace, .survey = survey};
    formula_table *outer = use_formulas(&trace->formulas);
    add_axes_and_checks(&self);
    for (size_t i = 0; i < survey->places.count && !failed(); i++) {
        if (survey->tables[i])
            define_value(&self, trace->varying_values[i], survey->tables[i]);
    }
    substitute_formulas(&self);
    use_formulas(outer);
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++)
        (void)LIST_PUSH(&self.nodes, trace->nodes.items[i]);
    memory_free(trace->nodes.items);
    trace->nodes.items = self.nodes.items;
    trace->nodes.count = self.nodes.count;
    trace->nodes.capacity = self.nodes.capacity;
    map_free(&self.formulas);
    map_free(&self.replaced.done);
    return !failed() && trace_prune(trace);
}
