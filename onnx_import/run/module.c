/* The module that stands for an imported graph, or for a part of it. */
#include "nn/module.h"

#include "libtensor/base/object.h"
#include "libtensor/ops/size_check.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/conversion.h"
#include "onnx_import/run/run.h"

/* After wk_module_to, floating inputs have the dtype that the weights were given. */
static bool has_weights_of(const wk_module *module, wk_dtype dtype)
{
    for (member_kind kind = MEMBER_PARAMETER; kind <= MEMBER_BUFFER; kind++) {
        for (size_t i = 0; i < module->members[kind].count; i++) {
            if (((const wk_tensor *)module->members[kind].items[i]->value)->dtype == dtype)
                return true;
        }
    }
    for (size_t i = 0; i < module->members[MEMBER_CHILD].count; i++) {
        if (has_weights_of(child_of(module, i), dtype))
            return true;
    }
    return false;
}

static bool check_input(const wk_module *module, const wk_onnx_value_info *declared,
                        const wk_tensor *x)
{
    if (declared->dtype != WK_INFER_DTYPE && x->dtype != declared->dtype &&
        !(is_floating(x->dtype) && is_floating(declared->dtype) &&
          has_weights_of(module, x->dtype)))
        return fail(WK_ERROR_DTYPE, "the input \"%s\" is %s, but the model takes %s",
                    declared->name, wk_dtype_name(x->dtype), wk_dtype_name(declared->dtype));
    wk_dims shape = declared->shape;
    if (shape.count >= 0 && shape.count != x->rank)
        return fail(WK_ERROR_SHAPE,
                    "the input \"%s\" has the shape %s, but the model takes %d dimensions",
                    declared->name, SHAPE_TEXT(x), shape.count);
    for (int d = 0; d < shape.count; d++) {
        if (shape.items[d] >= 0 && shape.items[d] != x->sizes[d])
            return fail(WK_ERROR_SHAPE,
                        "the input \"%s\" has the shape %s, but its axis %d is fixed at %" PRId64
                        "; the import's `inputs` option can free it",
                        declared->name, SHAPE_TEXT(x), d, shape.items[d]);
    }
    extents fixed = extents_of(x);
    for (int d = 0; d < shape.count; d++)
        fixed.items[d] = shape.items[d] >= 0 ? fixed_extent(shape.items[d]) : fixed.items[d];
    return check_extents(x, fixed, "an input");
}

static wk_tensors run_explained(const import_state *state, import_mode mode,
                                wk_tensor *const *inputs)
{
    if (state->unit->is_child || converted_dtype(state) == WK_INFER_DTYPE)
        return run_unit(state, mode, inputs);
    errors_mute();
    wk_tensors outputs = run_unit(state, mode, inputs);
    if (wk_error() == WK_ERROR_DTYPE)
        explain_conversion(state);
    errors_unmute(false);
    return outputs;
}

static wk_tensors imported_forward(wk_module *self, wk_tensors inputs)
{
    const import_state *state = (const import_state *)self->state;
    const import_graph *graph = state->unit->graph;
    if (inputs.count != graph->inputs.count)
        record_error(WK_ERROR_ARGUMENT, "the imported %s takes %d inputs, not %" PRId64,
                     state->unit->is_child ? "node" : "model", graph->inputs.count, inputs.count);
    if (failed() || !check_runnable(&state->program->info) ||
        !check_tensor_list(inputs, "input", false))
        return (wk_tensors){0};
    for (int i = 0; !state->unit->is_child && i < inputs.count; i++) {
        if (!check_input(self, &state->program->info.inputs.items[i], inputs.items[i]))
            return (wk_tensors){0};
    }
    import_mode mode = self->training ? MODE_TRAINING : MODE_EVAL;
    wk_tensors outputs =
        run_explained(state, self->mode_unset ? MODE_AS_WRITTEN : mode, inputs.items);

    const import_linear *layer = state->unit->linear;
    if (layer && outputs.count > 0)
        *(wk_tensor **)outputs.items =
            adapted(self, inputs.items[layer->data_input], *outputs.items);

    /* The caller may write to a result, which must not change the model. */
    for (int i = 0; !state->unit->is_child && i < outputs.count; i++) {
        if (is_container(outputs.items[i])) {
            record_error(WK_ERROR_UNSUPPORTED,
                         "the output \"%s\" is a sequence or an empty optional, which is "
                         "unsupported; choose tensors as the outputs",
                         graph->outputs.items[i]->name);
            return (wk_tensors){0};
        }
        if (!graph->outputs.items[i]->varies)
            ((wk_tensor **)outputs.items)[i] = wk_clone(outputs.items[i]);
    }
    return outputs;
}

static void destroy_state(void *state)
{
    release(((import_state *)state)->program);
}

static void clone_state(void *copy, const void *original)
{
    (void)original;
    retain(((import_state *)copy)->program);
}

wk_module *new_imported_module(import_program *program, const import_unit *unit,
                               const char *type_name)
{
    wk_module *module =
        wk_module_new(type_name, sizeof(import_state) + (size_t)unit->member_count * sizeof(void *),
                      WK_OPTS(wk_module_opts, .forward_multi = imported_forward,
                              .destroy = destroy_state, .clone = clone_state));
    if (!module)
        return NULL;
    import_state *state = (import_state *)module->state;
    state->program = retain(program);
    state->unit = unit;
    state->is_in_module = true;
    module->training = false;
    module->mode_unset = true;
    module->converted_to = WK_INFER_DTYPE;
    module->is_group = unit->is_group;
    module->linear = unit->linear ? &imported_linear_hook : NULL;
    return module;
}

const import_state *state_if_imported(const wk_module *module)
{
    return module->calls.forward_multi == imported_forward ? (const import_state *)module->state
                                                           : NULL;
}

const import_state *imported_state(wk_module *module)
{
    const import_state *state = state_if_imported(module);
    if (!state || state->unit->is_child)
        return fail_null(WK_ERROR_ARGUMENT, "the %s was not returned by an import",
                         module->type_name);
    return state;
}
