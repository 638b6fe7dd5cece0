/* The names and types of a copied graph's inputs and outputs.
 *
 * They are the file's unless the options say otherwise. Where that changes sizes, the file's word
 * on the outputs is stale, and only what calls on made-up inputs bear out is still declared. */
#include "onnx_import/write/interface.h"

#include <string.h>

#include "nn/module_device.h"
#include "onnx_format/axis_string.h"
#include "onnx_format/encode.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/write/facts.h"

enum {
    SIGHTINGS = 2,
    FREE_SIZE = 32 /* it suits the strides of most networks */
};

static bool is_from_import(const char *text, wk_onnx_value_infos values, bool are_inputs)
{
    return strcmp(text_or_empty(text), text_or_empty(signature_text(values, are_inputs))) == 0;
}

/* As in a trace, an axis that is not named has the example's size. */
static bool apply_spec(wk_onnx_value_info *input, const tensor_spec *spec, const wk_tensor *example)
{
    input->name = spec->name;
    if (example && !check_spec_fits(spec, shape_of(example)))
        return false;
    int rank = example ? example->rank : spec->rank;
    if (rank != UNSTATED && input->shape.count >= 0 && rank != input->shape.count)
        return fail(WK_ERROR_SHAPE, "the input \"%s\" is given %d axes, but has %d", input->name,
                    rank, input->shape.count);
    for (int d = 0; d < rank; d++) {
        axis_spec axis = d < spec->rank ? spec->axes[d] : (axis_spec){.size = UNSTATED};
        int64_t size = axis.name ? -1 : example ? example->sizes[d] : axis.size;
        bool is_fixed = input->shape.count >= 0 && input->shape.items[d] >= 0;
        if (is_fixed && (axis.name || (size >= 0 && size != input->shape.items[d])))
            return false;
        if (axis.name || size >= 0 || input->shape.count < 0) {
            input->shape.items[d] = size;
            input->axis_names[d] = text_or_empty(axis.name);
        }
    }
    input->shape.count = rank == UNSTATED ? input->shape.count : rank;
    return true;
}

static void note_changes(interface *self, const wk_onnx_value_info *input,
                         const import_value *value)
{
    wk_onnx_value_info written = describe_declared(value);
    self->sizes_changed |= written.shape.count != input->shape.count;
    for (int d = 0; d < written.shape.count; d++) {
        int64_t was = written.shape.items[d], is = input->shape.items[d];
        self->sizes_changed |=
            was != is || strcmp(written.axis_names[d], input->axis_names[d]) != 0;
        self->may_not_run |= was >= 0 && is >= 0 && was != is;
    }
}

bool plan_interface(interface *self, const wk_export_opts *options)
{
    wk_tensors examples = self->examples;
    const wk_onnx_info *info = &self->state->program->info;
    int count = (int)info->inputs.count;
    self->inputs =
        arena_copy(self->memory, info->inputs.items, (size_t)count, sizeof *self->inputs);
    self->outputs =
        parse_signature(self->memory, options->outputs, "output", (int)info->outputs.count);
    self->names_output_axes = !is_from_import(options->outputs, info->outputs, false);
    const tensor_spec *specs = is_from_import(options->inputs, info->inputs, true)
                                   ? NULL
                                   : parse_signature(self->memory, options->inputs, "input", count);
    if (failed() || !check_tensor_list(examples, "input", false))
        return false;
    if (examples.count > 0 && examples.count != count)
        return fail(WK_ERROR_ARGUMENT, "the imported model takes %d inputs, not %" PRId64, count,
                    examples.count);
    for (int i = 0; i < count; i++) {
        if (specs &&
            !apply_spec(&self->inputs[i], &specs[i], examples.count > 0 ? examples.items[i] : NULL))
            return false;
        note_changes(self, &self->inputs[i], self->state->unit->graph->inputs.items[i]);
        if (self->floating != WK_INFER_DTYPE && self->inputs[i].dtype != WK_INFER_DTYPE &&
            is_floating(self->inputs[i].dtype))
            self->inputs[i].dtype = self->floating;
    }
    return true;
}

