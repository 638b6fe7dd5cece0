#include "onnx_export/probe.h"

#include <string.h>
#include <wick/autograd.h>

#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"

enum {
    DATA_PROBES = 8,
    ENOUGH_SIZES = 3,           /* two fix a line, and the third checks it */
    HOLLOW_FROM_SIZE = 1 << 24, /* for tensors that depend on sizes alone, such as masks */
    FAR_HOLLOW_FROM_SIZE = 1 << 16,
};

static const int64_t pair_steps[] = {1, 2, 5, 13, 67};

typedef enum input_values {
    NO_VALUES, /* so kernels are skipped, and any size costs little */
    TILED,     /* the example's, repeated or cropped, so that tokens stay valid */
    RESAMPLED, /* the example's, drawn at random */
} input_values;

typedef struct probe_request {
    const probe_point *point; /* NULL for the example's sizes */
    input_values values;
    uint64_t seed;
    bool is_far; /* beyond the ranges, where values would cost too much */
} probe_request;

/* The example's element for position `index` of a tensor of `shape`. */
static const char *tiled_element(const wk_tensor *example, wk_dims shape, int64_t index)
{
    int64_t offset = 0;
    for (int d = shape.count - 1; d >= 0; index /= shape.items[d--])
        offset += index % shape.items[d] % example->sizes[d] * example->strides[d];
    return (const char *)example->data + offset * element_size(example);
}

static void fill_from_example(wk_tensor *x, const wk_tensor *example, const probe_request *request)
{
    size_t size = (size_t)element_size(x);
    memset(x->data, 0, (size_t)x->numel * size);
    wk_dims shape = shape_of(x);
    /* Drawing from fewer elements gives fewer distinct values, and more uneven masks. */
    uint64_t pool = (uint64_t)max_int64(x->numel >> request->seed % 3, 1);
    for (int64_t i = 0; i < x->numel && example->numel > 0; i++) {
        int64_t from = request->values == RESAMPLED
                           ? (int64_t)(hash_bytes(request->seed, &i, sizeof i) % pool)
                           : i;
        memcpy((char *)x->data + (size_t)i * size, tiled_element(example, shape, from), size);
    }
}

static wk_tensor *make_input(const probe_set *probes, int input, const probe_request *request)
{
    const wk_tensor *example = probes->examples.items[input];
    wk_dims shape = shape_of(example);
    for (int d = 0; request->point && d < shape.count; d++) {
        int axis = axis_at(&probes->axes, input, d);
        if (axis != FIXED_AXIS)
            shape.items[d] = request->point->sizes[axis];
    }
    wk_tensor *x = tensor_describe(example->dtype, shape.items, shape.count);
    if (!x || !tensor_allocate(x, request->values == NO_VALUES))
        return NULL;
    if (request->values != NO_VALUES)
        fill_from_example(x, example, request);
    x->is_number = example->is_number;
    return wk_requires_grad_(x, wk_requires_grad(example));
}

static wk_trace *trace_request(const probe_set *probes, const probe_request *request)
{
    wk_scope *scope = wk_scope_open();
    int64_t count = probes->examples.count;
    wk_tensor **inputs = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < count; i++)
        inputs[i] = make_input(probes, i, request);
    if (request->values == NO_VALUES)
        this_thread.hollow_from = request->is_far ? FAR_HOLLOW_FROM_SIZE : HOLLOW_FROM_SIZE;
    wk_trace *trace =
        failed() ? NULL : trace_subject_on(probes->subject, (wk_tensors){inputs, count});
    this_thread.hollow_from = 0;
    return wk_scope_return(scope, trace);
}

static bool add_probe(probe_set *probes, wk_trace *trace, const char *where)
{
    if (!trace || !where || !trace_mark_differences(probes->main, trace, where))
        return false;
    probes->items[probes->count++] = (probe){trace, where};
    return true;
}

/* If the model rejects the inputs, its message is stored in `rejection` and all is well. */
static void try_probe(probe_set *probes, probe_request request, const char *where, char *rejection)
{
    if (failed())
        return;
    errors_mute();
    wk_trace *trace = trace_request(probes, &request);
    if (wk_error() == WK_ERROR_TRACE && request.values == NO_VALUES) {
        wk_clear_error();
        request.values = TILED;
        trace = request.is_far ? NULL : trace_request(probes, &request);
    }
    bool rejected = failed() && wk_error() != WK_ERROR_TRACE && wk_error() != WK_ERROR_MEMORY;
    if (rejected)
        memcpy(rejection, wk_error_message(), strlen(wk_error_message()) + 1);
    errors_unmute(rejected);
    if (trace)
        add_probe(probes, trace, where);
}

