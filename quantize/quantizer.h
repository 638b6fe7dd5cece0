/* Quantizing is an export and an import with a rewrite between them. So one mechanism serves
 * modules that are written in C and imported ones, and the result is what its file will be.
 *
 * A function here that fails records an error, after which the others do nothing. */
#ifndef QUANTIZE_QUANTIZER_H
#define QUANTIZE_QUANTIZER_H

#include <wick/wick.h>

#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "onnx_export/symbolic.h"
#include "onnx_import/run/run.h"

typedef enum layer_kind {
    LAYER_LINEAR,
    LAYER_CONVOLUTION,
    LAYER_TRANSPOSED_CONVOLUTION, /* static int8 rounds the data of those up to here */
    LAYER_EMBEDDING,
    LAYER_LSTM,
    LAYER_OTHER
} layer_kind;

/* A node that applies a learned weight to data. */
typedef struct weighted_layer {
    wk_quantized_layer *report;
    layer_kind kind;
    onnx_node *node;
    onnx_node *last; /* the Add of a MatMul's bias, or else the node itself */
    onnx_value *input, *output;
    onnx_value *bias; /* a constant with a number for each channel or one for all, or NULL */

    /* The constant behind the node's weight, and its axis of output channels or of table rows. */
    onnx_value *weight;
    int channel_axis;
    bool is_transposed; /* on its way to the node */
} weighted_layer;

typedef struct interval {
    double low, high;
} interval;

/* The product of two such scales is still a normal float32. */
#define LEAST_SCALE 1e-18

/* Evenly spaced numbers, for which levels from 0 to 255 stand. */
typedef struct grid {
    float scale;
    int zero_point;
    onnx_value *scale_value, *zero_value;
} grid;

/* A value in 8 bits. Nodes of one graph share it. */
typedef struct rounded_value {
    const onnx_graph *graph;
    onnx_value *levels, *scale, *zero_point;
    onnx_value *dequantized; /* for static int8 */
} rounded_value;

/* Whether layers would read a value in 8 bits. A later one overrides an earlier one. */
typedef enum demand {
    DEMAND_NONE,
    DEMAND_THROUGH_GATE, /* it reaches one only through a product of two values, or an activation */
    DEMAND_DIRECT
} demand;

/* What the quantizer knows of a value. It is the value's `analysis`. */
typedef struct value_notes {
    const char *name; /* first, for a map by name */
    const onnx_graph *graph;
    bool is_graph_input;
    int reader_count;  /* in which being a graph's output counts */
    onnx_node *reader; /* the only one, if that is a node of the same graph */

    /* A constant is stored, or is computed from constants in a few steps. */
    bool is_constant;
    int depth; /* of that computation */
    bool is_learned;
    bool is_dequantized;
    const onnx_value *evaluated_for;

    weighted_layer *layer; /* whose `node` or `last` gives this value */

    /* The forms in which a weight is stored already. */
    struct packed_rows *blocks[2][2]; /* by whether it is a table, and by its channel axis */
    struct byte_weight *bytes;

    /* Of data. See placement.c and calibrate.c. */
    demand demand;
    bool feeds_float_layer;
    bool stays_float; /* its grid would drown what follows */
    bool is_int8;     /* its node gives it so, and all its readers get it rounded */
    bool was_reached; /* in calibration */
    struct value_range *range;
    grid *grid;
    rounded_value rounded;
} value_notes;

typedef struct master {
    const onnx_value *levels;
    wk_named_tensor exact;
} master;

typedef struct quantizer {
    wk_quantize_opts options;
    wk_export_opts export;
    wk_module *module;
    arena *memory;
    onnx_graph *graph;
    int64_t stored_bytes; /* of that graph */
    bool has_integer_nodes;
    map parameters; /* the module's, by the hashes of their names and by their storage */

    wk_tensors first_batch, first_call; /* empty without data */
    wk_module *reference;               /* the float graph, if there is data to run it on */
    map watched; /* notes by name, for the values that its runs are to show */

    LIST_OF(weighted_layer *) layers;
    int64_t layers_done, layers_to_do;
    LIST_OF(master) masters; /* for a trainable result */

    /* During a rewrite: see edit.c. */
    const onnx_graph *open_graph;
    struct node_list *nodes;
    const char *stem; /* of the names of new nodes */
    LIST_OF(onnx_value *) new_constants;
} quantizer;

static inline value_notes *notes_of(const onnx_value *value)
{
    return value->analysis;
}

/* survey.c: what the graph's structure shows -------------------------------------------------- */

/* Gives each value fresh notes. */
bool survey_values(quantizer *self);

typedef void node_visitor(quantizer *self, onnx_node *node);

/* Visits the nodes of all graphs in their order, or in reverse. */
bool visit_nodes(quantizer *self, const onnx_graph *graph, node_visitor *visit, bool backwards);

/* Whether the node is of the default domain, and among `types`, which have spaces between them. */
bool node_is(const onnx_node *node, const char *types);

onnx_value *input_at(const onnx_node *node, int index); /* or NULL */
double number_attribute(const onnx_node *node, const char *name, double fallback);

/* The elements of a value that `is_constant`. A runtime can then no longer be given others. */
wk_tensor *constant_of(quantizer *self, onnx_value *value);

