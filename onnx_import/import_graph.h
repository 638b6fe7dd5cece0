/* What the importer knows of a file's graph. Each record here is attached to its `original`, which
 * stays as the file has it, and adds what the passes find and how a run is wired. A part that a
 * pass makes has no original. Once a module holds all this it does not change, so clones and
 * threads share it. */
#ifndef ONNX_IMPORT_IMPORT_GRAPH_H
#define ONNX_IMPORT_IMPORT_GRAPH_H

#include "onnx_export/source.h"
#include "onnx_format/reader.h"
#include "onnx_import/run/operator.h"

typedef struct import_value import_value;
typedef struct import_node import_node;
typedef struct import_graph import_graph;

typedef struct value_list {
    import_value **items;
    int count;
} value_list;

/* How readers use a value. A later one overrides an earlier one. */
typedef enum value_role {
    ROLE_NONE,
    ROLE_OPERAND,
    ROLE_WEIGHT,
    ROLE_STATISTIC
} value_role;

/* What the file says that a constant is. */
typedef enum value_record {
    RECORD_NONE,
    RECORD_PARAMETER,
    RECORD_BUFFER,
    RECORD_LAYOUT,  /* a parameter, laid out as the operator wants it, such as with gates reordered
                     */
    RECORD_COPY,    /* the exporter computed it from a parameter */
    RECORD_COMPUTED /* or from none */
} value_record;

struct import_value {
    const onnx_value *original;
    const char *name;
    import_graph *graph;
    import_node *producer;        /* NULL for an input or a constant */
    const WkOnnx__Type *declared; /* or NULL */
    const import_value *outer;    /* for a child's input: what its parent passes */

    const onnx_attribute *source;    /* what a constant is read from; NULL for other values */
    const WkOnnx__Attribute *opaque; /* that source's elements, if wick lacks their type */
    bool is_initializer;

    /* Where a run finds it: the first of these that is set. */
    int member; /* among the module's tensors, or -1 */
    wk_tensor *constant;
    int slot;

    /* What the passes over the graph find. */
    int use_count;
    int visit;
    bool varies; /* with the model's inputs */
    bool is_parameter;
    bool carries_parameter; /* it is one, or is computed from some and does not vary */
    value_role role;
    import_node *owner; /* the node whose child module holds or computes it, or NULL */

    /* Whether a constant trains. See analyse/weights.h. */
    value_record record;
    bool is_settled;                 /* wick wrote that record, so it is final */
    const import_node *first_reader; /* that is no Identity, whether it is in use or not */
    bool is_quantized;               /* levels, a scale or a zero point, which never train */
    bool is_frozen;                  /* a parameter that requires no gradient */
    const char *source_name;         /* of the parameter that it is a folded copy of, or NULL */
    const char *held_because; /* why it is no parameter, where a user may expect one, or NULL */
};

struct import_node {
    const onnx_node *original;
    const char *type, *domain, *name;
    const char *module_path;  /* of the module that it was part of, or NULL if the file omits it */
    const onnx_operator *row; /* NULL if it is unsupported */
    int opset;
    value_list inputs, outputs; /* an omitted one is NULL */
    onnx_attribute *attributes;
    int attribute_count;
    bool held_in_eval;
    bool varies;                        /* as its outputs do */
    struct import_linear *linear;       /* the layer that it is a part of, or NULL */
    const struct master_origin *origin; /* if it rounds a master: see analyse/master_weights.h */

    value_list reads; /* its inputs, and what its subgraphs use from outside */
    value_list dying; /* the values that no later node needs */
    int visit;
    import_node *owner; /* the node, maybe itself, whose child module computes it, or NULL */
    struct import_child *child; /* of a node that owns itself, and of the call for it */
    int child_index; /* for the call that stands for such a child: its place in the module, else -1
                      */
};

struct import_graph {
    const onnx_graph *original;
    import_node **nodes;
    int node_count;
    value_list inputs, outputs;
};

/* What one module computes: the model's graph, or the part of it that is a child. */
typedef struct import_unit {
    import_graph *graph;
    int slot_count;
    int member_count; /* tensors and children */
    bool is_child;
    bool is_group; /* a child that was a module of the original, with children of its own */
    struct import_linear *linear; /* the layer that the child computes, or NULL */
} import_unit;

/* What an import leaves behind. It is the handle that wk_onnx_info_of returns. */
typedef struct import_program {
    wk_onnx_info info;
    arena *memory;
    const WkOnnx__Model *model;
    int64_t max_bytes, max_loop_trips;
    bool quantizes_data; /* a DequantizeLinear varies with the inputs */
    opset_needs opsets;
    const struct wk_quantize_report *report; /* of the wk_quantize that made it, or NULL */
} import_program;

static inline bool is_type(const import_node *node, const char *type)
{
    return node && node->row && !*node->domain && __builtin_strcmp(node->type, type) == 0;
}

/* Whether the first `length` bytes of `word` are among `words`, which are separated by spaces. */
bool is_listed(const char *word, size_t length, const char *words);

/* The same for the type of a supported node of the default domain. */
bool is_among(const import_node *node, const char *types);

/* The graph that attribute `index` holds, or NULL. */
static inline import_graph *subgraph_at(const import_node *node, int index)
{
    const onnx_attribute *attribute = &node->attributes[index];
    return attribute->kind == ONNX_ATTR_GRAPH ? attribute->graph->analysis : NULL;
}

static inline bool has_subgraph(const import_node *node)
{
    for (int i = 0; i < node->attribute_count; i++) {
        if (subgraph_at(node, i))
            return true;
    }
    return false;
}

/* NULL if the node lacks it. */
const onnx_attribute *find_attribute(const import_node *node, const char *name);

/* A subgraph, whose absence is an error. */
const import_graph *graph_attribute(const import_call *call, const char *name);

/* Whether a row outside the default domain lists the attribute. */
bool knows_attribute(const onnx_operator *row, const char *name);

/* Checks that an attribute has a type that some operator of ONNX gives to that name. */
bool check_attribute_kind(const import_node *node, const onnx_attribute *attribute);

#endif