/* Types --------------------------------------------------------------------------------------- */

static wk_onnx_value_info unknown_sizes(wk_dtype dtype, int rank)
{
    wk_onnx_value_info described = describe_actual("", NULL);
    described.dtype = dtype;
    described.shape.count = rank <= WK_MAX_DIMS ? rank : -1;
    for (int d = 0; d < described.shape.count; d++)
        described.shape.items[d] = -1;
    return described;
}

/* The type that `described` stands for, with the denotations of `old`, which may be NULL. */
static const WkOnnx__Type *redeclared(arena *memory, const WkOnnx__Type *old,
                                      const wk_onnx_value_info *described)
{
    const WkOnnx__TensorType *tensor = old ? old->tensor_type : NULL;
    if (old ? !tensor && declared_type(old) : described->dtype == WK_INFER_DTYPE)
        return without_sizes(memory, old);
    onnx_value value = {.dtype = described->dtype == WK_INFER_DTYPE ? WK_FLOAT32 : described->dtype,
                        .rank = described->shape.count};
    for (int d = 0; d < value.rank; d++) {
        value.sizes[d] = described->shape.items[d];
        value.dynamic_dims |= (unsigned)(value.sizes[d] < 0) << d;
        value.axis_names[d] = *described->axis_names[d] ? described->axis_names[d] : NULL;
    }
    WkOnnx__Type *type = encode_type(memory, &value);
    if (failed() || !tensor)
        return type;
    type->denotation = old->denotation;
    if (described->dtype == WK_INFER_DTYPE)
        type->tensor_type->elem_type = tensor->elem_type;
    for (int d = 0; tensor->shape && tensor->shape->n_dims == (size_t)value.rank && d < value.rank;
         d++)
        type->tensor_type->shape->dims[d]->denotation = tensor->shape->dims[d]->denotation;
    return type;
}

const WkOnnx__Type *without_sizes(arena *memory, const WkOnnx__Type *type)
{
    if (type && type->tensor_type) {
        const WkOnnx__Shape *shape = type->tensor_type->shape;
        wk_onnx_value_info blank = unknown_sizes(WK_INFER_DTYPE, shape ? (int)shape->n_dims : -1);
        return redeclared(memory, type, &blank);
    }
    WkOnnx__Type *copy = type ? arena_copy(memory, type, 1, sizeof *type) : NULL;
    WkOnnx__ContainerType **container = !copy                 ? NULL
                                        : copy->sequence_type ? &copy->sequence_type
                                                              : &copy->optional_type;
    if (container && *container)
        *container = arena_copy(memory, *container, 1, sizeof **container);
    if (container && *container)
        (*container)->elem_type = (WkOnnx__Type *)without_sizes(memory, (*container)->elem_type);
    return copy;
}

/* Outputs ------------------------------------------------------------------------------------- */

/* The shapes of one call. */
typedef struct sighting {
    wk_onnx_value_info *inputs, *outputs; /* `inputs` is NULL for a call that shows only ranks */
} sighting;

/* A free axis gets a multiple of the size that it had, which sets it apart from the others. */
static wk_onnx_value_info *sizes_to_try(const interface *self, int which)
{
    value_list originals = self->state->unit->graph->inputs;
    wk_onnx_value_info *inputs =
        arena_copy(self->memory, self->inputs, (size_t)originals.count, sizeof *inputs);
    for (int i = 0; inputs && i < originals.count; i++) {
        wk_dims written = describe_declared(originals.items[i]).shape;
        for (int d = 0; d < inputs[i].shape.count; d++) {
            int64_t unit = d < written.count && written.items[d] > 0
                               ? min_int64(written.items[d], INT32_MAX)
                           : d == 0 ? 1
                                    : FREE_SIZE;
            if (inputs[i].shape.items[d] < 0)
                inputs[i].shape.items[d] = unit * (2 + which * (1 + d));
        }
    }
    return inputs;
}

