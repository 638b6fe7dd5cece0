/* The steps of a graph's copy that follow the copying of its nodes. */
#ifndef ONNX_IMPORT_WRITE_FINISHING_H
#define ONNX_IMPORT_WRITE_FINISHING_H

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

/* interface.c: reads the options. It is false, with no error, if they ask for sizes that the module
 * does not take. */
bool plan_interface(interface *self, const wk_export_opts *options);

/* interface.c: names and declares the graph's inputs and outputs. The graph has room for one more
 * node for each output. */
bool apply_interface(const interface *self, onnx_graph *graph);

/* interface.c: a type that says nothing of sizes. */
const WkOnnx__Type *without_sizes(arena *memory, const WkOnnx__Type *type);

/* tidy.c: drops the nodes and initializers that the outputs do not need. */
void prune_graph(onnx_graph *graph);

/* tidy.c: whether all of a graph's operators are in a list, as wk_export_opts has it. */
bool uses_only(const onnx_graph *graph, const char *operators);
bool is_allowed(const char *type, const char *operators);

/* tidy.c: gives each value a name of its own. Those of the interface, and then the others of the
 * main graph, are the first to keep theirs. */
bool name_parts(arena *memory, onnx_graph *graph);

#endif
