/* Freeing an axis that the file fixed.
 *
 * Constant shapes may repeat its size, and a size of 1 cannot be told from any other 1. So the
 * model runs on two examples apart, and then on both joined along the axis. Where the joined data
 * reaches a Reshape to a constant shape, its values show where the axis lies, and the shape is made
 * to follow it. If any was changed, the joined outputs must then equal the separate ones. */
#include <string.h>

#include "libtensor/base/object.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/run/run.h"

enum {
    EXAMPLES = 2,
    OTHER_AXES_SIZE = 32
};

/* What a node with a constant shape saw in the separate runs. */
typedef struct sighting {
    wk_tensor *inputs[EXAMPLES];
    wk_dims result;
} sighting;

typedef struct axis_trial {
    node_watcher watcher;
    loader *loader;
    const char *axis;
    wk_onnx_value_info *declared; /* the inputs with this axis, and those after it, still fixed */
    bool was_one, has_other_axes;
    int example; /* EXAMPLES for the joined run */
    arena *memory;
    map sightings;
    const import_node *changed; /* the first */
} axis_trial;

static bool has_constant_input(const import_node *node, const char *type, int index)
{
    return is_type(node, type) && index < node->inputs.count && node->inputs.items[index] &&
           !node->inputs.items[index]->varies;
}

static bool is_close(wk_tensor *a, wk_tensor *b)
{
    const double tolerance = 1e-2;
    if (!a || !b || !same_shape(a, b))
        return false;
    wk_scope *scope = wk_scope_open();
    a = wk_to(a, WK_FLOAT64);
    b = wk_to(b, WK_FLOAT64);
    wk_tensor *bound = wk_mul(wk_add(wk_abs(b), wk_scalar(tolerance)), wk_scalar(tolerance));
    bool close = wk_item(wk_sum(wk_gt(wk_abs(wk_sub(a, b)), bound), WK_NO_DIMS, false)) == 0;
    wk_scope_close(scope);
    return close;
}

/* The only dimension in which `joined` is twice `single`, or -1. */
static int doubled_dim(const wk_tensor *joined, const wk_tensor *single)
{
    for (int d = 0; joined->rank == single->rank && joined->numel == EXAMPLES * single->numel &&
                    d < single->rank;
         d++) {
        if (joined->sizes[d] != single->sizes[d])
            return d;
    }
    return -1;
}

/* How many elements of one example follow each other in `joined`, or 0 if it is not made of them.
 */
static int64_t run_length(wk_tensor *joined, wk_tensor *const *singles)
{
    int dim = doubled_dim(joined, singles[0]);
    if (dim < 0 || !same_shape(singles[0], singles[1]))
        return 0;
    int64_t size = singles[0]->sizes[dim],
            inner = dims_product(shape_of(joined), dim + 1, joined->rank);
    for (int64_t part = size; part > 0 && !failed(); part--) {
        if (size % part != 0)
            continue;
        wk_scope *scope = wk_scope_open();
        wk_dims rows = WK_DIMS(-1, part * inner);
        wk_tensor *expected =
            wk_cat(WK_TENSORS(wk_reshape(singles[0], rows), wk_reshape(singles[1], rows)), 1);
        bool found = is_close(wk_reshape(joined, WK_DIMS(-1, EXAMPLES * part * inner)), expected);
        wk_scope_close(scope);
        if (found)
            return part * inner;
    }
    return 0;
}

/* The dimension of `shape` that holds the axis. Between two it goes with the inner one, as a batch
 * does with heads, unless that is the last one, as when it is merged with time. */
static int dim_of_run(wk_dims shape, int64_t length)
{
    int dim = 0;
    while (dim < shape.count && dims_product(shape, dim + 1, shape.count) >= length &&
           !(shape.items[dim] == 1 && dims_product(shape, dim + 1, shape.count) == length))
        dim++;
    if (dim == shape.count)
        return dim - 1;
    bool is_between = shape.items[dim] != 1 && dims_product(shape, dim, shape.count) == length;
    return is_between && dim == shape.count - 1 && dim > 0 ? dim - 1 : dim;
}

static bool refuse_axis(const axis_trial *self, const import_node *node)
{
    return fail(WK_ERROR_UNSUPPORTED,
                "the constant shape of the %s node \"%s\" cannot be made to follow \"%s\"",
                node->type, node->name, self->axis);
}

