/* Freeing an axis that the file fixed. Constant shapes that repeat its size are made to follow it.
 *
 * A size of 1 cannot be told from any other 1, and a graph may rely on it anywhere without failing
 * at other sizes. So such an axis is freed only if each node keeps its samples apart. Along a
 * larger one, such as a height, nodes that mix do so on purpose. */
#include <string.h>

#include "libtensor/base/object.h"
#include "onnx_import/analyse/sample_axis.h"
#include "onnx_import/run/run.h"

enum {
    OTHER_AXES_SIZE = 32
};

typedef struct axis_proof {
    node_watcher watcher;
    loader *loader;
    const char *axis;
    int64_t size;
    const wk_onnx_value_info *declared; /* the inputs, with the axes that wait their turn fixed */
    bool has_other_axes;
    arena *memory;
    map places; /* of the values that depend on the axis */

    /* Why it failed. */
    bool was_refused; /* by the rule of a node */
    bool is_crowded;  /* a shape could not follow the axis while others are free */
    bool never_ran;   /* a node failed with the axis at its size in the file */
} axis_proof;

static axis_place place_of(const axis_proof *self, const import_value *value)
{
    const axis_place *found = value ? map_get(&self->places, (uintptr_t)value) : NULL;
    return found ? *found : (axis_place){.dim = NO_DIM};
}

static void set_place(axis_proof *self, const import_value *value, axis_place place)
{
    if (!value || !depends_on_axis(place) || failed())
        return;
    if (place.multiples)
        arena_retain(self->memory, place.multiples);
    axis_place *kept = arena_copy(self->memory, &place, 1, sizeof place);
    if (kept)
        map_put(&self->places, (uintptr_t)value, kept);
}

static axis_place *places_of(const axis_proof *self, value_list values)
{
    int count = values.count > OPERATOR_SLOTS ? values.count : OPERATOR_SLOTS;
    axis_place *places = scope_allocate((size_t)count, sizeof *places);
    for (int i = 0; places && i < count; i++)
        places[i] = place_of(self, i < values.count ? values.items[i] : NULL);
    return places;
}

static void prove_node(node_watcher *watcher, const import_node *node, wk_tensor *const *inputs,
                       wk_tensor *const *outputs)
{
    axis_proof *self = (axis_proof *)watcher;
    bool is_reached = false;
    for (int i = 0; i < node->reads.count; i++)
        is_reached |= depends_on_axis(place_of(self, node->reads.items[i]));
    if (!is_reached)
        return;
    sample_step step = {self->loader,
                        {node->row, node, .opset = node->opset, .inputs = inputs,
                         .outputs = (wk_tensor **)outputs, .input_count = node->inputs.count,
                         .output_count = node->outputs.count},
                        self->size,
                        self->has_other_axes,
                        places_of(self, node->inputs),
                        .outputs = places_of(self, node->outputs)};
    bool is_proven = !failed() && outputs[0] && follow_samples(&step);
    self->is_crowded = step.is_stuck && self->has_other_axes;
    if (step.is_stuck)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the constant shape of the %s node \"%s\" cannot be made to follow it%s",
                     node->type, node->name, self->is_crowded ? " while other axes are free" : "");
    else if (!is_proven && self->size == 1)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the %s node \"%s\" is not known to keep the samples apart", node->type,
                     node->name);
    self->was_refused = failed();
    for (int i = 0; is_proven && i < node->outputs.count; i++)
        set_place(self, node->outputs.items[i], step.outputs[i]);
}

/* The dimension of an input that holds the axis, or NO_DIM. */
static int freed_dim(const axis_proof *self, int input)
{
    const wk_onnx_value_info *wanted = &self->loader->inputs[input];
    for (int d = 0; d < wanted->shape.count; d++) {
        if (strcmp(wanted->axis_names[d], self->axis) == 0)
            return d;
    }
    return NO_DIM;
}

static bool run_at_size(const axis_proof *self, int64_t size, node_watcher *watcher)
{
    import_unit unit = {.graph = self->loader->graph};
    const import_state state = {self->loader->program, .unit = &unit};
    wk_scope *scope = wk_scope_open();
    int count = unit.graph->inputs.count;
    wk_tensor **inputs = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < count; i++) {
        wk_onnx_value_info input = self->declared[i];
        for (int d = 0; d < input.shape.count; d++) {
            if (strcmp(input.axis_names[d], self->axis) == 0)
                input.shape.items[d] = size;
        }
        inputs[i] = example_input(&input, OTHER_AXES_SIZE);
    }
    node_watcher *before = watch_nodes(watcher);
    if (!failed() && schedule_unit(self->loader, &unit))
        run_unit(&state, MODE_EVAL, inputs);
    watch_nodes(before);
    wk_scope_close(scope);
    return !failed();
}

