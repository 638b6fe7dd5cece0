/* Running a graph. Each value lies in a slot from when it is computed until its last use. */
#ifndef ONNX_IMPORT_RUN_RUN_H
#define ONNX_IMPORT_RUN_RUN_H

#include "onnx_import/import_graph.h"

/* The state of an imported module, or of one of its children. */
typedef struct import_state {
    import_program *program; /* a reference */
    const import_unit *unit;
    bool is_in_module; /* and not of a trial run during the import */
    void *members[];   /* the module keeps these pointing at its tensors and children */
} import_state;

/* Sees each operator that runs on this thread, in children too. Either callback may be NULL. */
typedef struct node_watcher {
    void (*before)(struct node_watcher *self, const import_node *node, wk_tensor **inputs);
    void (*after)(struct node_watcher *self, const import_node *node, wk_tensor *const *inputs,
                  wk_tensor *const *outputs);
} node_watcher;

/* Sets this thread's watcher, and returns the one before. */
node_watcher *watch_nodes(node_watcher *watcher);

/* The unit's outputs, in the current scope, for as many inputs as its graph has. */
wk_tensors run_unit(const import_state *state, import_mode mode, wk_tensor *const *inputs);

/* What one of the `reads` of the node that is running holds. */
wk_tensor *value_in_run(const import_call *call, const import_value *value);

/* That a subgraph, or NULL after a failure, has so many inputs and outputs. */
bool check_subgraph(const import_graph *graph, int64_t inputs, int64_t outputs);

/* Runs a subgraph of the node that is running, and stores its outputs, of the current scope. */
bool run_subgraph(const import_call *call, const import_graph *graph, wk_tensor *const *inputs,
                  wk_tensor **outputs);

/* Counts one trip of a loop against the limit. */
bool take_loop_trip(const import_call *call);

/* linear_child.c: what a layer that was untied reads in place of `value`, and else NULL. */
wk_tensor *own_weight(const import_state *state, const import_value *value);

/* module.c: a module with no members yet that computes `unit`. */
wk_module *new_imported_module(import_program *program, const import_unit *unit,
                               const char *type_name);

/* module.c: the state of an imported module or child, and NULL for any other. */
const import_state *state_if_imported(const wk_module *module);

/* module.c: the state of a module that an import returned. Any other is an error. */
const import_state *imported_state(wk_module *module);

#endif
