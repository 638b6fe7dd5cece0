/* Symbolics: how each op is written as ONNX nodes, at each opset.
 *
 * A symbolic is written for the sizes that it sees, and puts them freely into constants. For
 * dynamic axes the exporter runs it at several sizes and compares the results: a constant that
 * differs is rewritten through the graph's sizes, and any other difference refuses the export. So
 * sizes belong in constant inputs, not in attributes, and the choice of nodes must not depend on a
 * size that onnx_is_dynamic. A failure records an error, after which every function here does
 * nothing and returns NULL. Nodes whose results are not used are dropped.
 */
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

    /* These values have their dtype, rank and sizes set, which those made on the way do not. An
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
bool onnx_is_dynamic(const onnx_value *x, int dim);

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
onnx_value *onnx_reshape(export_call *call, onnx_value *x, wk_dims shape);
onnx_value *onnx_reshape_to(export_call *call, onnx_value *x, onnx_value *shape);
onnx_value *onnx_transpose(export_call *call, onnx_value *x, wk_dims order);
onnx_value *onnx_squeeze(export_call *call, onnx_value *x, wk_dims axes);
onnx_value *onnx_unsqueeze(export_call *call, onnx_value *x, wk_dims axes);
onnx_value *onnx_expand(export_call *call, onnx_value *x, wk_dtype dtype, wk_dims shape);
onnx_value *onnx_concat(export_call *call, onnx_value *const *parts, int count, int axis);
onnx_value *onnx_slice(export_call *call, onnx_value *x, int axis, int64_t start, int64_t end);

/* From opset 10: a slice by vectors of one element. `step` may be NULL. */
onnx_value *onnx_slice_by(export_call *call, onnx_value *x, int axis, onnx_value *start,
                          onnx_value *end, onnx_value *step);

/* The int64 vector 0, 1, ... length - 1. */
onnx_value *onnx_range(export_call *call, int64_t length);

/* ReduceSum, ReduceMax and their kin, over a list of axes that is not empty. */
onnx_value *onnx_reduce(export_call *call, const char *type, onnx_value *x, wk_dims axes,
                        bool keepdims);

#endif