/* Returns whether the model took these sizes. */
static bool try_point(probe_set *probes, const probe_point *point, input_values values,
                      char *rejection)
{
    int before = probes->count;
    bool is_far = is_beyond_ranges(&probes->axes, point);
    if (!is_far || values == NO_VALUES)
        try_probe(probes, (probe_request){point, values, .is_far = is_far},
                  describe_point(&probes->axes, point), rejection);
    return probes->count > before;
}

static bool has_example_sizes(const probe_set *probes, int which)
{
    for (const dynamic_axis *axis = probes->axes.items;
         axis < probes->axes.items + probes->axes.count; axis++) {
        if (probed_size(probes, which, axis->input, axis->dim) != axis->example)
            return false;
    }
    return true;
}

/* With `by_data`, only probes that differ from the example in their values alone count. */
static int count_distinct_sizes(const probe_set *probes, int value, int dim, bool by_data)
{
    int64_t seen[ENOUGH_SIZES];
    int distinct = 0;
    for (int which = 0; which < probes->count && distinct < ENOUGH_SIZES; which++) {
        seen[distinct] = probed_size(probes, which, value, dim);
        int first = 0;
        while (seen[first] != seen[distinct])
            first++;
        distinct += first == distinct && (!by_data || has_example_sizes(probes, which));
    }
    return distinct;
}

static bool axis_was_varied(const probe_set *probes, const dynamic_axis *axis)
{
    int64_t possible = (axis->high - axis->low) / axis->multiple + 1;
    return count_distinct_sizes(probes, axis->input, axis->dim, false) >=
           min_int64(ENOUGH_SIZES, possible);
}

static probe_point point_of(const probe_set *probes, int which)
{
    probe_point point = {0};
    for (int i = 0; i < probes->axes.count; i++)
        point.sizes[i] =
            probed_size(probes, which, probes->axes.items[i].input, probes->axes.items[i].dim);
    return point;
}

/* An axis may have to grow with another, as a mask does with a cache of keys. The steps start in
 * turn from the example and from the latest probe, so that the remaining axes differ too. */
static void probe_in_pairs(probe_set *probes, int index, input_values values)
{
    const axis_set *axes = &probes->axes;
    char rejection[ERROR_MESSAGE_SIZE];
    for (int other = 0; other < axes->count && !axis_was_varied(probes, &axes->items[index]);
         other++) {
        int latest = probes->count - 1;
        for (int i = 0; other != index && i < COUNT_OF(pair_steps); i++) {
            probe_point point = point_of(probes, i % 2 ? latest : 0);
            bool taken = shift_together(axes, index, other, pair_steps[i], &point) &&
                         try_point(probes, &point, values, rejection);
            if (i == 0 && !taken)
                break;
        }
    }
}

static bool vary_every_axis(probe_set *probes, input_values values, const char *rejection)
{
    for (int i = 0; i < probes->axes.count; i++) {
        const dynamic_axis *axis = &probes->axes.items[i];
        probe_in_pairs(probes, i, values);
        if (!axis_was_varied(probes, axis))
            return fail(
                WK_ERROR_TRACE,
                "the axis \"%s\" cannot be dynamic, since the model rejects other sizes (%s); fix "
                "it, declare a multiple as in \"height%%16\", or give more_examples",
                axis->name, rejection);
        probes->main->values.items[axis->input]->dynamic_dims |= 1U << axis->dim;
    }
    return true;
}

static bool shape_was_varied(const probe_set *probes, const trace_value *value)
{
    for (int d = 0; d < value->shape.count; d++) {
        if (count_distinct_sizes(probes, value->index, d, true) >= ENOUGH_SIZES)
            return true;
    }
    return value->shape.count == 0;
}

static bool is_only_returned(const wk_trace *trace, const trace_value *value)
{
    for (size_t i = 0; i < trace->nodes.count; i++) {
        const trace_node *node = trace->nodes.items[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j] == value)
                return false;
        }
    }
    for (size_t i = 0; i < trace->outputs.count; i++) {
        if (trace->outputs.items[i] == value)
            return true;
    }
    return false;
}

