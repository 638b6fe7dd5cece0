/* The survey of declared ranges. A pass compares the trace at each combination of sizes with the
 * example's. At the first that differs in a number, that place is marked and the survey starts
 * again, so a whole pass with no difference is a proof. */
#include "trace/ranges.h"

#include <string.h>
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/creation.h>
#include <wick/index.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/creation.h"

enum {
    LARGEST_TABLES = 1 << 28, /* in bytes, all together */
    MOST_PASSES = 1 << 14
};

typedef struct surveyor {
    range_survey found;
    trace_subject subject;
    wk_tensors examples;
    int64_t first_combination; /* where the last pass ended, since more may differ there */
    bool needs_values;         /* the model's shapes depend on them */
    bool stores_tensors;       /* so it must not be left holding some that have no values */
    bool follows_values;       /* it has control flow, or shapes that come from data */
} surveyor;

typedef enum outcome {
    AGREES,
    STARTS_AGAIN,
    FAILS
} outcome;

void sizes_of_combination(const range_survey *survey, int64_t combination, int64_t *sizes)
{
    for (int i = survey->axes->count - 1; i >= 0; i--) {
        const dynamic_axis *axis = &survey->axes->items[i];
        if (!(survey->places.axes >> i & 1))
            continue;
        sizes[i] = axis->low + combination % size_count(axis) * axis->multiple;
        combination /= size_count(axis);
    }
}

static const char *describe_sizes(const range_survey *survey, const int64_t *sizes)
{
    text_builder text = {0};
    for (int i = 0; i < survey->axes->count; i++) {
        if (survey->places.axes >> i & 1)
            text_append(&text, "%s%s=%" PRId64, text.count > 0 ? ", " : "at ",
                        survey->axes->items[i].name, sizes[i]);
    }
    return text_finish(&text);
}

/* The example's values are repeated or cropped, so that tokens stay valid. */
static wk_tensor *tiled(wk_tensor *example, wk_dims shape)
{
    if (example->numel == 0)
        return wk_zeros(
            shape, WK_OPTS(wk_tensor_opts, .dtype = example->dtype, .device = example->device));
    wk_tensor *x = wk_detach(example);
    for (int d = 0; d < shape.count; d++) {
        wk_tensor *places = positions_below(fixed_extent(shape.items[d]));
        x = wk_index_select(x, d, wk_remainder(places, wk_scalar_int(example->sizes[d])));
    }
    return x;
}

static wk_tensor *input_at(const surveyor *self, int input, const int64_t *sizes)
{
    wk_tensor *example = self->examples.items[input];
    wk_dims shape = shape_of(example);
    for (int d = 0; d < shape.count; d++) {
        int axis = self->found.axes->of_input[input][d];
        shape.items[d] = axis == FIXED_AXIS ? shape.items[d] : sizes[axis];
    }
    bool is_hollow_one = self->subject.skips_large_results;
    wk_tensor *x = is_hollow_one ? tensor_describe(example->dtype, shape.items, shape.count)
                                 : tiled(example, shape);
    if (!x)
        return NULL;
    x->device = example->device;
    if (is_hollow_one && !tensor_allocate(x, true))
        return NULL;
    x->is_number = example->is_number;
    return wk_requires_grad_(x, example->requires_grad);
}

static wk_trace *trace_at(const surveyor *self, const int64_t *sizes)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor **inputs = scope_allocate((size_t)self->examples.count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < self->examples.count; i++)
        inputs[i] = input_at(self, i, sizes);
    return wk_scope_return(
        scope, trace_subject_on(&self->subject, (wk_tensors){inputs, self->examples.count}));
}

static bool was_rejected(void)
{
    return failed() && wk_error() != WK_ERROR_TRACE && wk_error() != WK_ERROR_MEMORY;
}

static bool rejects_without_values(const surveyor *self, const int64_t *sizes)
{
    surveyor without_values = *self;
    without_values.subject.skips_large_results = true;
    errors_mute();
    trace_at(&without_values, sizes);
    bool is_rejected = was_rejected();
    errors_unmute(wk_error() != WK_ERROR_MEMORY);
    return is_rejected;
}

/* Values that are made up may be what a model rejects, and not the sizes. So that counts only if it
 * also rejects tensors that have none. */
static wk_trace *trace_unless_rejected(const surveyor *self, const int64_t *sizes)
{
    errors_mute();
    wk_trace *trace = trace_at(self, sizes);
    bool is_in_doubt = was_rejected() &&
                       (self->stores_tensors ? self->follows_values || wk_error() == WK_ERROR_INDEX
                                             : self->needs_values);
    const char *message = is_in_doubt ? scope_format("%s", wk_error_message()) : NULL;
    errors_unmute(is_in_doubt ? message != NULL : was_rejected());
    if (!message)
        return trace;
    if (self->stores_tensors || !rejects_without_values(self, sizes))
        record_error(WK_ERROR_TRACE,
                     "at some sizes of the declared ranges the model fails on made-up values (%s), "
                     "and may work on others; narrow the ranges, or use wk_size_of",
                     message);
    return NULL;
}

