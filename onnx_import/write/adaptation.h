/* One node on its way from one opset to another, and the means to rewrite it.
 *
 * An adapter deals with what the schemas do not show: inputs that were attributes, and changes of
 * meaning. Afterwards the attributes that the target lacks are dropped if they state their
 * defaults, and the node is checked against the target's schema. So an adapter may leave what it
 * cannot mend. The file is untrusted, and after an error or a refusal these functions do no harm.
 */
#ifndef ONNX_IMPORT_WRITE_ADAPTATION_H
#define ONNX_IMPORT_WRITE_ADAPTATION_H

#include "onnx_import/write/copy_node.h"
#include "onnx_import/write/facts.h"

enum {
    FIRST_WITH_NEGATIVE_AXES = 11,
    SPARE_INPUTS = 5, /* each node has room for so many, and for so many more attributes */
    SPARE_ATTRIBUTES = 4
};

typedef struct adaptation {
    node_copier *copier;
    onnx_node_list *nodes;
    onnx_node *node;
    int from, to;
    bool is_helper; /* it is not from the file, so nothing says that its types fit */
    bool is_refused, is_placed;
} adaptation;

/* Whether the way leads up, or down, past the start of `opset`. */
static inline bool rises_to(const adaptation *self, int opset)
{
    return self->from < opset && self->to >= opset;
}

static inline bool falls_below(const adaptation *self, int opset)
{
    return self->from >= opset && self->to < opset;
}

static inline void refuse_if(adaptation *self, bool condition)
{
    self->is_refused |= condition;
}

/* Each row that lists a node's type applies, in the order of its table, which ends with {0}. */
typedef struct adapter {
    const char *types;
    void (*run)(adaptation *self);
} adapter;

extern const adapter tensor_adapters[], layer_adapters[];

/* modes.c: makes the node do in any runtime what it does in `mode`. */
void settle_mode(adaptation *self, import_mode mode);

/* Checks the node and appends it. An adapter calls this only to add nodes after it. */
void place_node(adaptation *self);

/* Drops the attributes that `target` lacks, and refuses if one does not state its default. */
void drop_defaults(adaptation *self, const schema *source, const schema *target);

/* Adds a node that is written as for HELPER_OPSET, and is adapted in turn. Its attributes end with
 * {0}. Returns its `output`, or if that is NULL, a new value. */
enum {
    HELPER_OPSET = 14
};
onnx_value *add_helper(adaptation *self, const char *type, onnx_value *const *inputs,
                       int input_count, const onnx_attribute *attributes, onnx_value *output);

#define OPERANDS(...)              \
    (onnx_value *[]){__VA_ARGS__}, \
        (int)(sizeof((onnx_value *[]){__VA_ARGS__}) / sizeof(onnx_value *))
#define WITH_INT(key, value) \
    ((const onnx_attribute[]){{key, ONNX_ATTR_INT, .integer = (value)}, {0}})

/* The node's parts. These give NULL, or the fallback, for what is missing or of another kind. */
onnx_value *input_of(const adaptation *self, int index);
const onnx_attribute *attribute_in(const adaptation *self, const char *name, int kind);
int64_t int_in(const adaptation *self, const char *name, int64_t fallback);
bool string_is(const adaptation *self, const char *name, const char *fallback, const char *words);
int_list ints_in(const adaptation *self, const char *name);
bool has_output(const adaptation *self, int index);
bool type_is(const adaptation *self, const char *words);

/* The facts of an input. */
int rank_of(const adaptation *self, int index);
int type_of(const adaptation *self, int index);

void set_input(adaptation *self, int index, onnx_value *value);
void set_attribute(adaptation *self, onnx_attribute attribute);
void set_int(adaptation *self, const char *name, int64_t value);
void set_string(adaptation *self, const char *name, const char *value);
void drop_attribute(adaptation *self, const char *name);

/* Gives the node a new value for an output, and returns the one that it had, or NULL. */
onnx_value *divert_output(adaptation *self, int index);

/* New constants. */
onnx_value *constant_value(adaptation *self, wk_tensor *x);
onnx_value *ints_value(adaptation *self, const int64_t *items, int64_t count);

/* The elements of a constant input. For any other, even an omitted one, the count is -1. */
int_list constant_ints(const adaptation *self, int index);
real_list constant_reals(const adaptation *self, int index);

/* False too for a list whose count is -1. */
bool all_within(int_list list, int64_t low, int64_t high);

/* Moves an attribute to or from input `index`, where it lies from `opset` on. A list of integers
 * is an int64 vector there, a list of floats a float32 one, and a float has `type`. */
void move_operand(adaptation *self, const char *name, int kind, int index, int opset, int type);

#endif
