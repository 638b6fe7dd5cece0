/* What the standard says of each operator of the default domain at each opset: the types that it
 * takes and gives, and the attributes that come or go. */
#ifndef ONNX_FORMAT_SCHEMA_H
#define ONNX_FORMAT_SCHEMA_H

#include "onnx_format/onnx_graph.h"

/* A value's type is the number of a tensor's element type, or one of these. */
enum {
    TYPE_UNKNOWN = 0,
    TYPE_OTHER = 30,
    TYPE_OPTIONAL = 31,
    TYPE_SEQUENCE_OF = 32 /* plus the number of its tensors' */
};

enum {
    MOST_FORMALS = 10
};

typedef struct formal {
    uint64_t types; /* a bit for each that is allowed */
    char variable;  /* operands that share a letter have one type; 0 if they need not */
    bool is_optional, repeats;
} formal;

typedef struct formal_list {
    formal items[MOST_FORMALS];
    int count;
} formal_list;

typedef struct schema {
    int since; /* opsets that have the same number agree on all of this; 0 before the first */
    bool exists;
    formal_list inputs, outputs;
    const char *attributes; /* for the functions below */
} schema;

schema find_schema(const char *type, int opset);

/* The operator's first opset, or 0 if the standard does not know it. */
int first_opset_of(const char *type);

/* What operand `index` must be, or NULL if there is no such operand. */
const formal *formal_at(const formal_list *list, int index);

/* Whether the schema has that attribute although another version of the operator lacks it. */
bool has_passing_attribute(const schema *version, const char *name);

/* Whether such an attribute only states its default. */
bool states_default(const schema *version, const onnx_attribute *attribute);

/* The type that a file declares, which may be NULL. */
int declared_type(const WkOnnx__Type *declared);

#endif