/* In a Reshape's shape, 0 copies the input's size, and -1 takes what is left. */
static bool follow_axis(const axis_trial *self, const import_node *node, const sighting *seen,
                        wk_tensor *joined, wk_dims *shape)
{
    int64_t length = run_length(joined, seen->inputs);
    if (shape->count == 0 || shape->count != seen->result.count || (length == 0 && self->was_one))
        return refuse_axis(self, node);
    /* The model mixes along this axis, as along a height, or else flattens it with the last ones.
     */
    if (length == 0 || (!self->was_one && shape->items[shape->count - 1] == -1 &&
                        shape->count > 2 && length <= seen->result.items[shape->count - 1]))
        return true;
    int dim = dim_of_run(seen->result, length);
    const onnx_attribute *allow_zero = find_attribute(node, "allowzero");
    if (shape->items[dim] == -1)
        return true;
    if (dim == doubled_dim(joined, seen->inputs[0]) &&
        seen->result.items[dim] == seen->inputs[0]->sizes[dim] &&
        !(allow_zero && allow_zero->integer)) {
        shape->items[dim] = 0;
        return true;
    }
    for (int d = 0; d < shape->count; d++) {
        if (shape->items[d] == -1 && self->has_other_axes)
            return refuse_axis(self, node);
        shape->items[d] = shape->items[d] == -1 ? seen->result.items[d] : shape->items[d];
    }
    shape->items[dim] = -1;
    return true;
}

static bool copies_changed_sizes(wk_dims shape, const wk_tensor *joined, const wk_tensor *single)
{
    bool copies = joined->rank == single->rank;
    for (int d = 0; copies && d < single->rank; d++)
        copies = joined->sizes[d] == single->sizes[d] || (d < shape.count && shape.items[d] == 0);
    return copies;
}

static void adapt_reshape(node_watcher *watcher, const import_node *node, wk_tensor **inputs)
{
    axis_trial *self = (axis_trial *)watcher;
    const sighting *seen = map_get(&self->sightings, (uintptr_t)node);
    wk_dims written;
    if (self->example < EXAMPLES || !seen || !seen->inputs[0] || !seen->inputs[1] ||
        !is_type(node, "Reshape") || !dims_from_tensor(inputs[1], &written) ||
        copies_changed_sizes(written, inputs[0], seen->inputs[0]))
        return;
    wk_dims shape = written;
    if (!follow_axis(self, node, seen, inputs[0], &shape) || dims_equal(shape, written))
        return;
    static const onnx_attribute computed = {.name = "value"};
    import_value *replacement =
        new_value(self->loader, self->loader->graph,
                  arena_format(self->loader->memory, "%s/shape", node->name));
    inputs[1] =
        arena_retain(self->loader->memory, int_vector((int_list){shape.items, shape.count}));
    if (failed())
        return;
    replacement->source = &computed;
    replacement->constant = inputs[1];
    node->inputs.items[1] = replacement;
    self->changed = self->changed ? self->changed : node;
}

static void note_shapes(node_watcher *watcher, const import_node *node, wk_tensor *const *inputs,
                        wk_tensor *const *outputs)
{
    axis_trial *self = (axis_trial *)watcher;
    bool resizes = has_constant_input(node, "Resize", 3);
    if (!resizes && !has_constant_input(node, "Reshape", 1))
        return;
    sighting *seen = map_get(&self->sightings, (uintptr_t)node);
    if (self->example == EXAMPLES) {
        int dim = resizes && seen && seen->inputs[0] ? doubled_dim(inputs[0], seen->inputs[0]) : -1;
        if (dim >= 0 && seen->result.items[dim] == seen->inputs[0]->sizes[dim] &&
            outputs[0]->sizes[dim] != inputs[0]->sizes[dim])
            refuse_axis(self, node);
        return;
    }
    seen = seen ? seen : arena_allocate(self->memory, 1, sizeof *seen);
    if (seen && !seen->inputs[self->example] && map_put(&self->sightings, (uintptr_t)node, seen)) {
        seen->inputs[self->example] = arena_retain(self->memory, inputs[0]);
        seen->result = shape_of(outputs[0]);
    }
}

/* The dimension of an input that the trial frees, or -1. */
static int freed_dim(const axis_trial *self, int input)
{
    const wk_onnx_value_info *wanted = &self->loader->inputs[input];
    for (int d = 0; d < wanted->shape.count; d++) {
        if (strcmp(wanted->axis_names[d], self->axis) == 0)
            return d;
    }
    return -1;
}