/* The other axes stay dynamic, so any sizes of theirs will do. One may have to grow along, as a
 * mask does with a cache, so each is tried so, and then all. NULL with no error if none suits. */
static wk_trace *trace_where_accepted(const surveyor *self, int64_t *sizes)
{
    const axis_set *axes = self->found.axes;
    uint64_t varying = self->found.places.axes;
    int64_t growth = 0;
    for (int i = 0; i < axes->count; i++)
        growth += varying >> i & 1 ? sizes[i] - axes->items[i].example : 0;
    for (int follower = -1; follower <= axes->count; follower++) {
        if (follower >= 0 && follower < axes->count && varying >> follower & 1)
            continue;
        bool is_possible = true;
        for (int i = 0; i < axes->count; i++) {
            if (!(varying >> i & 1))
                sizes[i] = axes->items[i].example +
                           (i == follower || follower == axes->count ? growth : 0);
            is_possible &= sizes[i] >= 0 && sizes[i] % axes->items[i].multiple == 0;
        }
        wk_trace *trace = is_possible ? trace_unless_rejected(self, sizes) : NULL;
        if (trace || failed())
            return trace;
    }
    return NULL;
}

static outcome add_axes_to_survey(surveyor *self, uint64_t axes)
{
    self->found.places.axes |= axes;
    self->first_combination = 0;
    if (combination_count(self->found.axes, self->found.places.axes) <= MOST_COMBINATIONS)
        return STARTS_AGAIN;
    record_error(
        WK_ERROR_TRACE,
        "the model mixes sizes that it read as plain integers with the axis \"%s\", and the "
        "ranges have more than the %d combinations that can be checked; use wk_size_of and "
        "WK_SIZES, or declare narrower ranges",
        self->found.axes->items[63 - __builtin_clzll(axes)].name, MOST_COMBINATIONS);
    return FAILS;
}

static outcome learn_from_difference(surveyor *self, const trace_difference *difference,
                                     const char *where)
{
    varying_places *places = &self->found.places;
    if (difference->problem) {
        record_error(WK_ERROR_TRACE, "%s", difference->problem);
        return FAILS;
    }
    if (difference->causes.axes & ~places->axes)
        return add_axes_to_survey(self, difference->causes.axes & ~places->axes);
    bool learned = false;
    for (int i = 0; i < difference->place_count && !difference->causes.data; i++) {
        const varying_place *place = &difference->places[i];
        if (place->ordinal != NO_ORDINAL && !find_place(places, place))
            learned |= add_place(places, *place);
    }
    if (!learned)
        record_error(WK_ERROR_TRACE,
                     "the model passes on other numbers %s, and also runs other ops or follows the "
                     "inputs' values there; use wk_size_of and WK_SIZES, or narrow the range",
                     where);
    return failed() ? FAILS : STARTS_AGAIN;
}

static void make_tables(surveyor *self, const wk_trace *reference)
{
    range_survey *found = &self->found;
    double bytes = 0;
    found->accepted =
        wk_zeros(WK_DIMS(found->combination_count), WK_OPTS(wk_tensor_opts, .dtype = WK_UINT8));
    found->tables = scope_allocate(found->places.count, sizeof(wk_tensor *));
    for (size_t i = 0; i < found->places.count && !failed(); i++) {
        const trace_value *value = reference->varying_values[i];
        if (!value || value->index < 0)
            continue;
        bytes += (double)found->combination_count *
                 (double)(value->constant->numel * element_size(value->constant));
        if (bytes > LARGEST_TABLES)
            record_error(
                WK_ERROR_TRACE,
                "the tensors that the model fills on the host for each size would take more than "
                "%d MB; compute them with ops from wk_size_of, or narrow the ranges",
                LARGEST_TABLES >> 20);
        else
            found->tables[i] =
                tensor_new(value->dtype, WK_DIMS(found->combination_count, value->constant->numel));
    }
}

static bool has_negative(const wk_tensor *x)
{
    bool holds_sizes = dtypes[x->dtype].kind == KIND_INTEGER && (x->rank <= 1 || x->numel == 1);
    for (int64_t i = 0; holds_sizes && i < x->numel; i++) {
        if (read_integer(x, i > 0 ? i * x->strides[0] : 0) < 0)
            return true;
    }
    return false;
}

/* What a trace shows by itself: another axis that is read, or a varying integer that is negative,
 * where traces had taken it for a size. */