/* What later ops do with a data-dependent size is known only if the probes made it change. */
static bool check_data_shapes_were_varied(const probe_set *probes)
{
    for (size_t i = 0; i < probes->main->nodes.count && !probes->subject->allow_host_reads; i++) {
        const trace_node *node = probes->main->nodes.items[i];
        if (node_shape_is_from_data(node) && !shape_was_varied(probes, node->outputs[0]) &&
            !is_only_returned(probes->main, node->outputs[0]))
            return fail(
                WK_ERROR_TRACE,
                "the shape that %s gives depends on the inputs' values, and the examples do "
                "not show how later ops follow it; give more_examples that lead to other "
                "shapes",
                node_description(node));
    }
    return true;
}

static bool has_shapes_from_data(const wk_trace *trace)
{
    for (size_t i = 0; i < trace->nodes.count; i++) {
        if (node_shape_is_from_data(trace->nodes.items[i]))
            return true;
    }
    return false;
}

static bool check_further_example(const probe_set *probes, wk_tensors inputs)
{
    for (int i = 0; i < inputs.count; i++) {
        const wk_tensor *x = inputs.items[i];
        const wk_tensor *example = probes->examples.items[i];
        bool fits = x && x->dtype == example->dtype && x->rank == example->rank;
        for (int d = 0; fits && d < x->rank; d++)
            fits = x->sizes[d] == example->sizes[d] || axis_at(&probes->axes, i, d) != FIXED_AXIS;
        if (!fits)
            return fail(WK_ERROR_SHAPE,
                        "a further example of \"%s\" differs from the first, %s %s, in more than "
                        "its dynamic axes",
                        probes->axes.specs[i].name, wk_dtype_name(example->dtype),
                        SHAPE_TEXT(example));
    }
    return true;
}

static void probe_further_examples(probe_set *probes)
{
    wk_tensors more = probes->more_examples;
    int64_t length = probes->examples.count;
    if (more.count != 0 &&
        (!more.items || more.count < 0 || length == 0 || more.count % length != 0))
        record_error(WK_ERROR_ARGUMENT, "more_examples must hold whole sets of %" PRId64 " inputs",
                     length);
    for (int64_t first = 0; more.items && first < more.count && !failed(); first += length) {
        wk_tensors inputs = {more.items + first, length};
        if (check_further_example(probes, inputs))
            add_probe(probes, trace_subject_on(probes->subject, inputs), "on a further example");
    }
}

bool run_probes(probe_set *probes, bool dense)
{
    /* A model that stores tensors must not be left holding some that have no values. */
    bool from_data = has_shapes_from_data(probes->main);
    input_values values = from_data || probes->main->kept_handles ? TILED : NO_VALUES;
    int point_count;
    const probe_point *points =
        choose_probe_points(&probes->axes, dense, values == NO_VALUES, &point_count);
    int paired = probes->axes.count * probes->axes.count * COUNT_OF(pair_steps);
    size_t most = 1 + (size_t)point_count + (size_t)paired + DATA_PROBES +
                  (size_t)max_int64(probes->more_examples.count, 0);
    probes->items = scope_allocate(most, sizeof *probes->items);
    if (!points || !probes->items)
        return false;
    probes->items[0] = (probe){probes->main, "for the example"};
    probes->count = 1;
    probe_further_examples(probes);

    char rejection[ERROR_MESSAGE_SIZE] = "";
    for (int i = 0; i < point_count; i++)
        try_point(probes, &points[i], values, rejection);
    if (failed() || !vary_every_axis(probes, values, rejection))
        return false;
    for (int i = 0; from_data && i < DATA_PROBES; i++)
        try_probe(probes, (probe_request){NULL, RESAMPLED, .seed = (uint64_t)i}, "on other values",
                  rejection);
    return !failed() && check_data_shapes_were_varied(probes);
}

const char *describe_checked_ranges(const probe_set *probes)
{
    text_builder text = {0};
    for (int i = 0; i < probes->axes.count; i++) {
        const dynamic_axis *axis = &probes->axes.items[i];
        int64_t low = axis->example;
        int64_t high = axis->example;
        for (int which = 1; which < probes->count; which++) {
            low = min_int64(low, probed_size(probes, which, axis->input, axis->dim));
            high = max_int64(high, probed_size(probes, which, axis->input, axis->dim));
        }
        text_append(&text, "%s%s=%" PRId64 "..%" PRId64, i > 0 ? ", " : "", axis->name, low, high);
        if (axis->multiple > 1)
            text_append(&text, "%%%" PRId64, axis->multiple);
    }
    return text_finish(&text);
}