static wk_tensors run_example(axis_trial *self, const import_state *state, int example)
{
    int count = self->loader->graph->inputs.count;
    wk_tensor **inputs = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < count; i++) {
        int dim = freed_dim(self, i);
        inputs[i] =
            example_input(&self->declared[i], OTHER_AXES_SIZE, dim >= 0 ? example % EXAMPLES : 0);
        if (dim >= 0 && example == EXAMPLES)
            inputs[i] = wk_cat(
                WK_TENSORS(inputs[i], example_input(&self->declared[i], OTHER_AXES_SIZE, 1)), dim);
    }
    self->example = example;
    return failed() ? (wk_tensors){0} : run_unit(state, MODE_EVAL, inputs);
}

static bool try_axis(axis_trial *self)
{
    import_unit unit = {.graph = self->loader->graph};
    const import_state state = {self->loader->program, &unit};
    if (!schedule_unit(self->loader, &unit))
        return false;
    wk_tensors outputs[EXAMPLES + 1];
    node_watcher *before = watch_nodes(&self->watcher);
    for (int example = 0; example <= EXAMPLES; example++)
        outputs[example] = run_example(self, &state, example);
    watch_nodes(before);
    if (!outputs[0].items || !outputs[1].items || !outputs[EXAMPLES].items)
        return false;
    for (int i = 0; self->changed && !failed() && i < outputs[0].count; i++) {
        wk_tensor *joined = outputs[EXAMPLES].items[i],
                  *singles[] = {outputs[0].items[i], outputs[1].items[i]};
        if (run_length(joined, singles) == 0 &&
            !(is_close(joined, singles[0]) && is_close(joined, singles[1])))
            refuse_axis(self, self->changed);
    }
    return !failed();
}

static bool free_axis(loader *self, wk_onnx_value_info *declared, const char *axis, int64_t size)
{
    wk_scope *scope = wk_scope_open();
    axis_trial trial = {{adapt_reshape, note_shapes}, self, axis, declared, .was_one = size == 1,
                        .memory = arena_new()};
    for (int i = 0; i < self->graph->inputs.count; i++) {
        for (int d = 0; d < self->inputs[i].shape.count; d++)
            trial.has_other_axes |= self->inputs[i].shape.items[d] < 0 &&
                                    strcmp(self->inputs[i].axis_names[d], axis) != 0;
    }
    if (failed()) {
        wk_scope_close(scope);
        return false;
    }
    errors_mute();
    bool ok = try_axis(&trial);
    wk_status status = wk_error();
    errors_unmute(!ok);
    if (!ok)
        record_error(status, "the axis \"%s\" cannot be freed: %s", axis,
                     this_thread.error_message);
    map_free(&trial.sightings);
    wk_scope_close(scope);
    return ok && arrange_graphs(self);
}

static bool was_tried(const loader *self, const wk_onnx_value_info *declared, int input, int dim)
{
    for (int i = 0; i <= input; i++) {
        for (int d = 0; d < (i < input ? self->inputs[i].shape.count : dim); d++) {
            if (declared[i].shape.items[d] >= 0 &&
                strcmp(self->inputs[i].axis_names[d], self->inputs[input].axis_names[dim]) == 0)
                return true;
        }
    }
    return false;
}

bool free_axes(loader *self)
{
    int count = self->graph->inputs.count;
    wk_onnx_value_info *declared = scope_allocate((size_t)count, sizeof *declared);
    for (int i = 0; declared && i < count; i++) {
        wk_onnx_value_info written = describe_declared(self->graph->inputs.items[i]);
        declared[i] = self->inputs[i];
        for (int d = 0; d < written.shape.count; d++) {
            if (declared[i].shape.items[d] < 0)
                declared[i].shape.items[d] = written.shape.items[d];
        }
    }
    for (int i = 0; declared && i < count; i++) {
        for (int d = 0; d < declared[i].shape.count && !failed(); d++) {
            if (self->inputs[i].shape.items[d] < 0 && declared[i].shape.items[d] >= 0 &&
                !was_tried(self, declared, i, d))
                free_axis(self, declared, self->inputs[i].axis_names[d],
                          declared[i].shape.items[d]);
        }
    }
    return !failed();
}