static bool sight(const interface *self, sighting *seen)
{
    const import_graph *graph = self->state->unit->graph;
    seen->outputs =
        arena_allocate(self->memory, (size_t)graph->outputs.count, sizeof *seen->outputs);
    wk_scope *scope = wk_scope_open();
    wk_tensor **made = scope_allocate((size_t)graph->inputs.count, sizeof(wk_tensor *));
    for (int i = 0; seen->inputs && i < graph->inputs.count && !failed(); i++)
        made[i] = example_input(&seen->inputs[i], 0);
    wk_tensors inputs = seen->inputs ? tensors_on(device_of_module(self->module),
                                                  (wk_tensors){made, graph->inputs.count})
                                     : self->examples;
    wk_tensors outputs = failed() ? (wk_tensors){0} : try_forward(self->module, inputs, true);
    if (wk_error() == WK_ERROR_TRACE) {
        wk_clear_error();
        outputs = try_forward(self->module, inputs, false);
    }
    for (int i = 0; i < outputs.count && !failed(); i++)
        seen->outputs[i] = describe_actual("", outputs.items[i]);
    wk_scope_close(scope);
    return !failed();
}

/* A failure leaves `seen` empty, and is an error only where nothing else says that the model runs.
 */
static void sight_all(const interface *self, sighting *seen)
{
    errors_mute();
    for (int which = 0; which < SIGHTINGS && !failed(); which++) {
        seen[which].inputs = sizes_to_try(self, which);
        sight(self, &seen[which]);
    }
    if (failed() && wk_error() != WK_ERROR_MEMORY) {
        wk_clear_error();
        seen->inputs = NULL;
        interface given = *self;
        given.examples =
            self->examples.count > 0 ? self->examples : wk_onnx_working_inputs(self->module, 2);
        sight(&given, seen);
    }
    seen->outputs = failed() ? NULL : seen->outputs;
    errors_unmute(!self->may_not_run && wk_error() != WK_ERROR_MEMORY);
}

/* The name of the only free axis that had these sizes, or "". */
static const char *axis_with_sizes(const interface *self, const sighting *seen, int64_t first,
                                   int64_t second)
{
    const char *found = "";
    for (int64_t i = 0; i < self->state->program->info.inputs.count; i++) {
        for (int d = 0; d < self->inputs[i].shape.count; d++) {
            const char *name = self->inputs[i].axis_names[d];
            if (seen[0].inputs[i].shape.items[d] != first ||
                seen[1].inputs[i].shape.items[d] != second)
                continue;
            if (*found && strcmp(found, name) != 0)
                return "";
            found = name;
        }
    }
    return found;
}

/* Whether the file gives an axis of an input this name, and that axis had this size. */
static bool follows_an_input(const interface *self, const sighting *seen, const char *name,
                             int64_t size)
{
    value_list inputs = self->state->unit->graph->inputs;
    for (int i = 0; *name && i < inputs.count; i++) {
        wk_onnx_value_info written = describe_declared(inputs.items[i]);
        for (int d = 0; d < written.shape.count; d++) {
            if (strcmp(written.axis_names[d], name) == 0 && seen->inputs[i].shape.items[d] == size)
                return true;
        }
    }
    return false;
}

/* A size that the file leaves open, and that no input explains, may depend on values. */
static wk_onnx_value_info sighted_output(const interface *self, const sighting *seen, int index)
{
    wk_onnx_value_info written = describe_declared(self->state->unit->graph->outputs.items[index]);
    const wk_onnx_value_info *first = &seen[0].outputs[index];
    if (!seen->inputs)
        return unknown_sizes(first->dtype, first->shape.count);
    const wk_onnx_value_info *second = &seen[1].outputs[index];
    int rank = first->shape.count == second->shape.count ? first->shape.count : -1;
    wk_onnx_value_info output = unknown_sizes(first->dtype, rank);
    for (int d = 0; d < rank; d++) {
        int64_t size = first->shape.items[d], other = second->shape.items[d];
        bool is_sure = rank == written.shape.count &&
                       (written.shape.items[d] >= 0 ||
                        follows_an_input(self, seen, written.axis_names[d], size));
        if (is_sure && size == other)
            output.shape.items[d] = size;
        else if (size != other && (is_sure || d == 0))
            output.axis_names[d] = axis_with_sizes(self, seen, size, other);
    }
    return output;
}

