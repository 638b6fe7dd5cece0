#include "onnx_import/write/side_branch.h"

typedef struct branch_writer {
    arena *memory;
    onnx_node_list *nodes;
    const char *path; /* after which the nodes are named */
} branch_writer;

static onnx_value *add_node(const branch_writer *self, const char *type, onnx_value *a,
                            onnx_value *b)
{
    arena *memory = self->memory;
    onnx_value *y = arena_copy(memory, &(onnx_value){.rank = ONNX_UNKNOWN_RANK}, 1, sizeof *y);
    onnx_node node = {type,
                      .module_path = self->path,
                      .inputs = arena_copy(memory, (onnx_value *[]){a, b}, 2, sizeof(onnx_value *)),
                      .outputs = arena_copy(memory, (void *)&y, 1, sizeof(onnx_value *)),
                      .input_count = b ? 2 : 1,
                      .output_count = 1};
    if (!failed())
        y->producer = arena_copy(memory, &node, 1, sizeof node);
    return !failed() && LIST_PUSH(self->nodes, y->producer) ? y : NULL;
}

static onnx_value *add_cast(const branch_writer *self, onnx_value *x, wk_dtype from, wk_dtype to)
{
    onnx_value *y = from == to ? x : add_node(self, "Cast", x, NULL);
    if (y && y != x) {
        onnx_attribute type = {"to", ONNX_ATTR_INT, .integer = onnx_dtype_code(to)};
        y->producer->attributes = arena_copy(self->memory, &type, 1, sizeof type);
        y->producer->attribute_count = 1;
    }
    return y;
}

static onnx_value *add_linear(const branch_writer *self, onnx_value *x, onnx_value *weight)
{
    return add_node(self, "MatMul", x, add_node(self, "Transpose", weight, NULL));
}

bool add_side_branch(arena *memory, onnx_node_list *nodes, const side_branch *branch, onnx_value *y)
{
    branch_writer self = {memory, nodes, arena_format(memory, "%s.lora", branch->name)};
    onnx_value *x = add_cast(&self, branch->x, branch->layer_dtype, branch->dtype);
    x = add_linear(&self, x, branch->down);
    x = add_linear(&self, add_node(&self, "Mul", x, branch->scale), branch->up);
    x = add_node(&self, "Add", add_cast(&self, branch->base, branch->layer_dtype, branch->dtype),
                 x);
    x = add_cast(&self, x, branch->dtype, branch->layer_dtype);
    if (failed())
        return false;
    y->producer = x->producer;
    y->producer->outputs[0] = y;
    y->analysis = branch->base->analysis;
    return true;
}