static outcome learn_from_trace(surveyor *self, const wk_trace *trace)
{
    varying_places *places = &self->found.places;
    if (trace->read_axes & ~places->axes)
        return add_axes_to_survey(self, trace->read_axes & ~places->axes);
    outcome result = AGREES;
    for (size_t i = 0; i < places->count; i++) {
        const trace_value *value = trace->varying_values[i];
        if (value && !places->items[i].may_be_negative && has_negative(value->constant)) {
            places->items[i].may_be_negative = true;
            result = STARTS_AGAIN;
        }
    }
    return result;
}

static void fill_tables(const range_survey *found, const wk_trace *trace, int64_t combination)
{
    ((uint8_t *)found->accepted->data)[combination] = 1;
    for (size_t i = 0; i < found->places.count; i++) {
        if (!found->tables[i])
            continue;
        const wk_tensor *x = trace->varying_values[i]->constant;
        char *row = (char *)found->tables[i]->data + combination * x->numel * element_size(x);
        wk_tensor target = dense_tensor_over(row, x->dtype, x);
        transfer_elements(&target, x);
    }
}

static outcome try_combination(surveyor *self, wk_trace *reference, int64_t combination)
{
    int64_t sizes[MAX_AXES] = {0};
    sizes_of_combination(&self->found, combination, sizes);
    wk_trace *trace = trace_where_accepted(self, sizes);
    if (!trace)
        return failed() ? FAILS : AGREES;
    outcome learned = learn_from_trace(self, trace);
    if (learned != AGREES)
        return learned;
    const char *where = describe_sizes(&self->found, sizes);
    trace_difference difference;
    if (!where)
        return FAILS;
    if (!traces_agree(reference, trace, where, &difference))
        return learn_from_difference(self, &difference, where);
    fill_tables(&self->found, trace, combination);
    return AGREES;
}

/* A long stride that still meets every combination finds the differences early. */
static int64_t stride_through(int64_t count)
{
    for (int64_t stride = count * 5 / 13 + 1;; stride++) {
        int64_t a = count, b = stride;
        for (int64_t rest = a % b; rest != 0; rest = a % b)
            a = b, b = rest;
        if (b == 1)
            return stride;
    }
}

static outcome run_pass(surveyor *self, wk_trace **reference)
{
    range_survey *found = &self->found;
    int64_t sizes[MAX_AXES] = {0};
    for (int i = 0; i < found->axes->count; i++)
        sizes[i] = found->axes->items[i].example;
    *reference = trace_at(self, sizes);
    outcome result = *reference ? learn_from_trace(self, *reference) : FAILS;
    if (result != AGREES)
        return result;
    int64_t count = found->combination_count =
        (int64_t)combination_count(found->axes, found->places.axes);
    make_tables(self, *reference);
    int64_t stride = stride_through(count), combination = self->first_combination;
    result = failed() ? FAILS : AGREES;
    for (int64_t done = 0; done < count && result == AGREES; done++) {
        wk_scope *scope = wk_scope_open();
        self->first_combination = combination;
        result = try_combination(self, *reference, combination);
        combination = (combination + stride) % count;
        wk_scope_close(scope);
    }
    return result;
}

static wk_trace *run_survey(surveyor *self)
{
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        wk_scope *scope = wk_scope_open();
        wk_trace *reference;
        errors_mute();
        outcome result = run_pass(self, &reference);
        bool needs_values = this_thread.lacked_values && self->subject.skips_large_results &&
                            wk_error() == WK_ERROR_TRACE;
        errors_unmute(needs_values);
        self->needs_values |= needs_values;
        if (needs_values)
            self->subject.skips_large_results = false;
        else if (result != STARTS_AGAIN)
            return wk_scope_return(
                scope, result == AGREES && tabulate(reference, &self->found) ? reference : NULL);
        wk_scope_close(scope);
    }
    return fail_null(
        WK_ERROR_TRACE,
        "the model computes too many numbers from plain sizes; use wk_size_of and WK_SIZES");
}

static bool follows_values(const wk_trace *trace)
{
    for (size_t i = 0; i < trace->log.count; i++) {
        const trace_node *node = trace->log.items[i];
        if (node->bodies[0] || node->op->flags & OP_SHAPE_FROM_DATA)
            return true;
    }
    return false;
}

wk_trace *trace_at_every_size(const trace_subject *subject, wk_tensors examples)
{
    wk_trace *trace = trace_subject_on(subject, examples);
    if (!trace || !trace->read_axes)
        return trace;
    surveyor self = {{.axes = subject->axes},
                     *subject,
                     examples,
                     .stores_tensors = trace->kept_handles,
                     .follows_values = follows_values(trace)};
    self.subject.varying = &self.found.places;
    self.subject.skips_large_results = !self.stores_tensors;
    this_thread.lacked_values = false;
    trace = add_axes_to_survey(&self, trace->read_axes) == FAILS ? NULL : run_survey(&self);
    memory_free(self.found.places.items);
    map_free(&self.found.places.by_key);
    return trace;
}
