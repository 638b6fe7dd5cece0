/* Symbolics: how each op is written as ONNX nodes, at each opset.
 *
 * A symbolic is written for every size at once. It gets sizes as extents, and hands them to the
 * functions below, which write a fixed one as a constant and compute a dynamic one in the file. It
 * chooses its nodes only by what holds at every size, 0 and 1 included (libtensor/tensor/extent.h).
 *
 * A failure records an error, after which every function here does nothing and returns NULL. Nodes
 * whose results are not used are dropped. */
#ifndef ONNX_EXPORT_SYMBOLIC_H
#define ONNX_EXPORT_SYMBOLIC_H

#include "libtensor/dispatch/op.h"
#include "onnx_format/onnx_graph.h"

typedef struct export_call {
    struct lowering *lowering;
    int opset;
    const struct symbolic *row;
    const op_def *op;
    const void *attrs;
    const struct trace_node *node;
    unsigned used_varying_attrs;

    /* These values have their rank and shape set, which those made on the way do not. An
     * input that is known at export time has `constant` set too; an absent one is NULL. */
    onnx_value *const *inputs;
    int input_count;

    /* What each result must be. Nothing needs a result whose entry is NULL. */
    const onnx_value *const *expected;

    /* The symbolic sets these. One may be an input as it is. */
    onnx_value **outputs;
    int output_count;
} export_call;

/* An op's rows stand together, oldest first. The newest at or below the opset is used. */
typedef struct symbolic {
    const op_def *op;
    int since_opset;
    void (*write)(export_call *call);
    const char *onnx_type; /* for write_same_operator */
} symbolic;

/* The `write` of a row whose op is one node of `onnx_type` with the same inputs. */
void write_same_operator(export_call *call);

/* The inputs of a node, as two arguments. NULL leaves an optional one out. */
#define VALUES(...) WK_ARRAY(onnx_value *, __VA_ARGS__), WK_LENGTH(onnx_value *, __VA_ARGS__)

/* A node's attributes: WITH(INT_ATTR("axis", 1), INTS_ATTR("perm", order)), or NULL for none. All
 * that they point to is copied. */
#define WITH(...) ((const onnx_attribute[]){__VA_ARGS__, {0}})
// clang-format off
#define INT_ATTR(key, value) {key, ONNX_ATTR_INT, .integer = (value)}
#define FLOAT_ATTR(key, value) {key, ONNX_ATTR_FLOAT, .real = (float)(value)}
#define STRING_ATTR(key, value) {key, ONNX_ATTR_STRING, .string = (value)}
#define TENSOR_ATTR(key, value) {key, ONNX_ATTR_TENSOR, .tensor = (value)}
#define GRAPH_ATTR(key, value) {key, ONNX_ATTR_GRAPH, .graph = (value)}
#define INT_ARRAY_ATTR(key, items, length) {key, ONNX_ATTR_INTS, length, .integers = (items)}
#define INTS_ATTR(key, dims) INT_ARRAY_ATTR(key, ((wk_dims[]){dims})->items, (dims).count)
#define FLOATS_ATTR(key, items, length) {key, ONNX_ATTR_FLOATS, length, .reals = (items)}
#define STRINGS_ATTR(key, items, length) {key, ONNX_ATTR_STRINGS, length, .strings = (items)}
// clang-format on

/* Adds a node with one output, and returns that. */
onnx_value *emit(export_call *call, const char *type, onnx_value *const *inputs, int input_count,
                 const onnx_attribute *attributes);

/* Adds a node with several outputs, and stores them. */
void emit_multi(export_call *call, const char *type, onnx_value *const *inputs, int input_count,
                const onnx_attribute *attributes, onnx_value **outputs, int output_count);

/* Fails the export, saying why the op cannot be written exactly at this opset. The exporter adds
 * the op's name, its module and the lowest opset that works. */
