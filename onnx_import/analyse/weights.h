/* The parts of find_parameters, which decides what a weight is. What the file records counts first.
 * Where it records nothing, use decides, and what is in doubt is held. */
#ifndef ONNX_IMPORT_ANALYSE_WEIGHTS_H
#define ONNX_IMPORT_ANALYSE_WEIGHTS_H

#include "onnx_import/load/loader.h"

/* records.c ---------------------------------------------------------------------------------- */

/* A parameter or buffer of the model that PyTorch exported. */
typedef struct torch_tensor {
    const char *key;
    const char *name;
    bool is_parameter;
} torch_tensor;

typedef struct torch_signature {
    map by_name, by_argument;
} torch_signature;

/* Sets each constant's `record` and `source_name`. The caller frees the signature's maps. */
bool read_records(loader *self, torch_signature *signature);

/* The path of the PyTorch module that a node, which may be NULL, was part of, or NULL. */
const char *recorded_module_path(arena *memory, const onnx_node *node);

/* The tensor that the PyTorch model passed where a node has input `index`, or NULL. */
const torch_tensor *torch_argument(const torch_signature *signature, const import_node *node,
                                   int index);

/* Whether that model passed the very parameter which the node's input is a folded copy of. */
bool was_given_source(const torch_signature *signature, const import_node *node, int index);

/* A piece of a record's text. */
typedef struct word {
    const char *start;
    size_t length;
} word;

/* The list of values that the exporter folded into a constant, or NULL. */
const char *folded_from(const import_value *value);

/* Takes the next item off a list such as "['a', 'b']". It is false at the end. */
bool next_quoted(const char **list, word *item);

/* sharing.c: undoes what exporters do to equal tensors, and to tied ones ---------------------- */

bool separate_tensors(loader *self, const torch_signature *signature);
bool tie_transposes(loader *self);

/* PyTorch's older exporter names a node "/fc/MatMul", and "/fc_1/MatMul" in a second call of `fc`.
 */
bool is_later_call(const char *later, const char *first);

/* freeze.c: it names a node "/net/block/block.0/fc/MatMul" in "net.block.0.fc". This writes that
 * path, and is false for a name of another form. */
enum {
    SCOPE_PATH_SIZE = 1024
};
bool scope_of_node(const char *node_name, char path[SCOPE_PATH_SIZE]);

/* copies.c: lets each folded copy of a parameter stand for it, or holds the copy. */
bool settle_folded_copies(loader *self, const torch_signature *signature);

/* quantization.c: sets each value's `is_quantized`, and the program's `quantizes_data`. */
void find_quantization(const loader *self);

/* freeze.c: whether `pattern` matches all of `name`, or its start up to a dot or a slash. */
bool matches_name(const char *pattern, const char *name);

/* freeze.c: the same for the scope of a node. */
bool matches_scope(const char *pattern, const char *node_name);

/* children.c: the length of the "fc" in "fc.weight", or 0 for a name of another form. */
size_t layer_name_length(const char *name);

/* doubts.c: holds what is used as a weight, but seems to belong to the data's preparation. */
void hold_doubtful_weights(loader *self);

/* looks.c: what the elements of a floating constant show -------------------------------------- */

int long_axes(const wk_tensor *x); /* those of more than one element */
bool is_uniform(const wk_tensor *x);
bool is_mask(const wk_tensor *x);
bool is_nonnegative(const wk_tensor *x);
bool is_filter_bank(const wk_tensor *x);
bool is_window(const wk_tensor *x);
bool holds_sinusoids(const wk_tensor *x);

/* Whether all slices along `dim` are equal. */
bool repeats_along(const wk_tensor *x, int dim);

/* Whether two of the rows along the last dimension are equal. */
bool has_equal_rows(const wk_tensor *x);

static inline bool is_floating_constant(const import_value *value)
{
    return value && value->constant && is_floating(value->constant->dtype) &&
           value->constant->numel > 0;
}

static inline bool is_quantized_weight(const import_value *value)
{
    const wk_tensor *x = value->constant;
    return x && x->rank > 1 && (x->dtype == WK_INT8 || x->dtype == WK_UINT8);
}

/* The constant that `value` is, perhaps through Identity nodes, or NULL. */
static inline const import_value *constant_behind(const import_value *value)
{
    while (value && is_type(value->producer, "Identity"))
        value = value->producer->inputs.items[0];
    return value && value->constant ? value : NULL;
}

static inline void hold(import_value *value, const char *reason)
{
    value->is_parameter = false;
    value->held_because = reason;
}

#endif
