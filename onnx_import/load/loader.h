/* The steps of an import, in their order. Each is false, with an error recorded, on failure. */
#ifndef ONNX_IMPORT_LOAD_LOADER_H
#define ONNX_IMPORT_LOAD_LOADER_H

#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "onnx_import/import_graph.h"

/* The most that the options may allow. */
enum {
    DEEPEST_LIMIT = 256, /* the reader and protobuf-c recurse this far on any thread's stack */
    MOST_NODES = INT32_MAX / 16
};

typedef struct loader {
    wk_import_opts options;
    bool makes_module; /* or else the file is only described */
    model_reader reader;
    const map *exact_masters; /* see encoded_model */
    import_program *program;
    arena
        *memory; /* the program's. Tensors belong to the import's scope until a module holds them */
    const WkOnnx__Model *model;
    import_graph *graph;
    wk_onnx_value_info *inputs; /* what the module takes */
    int visit;                  /* the newest mark that a pass has put on values or nodes */
    map taken_names;            /* of the module's members */

    /* What is in use, in subgraphs too. A node comes after all that it needs. */
    LIST_OF(import_node *) nodes;
    LIST_OF(import_value *) constants;
    LIST_OF(import_node *) new_nodes; /* that wait for add_new_nodes */
} loader;

/* A model that wick has just encoded. An import uses it up. */
typedef struct encoded_model {
    arena *memory;
    WkOnnx__Model *model;
    bool lends_tensors; /* the module shares the large ones, and must not change or outlive them */

    /* NULL, or named tensors by the names of levels: what their masters start from. */
    const map *exact_masters;
} encoded_model;

/* import.c */
wk_module *import_encoded(encoded_model encoded, const wk_import_opts *opts);

/* build.c: decodes the model's graph, and attaches the importer's records to it. */
bool build_main_graph(loader *self);

/* sharing.c: sets `is_read_directly`, before any node is pruned. */
void note_direct_reads(const loader *self);

/* order.c: sorts and prunes the graphs, and lists what is in use. Call it again after a change. */
bool arrange_graphs(loader *self);

/* order.c: arranges a unit, gives its values their slots, and says when each dies. */
bool schedule_unit(loader *self, import_unit *unit);

/* support.c: lists what is unsupported in the program's info, and checks the other nodes. */
bool check_support(loader *self);

/* constants.c: reads the constants and tensor attributes that are in use. */
bool load_constants(loader *self);

/* signature.c: describes the inputs as the file and the options declare them. */
bool declare_inputs(loader *self);

/* free_axes.c: makes constant shapes follow the axes that the options free. */
bool free_axes(loader *self);

/* roles.c: decides which constants are parameters. */
bool find_parameters(loader *self);

/* freeze.c: as part of that, makes parameters of the held tensors that `unfreeze` names. */
bool release_held_tensors(loader *self);

/* children.c: decides which nodes become child modules, and names them and all members. */
bool plan_children(loader *self);

/* freeze.c: marks the parameters that `freeze` names and `unfreeze` does not. */
bool freeze_parameters(loader *self);

/* describe.c: fills in the rest of the program's info. */
bool describe_program(loader *self);

/* assemble.c: the module and its children. */
wk_module *assemble_module(loader *self);

/* nest.c: as part of that, gathers the children into the modules that the file records. */
bool nest_children(loader *self, import_unit *root);

/* signature.c: gives the module the file's names, axes and metadata. */
bool set_module_description(loader *self, wk_module *module);

/* Shared by the steps ------------------------------------------------------------------------ */

typedef struct import_child {
    const char *name, *type;
    bool prefixes_members; /* their names are its own, a dot, and more */

    /* Filled in by assemble_module. */
    import_graph graph;
    import_unit unit;
    import_node call;     /* what stands for it in the outer graph */
    value_list arguments; /* the outer graph's values for its inputs */
    int index;            /* among its parent's members */
    wk_module *module;
} import_child;

import_value *new_value(loader *self, import_graph *graph, const char *name);
value_list new_value_list(loader *self, size_t count);

/* children.c: makes `*name` differ from all in `taken`, and adds it there. It must not move. */
bool take_name(loader *self, map *taken, const char **name);

/* A constant that replaces one use of the constant `model`. */
import_value *new_constant_like(loader *self, const import_value *model, const char *name,
                                wk_tensor *tensor);

/* edits.c: a constant int64 vector of the main graph. */
import_value *new_size_constant(loader *self, const char *name, wk_dims sizes);

/* edits.c: turns `result` into the output of a new node, with no attributes, on one or two inputs.
 * The node joins the main graph at add_new_nodes, which arrange_graphs must follow. */
bool can_add_node(const loader *self, const char *type);
bool compute_instead(loader *self, import_value *result, const char *type, import_value *first,
                     import_value *second);
bool add_new_nodes(loader *self);

/* The number that ONNX gives the element type of a constant that is not yet read. */
int64_t stored_element_type(const import_value *constant);

/* Whether a module holds this constant, as a parameter or a buffer. */
bool is_member(const import_value *value);

/* A value as the file declares it. */
wk_onnx_value_info describe_declared(const import_value *value);

/* The same with the dtype and shape of a tensor. */
wk_onnx_value_info describe_actual(const char *name, const wk_tensor *x);

/* The text of the signature that an import gives its module, in the current scope. */
const char *signature_text(wk_onnx_value_infos values, bool are_inputs);

/* Fails with a list of what is unsupported, unless nothing is. */
bool check_runnable(const wk_onnx_info *info);

/* Calls a module without changing it, and sets the modes of the current scope for that. With
 * `shapes_only`, large values are left hollow. */
wk_tensors try_forward(wk_module *module, wk_tensors inputs, bool shapes_only);

/* An example for an input, with `size` for the axes that are not fixed. */
wk_tensor *example_input(const wk_onnx_value_info *input, int64_t size);

#endif