void refuse(export_call *call, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* Whether a size of an input or expected result changes with the dynamic axes or with the data. */
static inline bool onnx_is_dynamic(const onnx_value *x, int dim)
{
    return !is_fixed(x->shape.items[dim]);
}

static inline bool is_initializer(const onnx_value *value)
{
    return value && value->constant && !value->producer;
}

/* Whether an input is stored in the file, and the model uses it nowhere else. */
bool is_sole_use_of_initializer(const export_call *call, int index);

/* Whether `allowed_operators` has an operator, for a symbolic that could do without it. */
bool may_emit(const export_call *call, const char *type);

/* A size for an attribute or a table. If it is dynamic, the export is refused: "`what` must be
 * fixed". */
int64_t fixed_size(export_call *call, extent size, const char *what);
wk_dims fixed_sizes(export_call *call, extents sizes, const char *what);

/* Sizes as int64: one with no dimensions, and vectors. None of them is a `constant` unless all its
 * sizes are fixed. They take the sizes of inputs and attributes, and those of expected results that
 * the op's size rule gives. */
onnx_value *onnx_extent(export_call *call, extent size);
onnx_value *onnx_extents(export_call *call, extents sizes);
onnx_value *onnx_extent_array(export_call *call, const extent *sizes, int count);

/* Whether a size can be 0 although no axis of an input is. */
bool may_vanish(extent size);

/* The float64 value of a real among the call's attributes, if the model computes it from sizes that
 * it read, and else NULL. If the symbolic does not ask, such a model is refused. See
 * term_attribute. */
onnx_value *varying_attribute(export_call *call, const double *field);

/* Writes a body of the call's node as a subgraph. It takes `extra_inputs`, which the body lacks,
 * and then the body's own. */
onnx_graph *lower_body(export_call *call, int which, onnx_value *const *extra_inputs,
                       int extra_count);

/* A value for such an input. */
onnx_value *onnx_scalar_input(export_call *call, wk_dtype dtype);

/* Constants. A symbolic may compute one with wick's ops, from its inputs' constants. If it is a
 * weight, the symbolic should then set its `name`, with onnx_name_after. */
void onnx_name_after(export_call *call, onnx_value *constant, const onnx_value *source);
onnx_value *onnx_constant(export_call *call, wk_tensor *tensor);
onnx_value *onnx_scalar(export_call *call, double value, wk_dtype dtype);
onnx_value *onnx_int_scalar(export_call *call, int64_t value);
onnx_value *onnx_ints(export_call *call, wk_dims values); /* an int64 vector */

/* Input `index` in `dtype`, or NULL if it is absent. */
onnx_value *onnx_input_as(export_call *call, int index, wk_dtype dtype);

/* The first input's dtype, or float32 for a half type, in which the kernels compute too. */
wk_dtype working_dtype(const export_call *call);

/* Common nodes, each in the form that the opset has for it. */
onnx_value *onnx_cast(export_call *call, onnx_value *x, wk_dtype from, wk_dtype to);
onnx_value *onnx_transpose(export_call *call, onnx_value *x, wk_dims order);
onnx_value *onnx_squeeze(export_call *call, onnx_value *x, wk_dims axes);
onnx_value *onnx_unsqueeze(export_call *call, onnx_value *x, wk_dims axes);
onnx_value *onnx_expand(export_call *call, onnx_value *x, wk_dtype dtype, extents shape);
onnx_value *onnx_concat(export_call *call, onnx_value *const *parts, int count, int axis);
onnx_value *onnx_slice(export_call *call, onnx_value *x, int axis, int64_t start, int64_t end);

/* To sizes of which one may be -1, or to a vector of `rank` sizes. Both are right for a size of 0.
 */
onnx_value *onnx_reshape(export_call *call, onnx_value *x, extents shape);
onnx_value *onnx_reshape_to(export_call *call, onnx_value *x, onnx_value *shape, int rank);

/* onnx_slice with extents. Dynamic ones need opset 9, and must lie from 0 to the size of the axis.
 */
onnx_value *onnx_narrow(export_call *call, onnx_value *x, int axis, extent start, extent end);

/* From opset 10: a slice by vectors of one element. `step` may be NULL. */
onnx_value *onnx_slice_by(export_call *call, onnx_value *x, int axis, onnx_value *start,
                          onnx_value *end, onnx_value *step);

/* The int64 vector 0, 1, ... length - 1. */
onnx_value *onnx_range(export_call *call, extent length);

/* ReduceSum, ReduceMax and their kin, over a list of axes that is not empty. */
onnx_value *onnx_reduce(export_call *call, const char *type, onnx_value *x, wk_dims axes,
                        bool keepdims);

#endif
