/* An ONNX graph as the exporter builds it: values and nodes that point to each other, and that get
 * their names only when the graph is written. All parts live in the graph's arena. */
#ifndef ONNX_FORMAT_ONNX_GRAPH_H
#define ONNX_FORMAT_ONNX_GRAPH_H

#include "libtensor/base/arena.h"
#include "libtensor/tensor/tensor.h"

enum {
    ONNX_UNKNOWN_RANK = -1
};

typedef struct onnx_value {
    const char *name;
    struct onnx_node *producer; /* NULL for a graph input or an initializer */
    wk_tensor *constant;        /* its elements, if they are known */
    wk_dtype dtype;
    int rank; /* ONNX_UNKNOWN_RANK if the dtype and sizes are not known */
    int64_t sizes[WK_MAX_DIMS];
    unsigned dynamic_dims;               /* bits for the sizes that are not fixed */
    const char *axis_names[WK_MAX_DIMS]; /* of those, where they have one */
    int index; /* its place among the graph's values, or -1 if nothing uses it */
    bool is_output;
    bool is_updated; /* an initializer that a runtime may change: it is listed as an input too */
} onnx_value;

/* The numbers are those of ONNX's AttributeProto. */
typedef enum onnx_attribute_kind {
    ONNX_ATTR_FLOAT = 1,
    ONNX_ATTR_INT = 2,
    ONNX_ATTR_STRING = 3,
    ONNX_ATTR_TENSOR = 4,
    ONNX_ATTR_GRAPH = 5,
    ONNX_ATTR_FLOATS = 6,
    ONNX_ATTR_INTS = 7,
    ONNX_ATTR_STRINGS = 8,
} onnx_attribute_kind;

typedef struct onnx_attribute {
    const char *name;
    onnx_attribute_kind kind;
    int count; /* for the lists */
    union {
        int64_t integer;
        float real;
        const char *string;
        wk_tensor *tensor;
        struct onnx_graph *graph;
        const int64_t *integers;
        const float *reals;
        const char *const *strings;
    };
} onnx_attribute;

typedef struct onnx_node {
    const char *type;
    const char *domain; /* NULL for the default one */
    int domain_version;
    const char *name;
    const char *module_path;
    onnx_value **inputs, **outputs; /* an omitted one is NULL */
    onnx_attribute *attributes;
    int input_count, output_count, attribute_count;
    int index; /* its place among the graph's nodes */
} onnx_node;

typedef struct onnx_graph {
    onnx_node **nodes; /* in an order in which they can run */
    onnx_value **inputs, **outputs, **initializers;
    int node_count, input_count, output_count, initializer_count;
} onnx_graph;

static inline wk_dims onnx_shape(const onnx_value *x)
{
    wk_dims shape = {.count = x->rank};
    for (int d = 0; d < x->rank; d++)
        shape.items[d] = x->sizes[d];
    return shape;
}

/* A dtype's number in ONNX's TensorProto, and the reverse: WK_INFER_DTYPE where wick has none. */
int onnx_dtype_code(wk_dtype dtype);
wk_dtype dtype_of_onnx_code(int64_t code);

#endif
