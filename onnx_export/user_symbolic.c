/* The public face of symbolic.h, for ops that the user defines. */
#include <string.h>
#include <wick/onnx_export.h>
#include <wick/onnx_symbolic.h>

#include "autograd/custom_op.h"
#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "onnx_export/lowering.h"

typedef struct user_symbolic {
    user_data user;
    wk_symbolic_function function;
} user_symbolic;

/* An op's `symbolics`: its rows in order and an empty one, with the user's function for each. */
typedef struct user_table {
    symbolic rows[WK_HIGHEST_OPSET + 1];
    user_symbolic *functions[WK_HIGHEST_OPSET];
} user_table;

struct wk_onnx_builder {
    export_call *call;
};

struct wk_onnx_node {
    arena *memory;
    onnx_node *node;
};

static void destroy_function(void *self)
{
    free_user_data(((user_symbolic *)self)->user);
}

static void destroy_table(void *self)
{
    user_table *table = self;
    for (int i = 0; table->rows[i].op; i++)
        release(table->functions[i]);
}

static void write_with_user_function(export_call *call)
{
    USER_CALLBACK;
    const user_table *table = call->op->symbolics;
    const user_symbolic *own = table->functions[call->row - table->rows];
    own->function(&(wk_onnx_builder){call}, own->user.pointer);
}

static void insert_row(user_table *table, const op_def *op, int since_opset,
                       user_symbolic *function)
{
    int place = 0;
    while (table->rows[place].op && table->rows[place].since_opset < since_opset)
        place++;
    if (table->rows[place].op && table->rows[place].since_opset == since_opset) {
        release(table->functions[place]);
    } else {
        size_t later = (size_t)(WK_HIGHEST_OPSET - 1 - place);
        memmove(&table->rows[place + 1], &table->rows[place], later * sizeof *table->rows);
        memmove(&table->functions[place + 1], &table->functions[place], later * sizeof(void *));
    }
    table->rows[place] = (symbolic){op, since_opset, .write = write_with_user_function};
    table->functions[place] = retain(function);
}

wk_status wk_register_symbolic(wk_custom_op *op, int since_opset, wk_symbolic_function function,
                               void *user, wk_destructor destroy)
{
    API_CALL;
    bool valid = READY(op) && FUNCTION_PRESENT(function) &&
                 ((since_opset >= 1 && since_opset <= WK_HIGHEST_OPSET) ||
                  fail(WK_ERROR_ARGUMENT, "%d is not an opset", since_opset));
    user_symbolic *own =
        callback_new(valid, sizeof *own, destroy_function, (user_data){user, destroy});
    if (!own)
        return wk_error();
    own->function = function;
    op_def *definition = custom_op_definition(op);
    if (!definition->symbolics)
        definition->symbolics = object_new(sizeof(user_table), destroy_table);
    if (definition->symbolics)
        insert_row(definition->symbolics, definition, since_opset, own);
    release(own);
    return wk_error();
}

int wk_onnx_opset(const wk_onnx_builder *builder)
{
    API_CALL;
    return PRESENT(builder) ? builder->call->opset : -1;
}

static bool check_index(int index, int count, const char *role)
{
    return (index >= 0 && index < count) ||
           fail(WK_ERROR_INDEX, "there is no %s %d among %d", role, index, count);
}

wk_onnx_value *wk_onnx_input(wk_onnx_builder *builder, int index)
{
    API_CALL;
    if (!READY(builder) || !check_index(index, builder->call->input_count, "input"))
        return NULL;
    return (wk_onnx_value *)builder->call->inputs[index];
}

wk_onnx_value *wk_onnx_constant(wk_onnx_builder *builder, wk_tensor *tensor)
{
    API_CALL;
    return READY(builder, tensor) ? (wk_onnx_value *)onnx_constant(builder->call, tensor) : NULL;
}

void wk_onnx_node_opts_init(wk_onnx_node_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_onnx_node_opts, opts, size, .output_count = 1, .domain_version = 1);
}

