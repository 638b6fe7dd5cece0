/* Floating masters for integer weights. Each weight's levels become the result of a QuantizeLinear
 * node on its master, through which gradients pass as through any other. The file never has that
 * node: an export writes what it gives, in the place and form that the levels had. */
#include "onnx_import/analyse/master_weights.h"

#include <string.h>

#include "nn/names.h"
#include "onnx_import/analyse/weights.h"
#include "onnx_import/operators/quantize.h"

static wk_tensor *run_on(const import_node *node, void (*run)(import_call *call), wk_tensor *x,
                         wk_tensor *scale, wk_tensor *zero_point)
{
    wk_tensor *inputs[OPERATOR_SLOTS] = {x, scale, zero_point}, *outputs[OPERATOR_SLOTS] = {0};
    if (!failed())
        run(&(import_call){node->row, node, .opset = node->opset, .inputs = inputs,
                           .outputs = outputs, .input_count = node->inputs.count,
                           .output_count = 1});
    return outputs[0];
}

/* A float32 cannot tell large int32 levels apart, so one that has not moved keeps its own. */
wk_tensor *levels_to_write(const import_node *node, wk_tensor *const *inputs)
{
    const master_origin *origin = node->origin;
    wk_scope *scope = wk_scope_open();
    const struct observer *tracer = this_thread.tracer;
    this_thread.tracer = NULL;
    wk_set_grad_enabled(false);
    wk_tensor *levels = run_on(node, import_quantize, inputs[0], inputs[1], inputs[2]);
    if (origin->first_levels && levels && same_shape(levels, origin->first_levels))
        levels = wk_where(wk_eq(inputs[0], origin->first_values), origin->first_levels, levels);
    this_thread.tracer = tracer;
    return wk_scope_return(scope, levels);
}

/* Making them --------------------------------------------------------------------------------- */

static int64_t integer_attribute(const import_node *node, const char *name, int64_t fallback)
{
    const onnx_attribute *found = find_attribute(node, name);
    return found && found->kind == ONNX_ATTR_INT ? found->integer : fallback;
}

static const import_value *zero_point_of(const import_node *node)
{
    return node->inputs.count > 2 ? node->inputs.items[2] : NULL;
}

static bool rounds_data(const loader *self)
{
    for (size_t i = 0; i < self->nodes.count; i++) {
        if (self->nodes.items[i]->varies && is_type(self->nodes.items[i], "QuantizeLinear"))
            return true;
    }
    return false;
}

/* The stored weight that a node dequantizes, or NULL. A static model may first pick rows from it,
 * if the scales do not go with those. */
static import_value *weight_read_by(const import_node *node, bool is_static)
{
    if (!node->row || node->row->run != import_dequantize)
        return NULL;
    import_value *levels = node->inputs.items[0];
    const import_node *lookup = levels->producer;
    const import_value *zero_point = zero_point_of(node);
    wk_tensor *scale = node->inputs.items[1]->constant;
    if (!scale || (zero_point && !zero_point->constant))
        return NULL;
    if (scale->numel == 1 && wk_item(scale) == 1)
        return NULL; /* the true scales come later, so a master would be in the wrong units */
    if (is_static && is_type(lookup, "Gather") && integer_attribute(lookup, "axis", 0) == 0 &&
        !integer_attribute(node, "block_size", 0) &&
        (scale->numel == 1 || integer_attribute(node, "axis", 1) == -1))
        levels = lookup->inputs.items[0];
    const wk_tensor *x = levels->constant;
    bool is_weight =
        x && x->rank > (lookup ? 1 : 0) && levels->source->message &&
        (levels->role == ROLE_WEIGHT || (levels->role == ROLE_OPERAND && x->numel > 1));
    return is_weight && dtypes[x->dtype].kind == KIND_INTEGER && element_size(x) <= 4 ? levels
                                                                                      : NULL;
}

/* ONNX Runtime's quantizer and wick's add this ending to a weight's name. */
static const char *master_name(loader *self, const char *levels)
{
    static const char ending[] = "_quantized";
    int stem = (int)strlen(levels) - (int)strlen(ending);
    return stem > 0 && strcmp(levels + stem, ending) == 0
               ? arena_format(self->memory, "%.*s", stem, levels)
               : levels;
}

static wk_tensor *first_values(loader *self, const import_node *reader, const import_value *levels)
{
    const import_value *scale = reader->inputs.items[1];
    const import_value *zero_point = zero_point_of(reader);
    const wk_named_tensor *exact =
        self->exact_masters ? names_find(self->exact_masters, levels->name) : NULL;
    if (!charge_bytes(&self->reader, levels->constant->numel, sizeof(float)))
        return NULL;
    wk_tensor *steps = wk_to(scale->constant, WK_FLOAT32);
    if (wk_item(wk_all(wk_logical_and(wk_isfinite(steps), steps), WK_NO_DIMS, false)) == 0)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" cannot be trained, since its scale \"%s\" is zero or not finite",
                         levels->name, scale->name);
    if (exact)
        return wk_copy_(tensor_new(WK_FLOAT32, shape_of(exact->tensor)), exact->tensor);
    return wk_to(run_on(reader, import_dequantize, levels->constant, steps,
                        zero_point ? zero_point->constant : NULL),
                 WK_FLOAT32);
}

static void add_master(loader *self, const import_node *reader, import_value *levels)
{
    static const onnx_attribute computed = {.name = "value"};
    master_origin origin = {.stored = *levels};
    const onnx_attribute attributes[] = {
        {"axis", ONNX_ATTR_INT, .integer = integer_attribute(reader, "axis", 1)},
        {"block_size", ONNX_ATTR_INT, .integer = integer_attribute(reader, "block_size", 0)},
        {"output_dtype", ONNX_ATTR_INT, .integer = stored_element_type(levels)},
        {"precision", ONNX_ATTR_INT, .integer = onnx_dtype_code(WK_FLOAT32)}};
    wk_scope *scope = wk_scope_open();
    wk_tensor *values = wk_scope_return(scope, first_values(self, reader, levels));
    import_value *master =
        values ? new_value(self, self->graph, master_name(self, levels->name)) : NULL;
    value_list inputs = new_value_list(self, (size_t)reader->inputs.count);
    if (!master || failed() || !compute_instead(self, levels, "QuantizeLinear", master, NULL))
        return;
    master->source = &computed;
    master->is_initializer = true;
    master->constant = values;
    if (origin.stored.constant->dtype == WK_INT32) {
        origin.first_levels = arena_retain(self->memory, origin.stored.constant);
        origin.first_values = arena_retain(self->memory, wk_clone(values));
    }
    origin.stored.constant = NULL;
    for (int i = 0; i < inputs.count; i++)
        inputs.items[i] = i == 0 ? master : reader->inputs.items[i];
    import_node *node = levels->producer;
    node->original = reader->original; /* which tells the stored type of the zero point */
    node->inputs = inputs;
    node->attributes =
        arena_copy(self->memory, attributes, COUNT_OF(attributes), sizeof *attributes);
    node->attribute_count = COUNT_OF(attributes);
    node->origin = arena_copy(self->memory, &origin, 1, sizeof origin);
    levels->role = origin.stored.role;
}

bool add_masters(loader *self)
{
    bool is_static = rounds_data(self);
    for (size_t i = 0; i < self->nodes.count && can_add_node(self, "QuantizeLinear") && !failed();
         i++) {
        import_value *levels = weight_read_by(self->nodes.items[i], is_static);
        if (levels)
            add_master(self, self->nodes.items[i], levels);
    }
    return !failed() && add_new_nodes(self) && arrange_graphs(self);
}