/* A module that computes `graph` from the graph's own tensors, and must not outlive them. */
wk_module *borrowing_module(quantizer *self, const onnx_graph *graph);

/* edit.c: changing the graph ------------------------------------------------------------------ */

/* Replaces each node with those that `rewrite` keeps or adds, and then drops what is unused. */
bool rewrite_nodes(quantizer *self, node_visitor *rewrite);

void keep(quantizer *self, onnx_node *node);

/* Adds a node, and returns its one output, which is new unless `output` is given. A type that
 * starts with "com.microsoft." is of that domain. See VALUES and WITH for the inputs and
 * attributes. */
onnx_value *add_node(quantizer *self, const char *type, onnx_value *const *inputs, int input_count,
                     const onnx_attribute *attributes, onnx_value *output);

/* Gives the node that computes `value` the name and the notes of `old`. */
void inherit_name(onnx_value *value, const onnx_node *old);

/* A value that is named after another. It is an initializer if `elements` are given. */
onnx_value *derived_value(quantizer *self, const onnx_value *origin, const char *suffix,
                          wk_tensor *elements);

/* layers.c: finding the layers ---------------------------------------------------------------- */

/* Lists the layers, and says which are left as they are. It is an error if all are. */
bool find_layers(quantizer *self);

/* The layer to be quantized that the node is part of, or NULL. */
weighted_layer *layer_at(const onnx_node *node);

/* A view of the weight, with the channels first. */
wk_tensor *channels_first(const weighted_layer *layer);

/* A number for each channel. */
wk_tensor *bias_vector(const weighted_layer *layer);

/* Gives the layer's output as `y` plus `bias`, unless that is NULL. */
void add_bias(quantizer *self, const weighted_layer *layer, onnx_value *y, onnx_value *bias);

/* Sets `layers_to_do`. It is an error if there is none. */
bool count_layers_to_do(quantizer *self);

/* batches.c, calibrate.c and measure.c: running the floating graph ---------------------------- */

typedef struct quantizer_watcher {
    node_watcher base;
    quantizer *quantizer;
} quantizer_watcher;

/* Sets `first_batch` and `first_call`, if there is data. */
bool take_first_batch(quantizer *self, wk_tensors data);

/* Quantizing computes on the CPU, so that its result is the same wherever the model is. */
wk_tensors run_on_cpu(wk_module *module, wk_tensors inputs);

wk_tensors run_reference(const quantizer *self, wk_tensors inputs, node_watcher *watcher);
bool run_all_batches(quantizer *self, node_watcher *watcher);

/* Decides which values are int8, and finds their ranges. */
bool calibrate(quantizer *self);
interval calibrated_range(const quantizer *self, const onnx_value *value);

/* The notes for a value of the reference, which may be NULL, if it is watched. */
value_notes *watched_notes(const node_watcher *watcher, const import_value *value);

/* Sets each layer's `error`, for static int8. */
bool measure_layers(quantizer *self);

/* The largest error among the outputs of `result`. */
double measure_outputs(const quantizer *self, wk_module *result);

double relative_norm(wk_tensor *difference, wk_tensor *exact);
bool is_all_finite(wk_tensor *x);

/* int8_weights.c: what both 8-bit formats share ----------------------------------------------- */

enum {
    NO_AXIS = -1,
    FIRST_OPSET_WITH_AXES = 13 /* for QuantizeLinear and DequantizeLinear */
};

typedef struct weight_form {
    bool is_transposed; /* from how it is stored */
    int axis;           /* which then has a scale for each index, or NO_AXIS */
    wk_tensor *bias;    /* NULL, or one that must fit an int32 with data of the next scale */
    double data_scale;
    bool is_unsigned; /* around one zero point of 128 */
} weight_form;

typedef struct byte_weight {
    onnx_value *levels, *scales, *zero_points;
    bool is_transposed;
    int axis;
    double error;
    struct byte_weight *next;
} byte_weight;

/* Layers that need the same of a weight share it. */
const byte_weight *byte_weight_of(quantizer *self, const weighted_layer *layer, weight_form form);

/* A number for each index of an axis, in a shape that broadcasts with a tensor of that rank. */
wk_tensor *along_channels(wk_tensor *factors, int rank, int axis);

/* Remembers what the levels were rounded from, if the result is to be trainable. */
void note_master(quantizer *self, const onnx_value *levels, wk_tensor *exact);

/* The formats: each adds the nodes that give a layer's output --------------------------------- */

void write_int4_layer(quantizer *self, weighted_layer *layer);
void write_int8_embedding(quantizer *self, weighted_layer *layer);
void write_dynamic_layer(quantizer *self, weighted_layer *layer);
void write_static_layer(quantizer *self, weighted_layer *layer);

/* The same for any other node of a static model, and the weight that a layer of it gets. */
void write_static_node(quantizer *self, onnx_node *node);
const byte_weight *static_weight_of(quantizer *self, const weighted_layer *layer);

/* quantize.c ---------------------------------------------------------------------------------- */

void tell_progress(const quantizer *self, const char *stage, int64_t done, int64_t total);

/* Options for importing what was made of the module, with the limits of its own import. */
wk_import_opts import_options_for(const quantizer *self);

#endif
