/* An ONNX graph, as a file holds it: values and nodes that point to each other. decode.h makes one
 * from a file, an export builds one and names its parts last, and encode.h writes either. All parts
 * live in an arena. What a graph only carries along stays in the messages of onnx.proto. */
#ifndef ONNX_FORMAT_ONNX_GRAPH_H
#define ONNX_FORMAT_ONNX_GRAPH_H

#include <wick/module.h>

#include "libtensor/base/arena.h"
#include "libtensor/tensor/extent.h"
#include "libtensor/tensor/tensor.h"
#include "onnx.pb-c.h"

enum {
    ONNX_UNKNOWN_RANK = -1
};

/* What a file says about one of its parts, for people and tools. */
typedef struct onnx_notes {
    const char *doc; /* or NULL */
    wk_metadata metadata;
} onnx_notes;

typedef struct onnx_value {
    const char *name;
    struct onnx_node *producer; /* NULL for a graph input or an initializer */
    wk_tensor *constant;        /* its elements, if they are known */
    wk_dtype dtype;
    int rank;      /* ONNX_UNKNOWN_RANK if the sizes are not known, and maybe not the dtype */
    extents shape; /* in an export; the next three are what the file says of it */
    int64_t sizes[WK_MAX_DIMS];
    unsigned dynamic_dims;               /* bits for the sizes that are not fixed */
    const char *axis_names[WK_MAX_DIMS]; /* of those, where they have one */
    int index;                           /* a mark for the passes of an export */
    bool is_output;
    bool is_updated; /* an initializer that a runtime may change: it is listed as an input too */

    /* Of a value from a file. Each may be NULL. */
    const WkOnnx__Type *declared; /* it stands for the dtype, rank and sizes, and says more */
    const struct onnx_attribute *stored; /* an initializer's elements, as a Constant holds them */
    onnx_notes notes, tensor_notes;      /* of its declaration, and of those elements */
    void *analysis;                      /* the importer's */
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

    /* Only a file has these, and their values stay in their `message`. */
    ONNX_ATTR_TENSORS = 9,
    ONNX_ATTR_GRAPHS = 10,
    ONNX_ATTR_SPARSE_TENSOR = 11,
    ONNX_ATTR_SPARSE_TENSORS = 12,
    ONNX_ATTR_TYPE = 13,
    ONNX_ATTR_TYPES = 14,
} onnx_attribute_kind;

typedef struct onnx_attribute {
    const char *name;
    int kind;  /* an onnx_attribute_kind */
    int count; /* for the lists */
    union {
        int64_t integer;
        float real;
        const char *string;
        wk_tensor *tensor; /* of a file: NULL until it is read, and if wick lacks its type */
        struct onnx_graph *graph;
        const int64_t *integers;
        const float *reals;
        const char *const *strings;
    };
    const WkOnnx__Attribute *message; /* what it was decoded from, or NULL */
} onnx_attribute;

typedef struct onnx_node {
    const char *type;
    const char *domain; /* NULL for the default one */
    int domain_version; /* in a file's node, of the default domain too */
    const char *name;   /* a file may leave it NULL */
    const char *module_path;
    onnx_value **inputs, **outputs; /* an omitted one is NULL */
    onnx_attribute *attributes;
    int input_count, output_count, attribute_count;
    int index; /* its place among the graph's nodes */
    onnx_notes notes;
} onnx_node;

typedef struct onnx_graph {
    onnx_node **nodes; /* in an order in which they can run, or as a file has them */
    onnx_value **inputs, **outputs, **initializers;
    int node_count, input_count, output_count, initializer_count;
    const char *name; /* or NULL */
    onnx_notes notes;
    void *analysis; /* the importer's */
} onnx_graph;

/* These are NULL if there is none. */
const onnx_attribute *onnx_find_attribute(const onnx_attribute *attributes, int count,
                                          const char *name);
const char *onnx_find_note(const onnx_notes *notes, const char *key);

/* A node's attribute of that index if it is a graph, and else NULL. */
static inline onnx_graph *graph_at(const onnx_node *node, int index)
{
    return node->attributes[index].kind == ONNX_ATTR_GRAPH ? node->attributes[index].graph : NULL;
}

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