static bool is_declared(const import_value *value)
{
    const WkOnnx__TensorType *tensor = value->declared ? value->declared->tensor_type : NULL;
    return tensor ? tensor->shape && tensor->elem_type : declared_type(value->declared);
}

static void declare_output(const interface *self, const sighting *seen, int index,
                           onnx_value *value)
{
    const import_value *original = self->state->unit->graph->outputs.items[index];
    const tensor_spec *spec = &self->outputs[index];
    value_facts facts = facts_of(value);
    bool is_stale = self->sizes_changed || !is_declared(original);
    bool names_axes = self->names_output_axes && spec->rank != UNSTATED;
    if (!is_stale && !names_axes && !self->retyped)
        return;
    wk_onnx_value_info output = !is_stale       ? describe_declared(original)
                                : seen->outputs ? sighted_output(self, seen, index)
                                                : unknown_sizes(WK_INFER_DTYPE, facts.rank);
    if (facts.type != TYPE_UNKNOWN)
        output.dtype = dtype_of_onnx_code(facts.type);
    if (names_axes && output.shape.count >= 0) {
        wk_dims shape = output.shape;
        for (int d = 0; d < spec->rank && d < shape.count; d++) {
            shape.items[d] = shape.items[d] < 0 ? spec->axes[d].size : shape.items[d];
            output.axis_names[d] = spec->axes[d].name ? spec->axes[d].name : output.axis_names[d];
        }
        check_spec_fits(spec, shape);
    }
    value->declared = redeclared(self->memory, original->declared, &output);
}

onnx_node *add_identity(arena *memory, onnx_value **place)
{
    value_facts facts = facts_of(*place);
    onnx_value result = {.rank = ONNX_UNKNOWN_RANK,
                         .declared = (*place)->declared,
                         .analysis = arena_copy(memory, &facts, 1, sizeof facts)};
    onnx_node node = {"Identity", .inputs = arena_copy(memory, place, 1, sizeof(onnx_value *)),
                      .outputs = place, .input_count = 1, .output_count = 1};
    result.producer = arena_copy(memory, &node, 1, sizeof node);
    *place = arena_copy(memory, &result, 1, sizeof result);
    return failed() ? NULL : result.producer;
}

/* A value that must keep its own name reaches an output of another name through an Identity. */
static onnx_value *name_output(arena *memory, onnx_graph *graph, int index, const char *name)
{
    onnx_value *value = graph->outputs[index];
    if ((!value->producer || value->is_output) && strcmp(value->name, name) != 0)
        graph->nodes[graph->node_count++] = add_identity(memory, &graph->outputs[index]);
    if (failed())
        return NULL;
    value = graph->outputs[index];
    value->name = name;
    value->is_output = true;
    return value;
}

bool apply_interface(const interface *self, onnx_graph *graph)
{
    const import_graph *original = self->state->unit->graph;
    for (int i = 0; i < graph->input_count; i++) {
        graph->inputs[i]->name = self->inputs[i].name;
        if (self->sizes_changed || self->retyped)
            graph->inputs[i]->declared =
                redeclared(self->memory, original->inputs.items[i]->declared, &self->inputs[i]);
    }
    bool needs_calls = self->sizes_changed;
    for (int i = 0; i < graph->output_count; i++)
        needs_calls |= !is_declared(original->outputs.items[i]);
    sighting seen[SIGHTINGS] = {0};
    if (needs_calls && !failed())
        sight_all(self, seen);
    for (int i = 0; i < graph->output_count && !failed(); i++) {
        onnx_value *value = name_output(self->memory, graph, i, self->outputs[i].name);
        bool is_input = value && !value->producer && !value->constant && !value->stored;
        if (value && !is_input)
            declare_output(self, seen, i, value);
    }
    return !failed();
}
