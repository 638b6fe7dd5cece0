/* Saying how an op of your own is written in ONNX, with standard operators or your own domain's. */
#ifndef WICK_ONNX_SYMBOLIC_H
#define WICK_ONNX_SYMBOLIC_H

#include <wick/custom_op.h>

WK_BEGIN_API

/* These are no handles: they are valid while the symbolic runs. */
typedef struct wk_onnx_builder wk_onnx_builder;
typedef struct wk_onnx_node wk_onnx_node;
typedef struct wk_onnx_value wk_onnx_value;

/* Adds the nodes for one call of the op, and sets each of its outputs. It may run several times in
 * an export, and must add the same nodes each time. It fails by recording an error. */
typedef void (*wk_symbolic_function)(wk_onnx_builder *builder, void *user);

/* Gives `op` a symbolic from `since_opset` on, until one that is registered for a later opset. The
 * op is then one node of a trace, so its forward function may work on raw data. The shapes of its
 * outputs must follow from those of its inputs, and all count as dynamic if one of those is. */
wk_status wk_register_symbolic(wk_custom_op *op, int since_opset, wk_symbolic_function function,
                               void *user, wk_destructor destroy);

/* The opset of the export, or -1 on failure. */
int wk_onnx_opset(const wk_onnx_builder *builder);

/* An input of the op, which is NULL, with no error, if the tensor was. */
wk_onnx_value *wk_onnx_input(wk_onnx_builder *builder, int index);

/* A constant with the tensor's elements. */
wk_onnx_value *wk_onnx_constant(wk_onnx_builder *builder, wk_tensor *tensor);

typedef struct wk_onnx_node_opts {
    size_t struct_size;
    int output_count;       /* 1 */
    const char *domain;     /* NULL: ONNX's own */
    int64_t domain_version; /* 1 */
} wk_onnx_node_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_onnx_node_opts_init(wk_onnx_node_opts *opts, size_t size);

/* Adds a node of the operator `type`. NULL among the inputs leaves an optional one out. */
wk_onnx_node *wk_onnx_add_node(wk_onnx_builder *builder, const char *type,
                               wk_onnx_value *const *inputs, int input_count,
                               const wk_onnx_node_opts *opts);

/* Each gives the node an attribute, whose name and value are copied. */
wk_status wk_onnx_set_int(wk_onnx_node *node, const char *name, int64_t value);
wk_status wk_onnx_set_float(wk_onnx_node *node, const char *name, float value);
wk_status wk_onnx_set_string(wk_onnx_node *node, const char *name, const char *value);
wk_status wk_onnx_set_tensor(wk_onnx_node *node, const char *name, wk_tensor *value);
wk_status wk_onnx_set_ints(wk_onnx_node *node, const char *name, const int64_t *values, int count);
wk_status wk_onnx_set_floats(wk_onnx_node *node, const char *name, const float *values, int count);

/* An output of the node. */
wk_onnx_value *wk_onnx_node_output(wk_onnx_node *node, int index);

/* Says which value is that output of the op. */
wk_status wk_onnx_set_output(wk_onnx_builder *builder, int index, wk_onnx_value *value);

WK_END_API

#endif