wk_onnx_node *wk_onnx_add_node(wk_onnx_builder *builder, const char *type,
                               wk_onnx_value *const *inputs, int input_count,
                               const wk_onnx_node_opts *opts)
{
    API_CALL;
    wk_onnx_node_opts options = READ_OPTS(wk_onnx_node_opts, opts);
    if (!READY(builder, type) || (input_count > 0 && !PRESENT(inputs)))
        return NULL;
    if (input_count < 0 || options.output_count < 1)
        return fail_null(WK_ERROR_ARGUMENT, "a node cannot have %d inputs and %d outputs",
                         input_count, options.output_count);
    arena *memory = builder->call->lowering->memory;
    onnx_value **values = arena_copy(memory, inputs, (size_t)input_count, sizeof(onnx_value *));
    onnx_value **outputs =
        arena_allocate(memory, (size_t)options.output_count, sizeof(onnx_value *));
    if (!failed())
        emit_multi(builder->call, type, values, input_count, NULL, outputs, options.output_count);
    if (failed())
        return NULL;
    wk_onnx_node added = {memory, outputs[0]->producer};
    added.node->domain =
        options.domain && *options.domain ? arena_format(memory, "%s", options.domain) : NULL;
    added.node->domain_version = (int)options.domain_version;
    return arena_copy(memory, &added, 1, sizeof added);
}

static wk_status add_attribute(wk_onnx_node *owner, onnx_attribute attribute)
{
    onnx_node *node = owner->node;
    if (attribute.count < 0)
        return wk_set_error(WK_ERROR_ARGUMENT, "the count is negative");
    onnx_attribute *longer =
        arena_allocate(owner->memory, (size_t)node->attribute_count + 1, sizeof *longer);
    take_attribute(owner->memory, &attribute);
    if (!longer || failed())
        return wk_error();
    node->attributes =
        memcpy(longer, node->attributes, (size_t)node->attribute_count * sizeof *longer);
    longer[node->attribute_count++] = attribute;
    return WK_OK;
}

wk_status wk_onnx_set_int(wk_onnx_node *node, const char *name, int64_t value)
{
    API_CALL;
    return READY(node, name) ? add_attribute(node, (onnx_attribute)INT_ATTR(name, value))
                             : wk_error();
}

wk_status wk_onnx_set_float(wk_onnx_node *node, const char *name, float value)
{
    API_CALL;
    return READY(node, name) ? add_attribute(node, (onnx_attribute)FLOAT_ATTR(name, value))
                             : wk_error();
}

wk_status wk_onnx_set_string(wk_onnx_node *node, const char *name, const char *value)
{
    API_CALL;
    return READY(node, name, value) ? add_attribute(node, (onnx_attribute)STRING_ATTR(name, value))
                                    : wk_error();
}

wk_status wk_onnx_set_tensor(wk_onnx_node *node, const char *name, wk_tensor *value)
{
    API_CALL;
    return READY(node, name, value) ? add_attribute(node, (onnx_attribute)TENSOR_ATTR(name, value))
                                    : wk_error();
}

wk_status wk_onnx_set_ints(wk_onnx_node *node, const char *name, const int64_t *values, int count)
{
    API_CALL;
    return READY(node, name, values)
               ? add_attribute(node, (onnx_attribute)INT_ARRAY_ATTR(name, values, count))
               : wk_error();
}

wk_status wk_onnx_set_floats(wk_onnx_node *node, const char *name, const float *values, int count)
{
    API_CALL;
    return READY(node, name, values)
               ? add_attribute(node, (onnx_attribute)FLOATS_ATTR(name, values, count))
               : wk_error();
}

wk_onnx_value *wk_onnx_node_output(wk_onnx_node *node, int index)
{
    API_CALL;
    if (!READY(node) || !check_index(index, node->node->output_count, "output"))
        return NULL;
    return (wk_onnx_value *)node->node->outputs[index];
}

wk_status wk_onnx_set_output(wk_onnx_builder *builder, int index, wk_onnx_value *value)
{
    API_CALL;
    if (READY(builder, value) && check_index(index, builder->call->output_count, "output"))
        builder->call->outputs[index] = (onnx_value *)value;
    return wk_error();
}
