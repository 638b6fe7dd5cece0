/* The inputs and outputs of a graph's copy. */
#ifndef ONNX_IMPORT_WRITE_INTERFACE_H
#define ONNX_IMPORT_WRITE_INTERFACE_H

#include "onnx_export/source.h"
#include "onnx_import/run/run.h"

/* The inputs and outputs that an export asks for. */
typedef struct interface {
    arena *memory;
    wk_module *module;
    const import_state *state;
    wk_tensors examples; /* there may be none */
    wk_onnx_value_info *inputs;
    const struct tensor_spec *outputs;
    bool names_output_axes; /* the specs of the outputs are the caller's, not the file's */
    bool retyped;           /* some tensor has another dtype than in the file */
    wk_dtype floating;      /* what wk_module_to made of the weights, or WK_INFER_DTYPE */
    bool sizes_changed;     /* so the sizes that the file declares may not hold */
    bool may_not_run;       /* a fixed size changed, which only a call can show to work */
} interface;

/* Reads the options. It is false, with no error, if they ask for sizes that the module
 * does not take. */
bool plan_interface(interface *self, const wk_export_opts *options);

/* Names and declares the graph's inputs and outputs. The graph has room for one more
 * node for each output. */
bool apply_interface(const interface *self, onnx_graph *graph);

/* Puts a new value in `place`, and returns the node that makes it of the old one. */
onnx_node *add_identity(arena *memory, onnx_value **place);

/* A type that says nothing of sizes. */
const WkOnnx__Type *without_sizes(arena *memory, const WkOnnx__Type *type);

#endif