static bool has_new_sizes(const loader *self)
{
    for (int i = 0; i < self->graph->inputs.count; i++) {
        wk_dims written = describe_declared(self->graph->inputs.items[i]).shape;
        const int64_t *wanted = self->inputs[i].shape.items;
        for (int d = 0; d < written.count; d++) {
            if (wanted[d] >= 0 && wanted[d] != written.items[d])
                return true;
        }
    }
    return false;
}

/* The second run can only refuse: it finds a node that fails at any other size. */
static bool prove_axis(axis_proof *self, bool is_alone)
{
    value_list inputs = self->loader->graph->inputs;
    for (int i = 0; i < inputs.count; i++) {
        set_place(self, inputs.items[i], (axis_place){freed_dim(self, i), .outer = 1});
        const wk_onnx_value_info *wanted = is_alone ? &self->declared[i] : &self->loader->inputs[i];
        for (int d = 0; d < wanted->shape.count; d++)
            self->has_other_axes |= wanted->shape.items[d] < 0 && d != freed_dim(self, i);
    }
    if (run_at_size(self, self->size, &self->watcher))
        return run_at_size(self, min_int64(self->size, INT64_MAX / 2) * 2, NULL);
    self->never_ran = !self->was_refused && wk_error() != WK_ERROR_MEMORY;
    return false;
}

static void explain_refusal(const axis_proof *self, wk_status cause)
{
    wk_status status = cause == WK_ERROR_MEMORY ? WK_ERROR_MEMORY : WK_ERROR_UNSUPPORTED;
    if (self->never_ran && cause == WK_ERROR_SHAPE && has_new_sizes(self->loader))
        record_error(status,
                     "the model does not run at the sizes that were given for its fixed axes, so "
                     "keep those of the file: %s",
                     this_thread.error_message);
    else
        record_error(status, "the axis \"%s\" cannot be freed: %s%s", self->axis,
                     self->never_ran ? "even at its size in the file, the model does not run on "
                                       "made-up inputs: "
                                     : "",
                     this_thread.error_message);
}

/* Returns whether it failed for a cause that may lie with another free axis. */
static bool try_axis(loader *self, const wk_onnx_value_info *declared, const char *axis,
                     int64_t size, bool is_alone)
{
    wk_scope *scope = wk_scope_open();
    axis_proof proof = {{.after = prove_node}, self, axis, size, declared, .memory = arena_new()};
    if (failed()) {
        wk_scope_close(scope);
        return false;
    }
    errors_mute();
    bool ok = prove_axis(&proof, is_alone);
    wk_status cause = wk_error();
    errors_unmute(!ok);
    if (!ok)
        explain_refusal(&proof, cause);
    map_free(&proof.places);
    wk_scope_close(scope);
    if (ok)
        arrange_graphs(self);
    return proof.is_crowded && cause != WK_ERROR_MEMORY;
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

/* An axis may be stuck only because a later one is free. So those are then tried as if alone, and
 * one that fails even so takes the blame. */
static void try_axes(loader *self, const wk_onnx_value_info *declared)
{
    char stuck[ERROR_MESSAGE_SIZE] = "";
    for (int i = 0; i < self->graph->inputs.count; i++) {
        for (int d = 0; d < declared[i].shape.count && !failed(); d++) {
            int64_t size = declared[i].shape.items[d];
            if (self->inputs[i].shape.items[d] >= 0 || size < 0 || was_tried(self, declared, i, d))
                continue;
            if (try_axis(self, declared, self->inputs[i].axis_names[d], size, *stuck) && !*stuck) {
                memcpy(stuck, this_thread.error_message, sizeof stuck);
                wk_clear_error();
            }
        }
    }
    if (*stuck && !failed()) {
        record_error(WK_ERROR_UNSUPPORTED, "an axis is stuck");
        memcpy(this_thread.error_message, stuck, sizeof stuck); /* which has its prefix already */
    }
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
    if (!declared || failed())
        return false;
    errors_mute();
    try_axes(self, declared);
    errors_unmute(false);
    return !failed();
}
