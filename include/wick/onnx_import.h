/* Loading an ONNX model as an ordinary module, to run, train, nest and export again.
 * docs/import.md explains which tensors become parameters, and how children are named. */
#ifndef WICK_ONNX_IMPORT_H
#define WICK_ONNX_IMPORT_H

#include <wick/module.h>

WK_BEGIN_API

/* Lists of names are written as in wk_export_opts: with commas, and with odd names in quotes. */
typedef struct wk_import_opts {
    size_t struct_size;

    /* NULL: as the file declares them. Otherwise other axes for some of the inputs, as in
     * "image[batch, 3, 224, _]": a name frees an axis, a size fixes it, and `_` leaves it as it is.
     * Where constants in the graph repeat a freed size, as a Reshape to [1, -1] does, they are made
     * to follow it. If that cannot be done, the import fails and names the node. */
    const char *inputs;

    /* NULL: the graph's outputs. Otherwise the values to return instead, which may be inner ones.
     * Nodes and weights that they do not need are left out, unsupported ones too. */
    const char *outputs;

    /* NULL. Parameters that are not to require gradients, as in "conv1, layer1, *.bias". Each item
     * names a parameter, a child, a module of the original model, or the part of such names before
     * a dot; `*` stands for any text. An item that matches nothing is an error. */
    const char *freeze;

    /* false: batch norms use their running statistics, and leave them alone, in every mode. */
    bool hold_batch_norms;

    /* NULL: the model's own folder, or none for a model in memory. External data must lie in it,
     * or be a link into the same cache as the model is. A model that is a link also finds the data
     * beside its target. */
    const char *data_folder;

    /* Limits for files that come from anywhere. Passing one is a WK_ERROR_UNSUPPORTED. */
    int max_depth;          /* 32, and at most 256: of subgraphs and functions within each other */
    int64_t max_nodes;      /* 2,000,000: with each call of a function written out */
    int64_t max_bytes;      /* 64 GiB: of the file, its tensors together, and an expanded value */
    int64_t max_loop_trips; /* 10,000,000: of all Loop and Scan nodes in one call of the model */

    /* NULL. Tensors that are to train although wick would hold them, or `freeze` names them. The
     * items are as for `freeze`. Scales and zero points of quantization never train. */
    const char *unfreeze;

    /* false. If true, each tensor that is used as a weight is a parameter, just as it is stored,
     * whatever the file records or its values suggest, and children do not nest. */
    bool by_use_alone;

    /* false: import a model even if it needs what is unsupported. It cannot be called, but it can
     * be exported wherever its nodes can be copied. This does not go with `inputs`. */
    bool allow_unsupported;

    /* false. If true, each integer weight or bias behind a DequantizeLinear becomes a float32
     * parameter that each call rounds, so it can be trained. An export writes integers again. The
     * parameter has their name, less a final "_quantized". */
    bool master_weights;
} wk_import_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_import_opts_init(wk_import_opts *opts, size_t size);

/* The model at `path`, of any opset from 1 to 27. Call it with the graph's inputs in their order,
 * leaving out those that have initializers. Their dtypes and fixed sizes must be as declared.
 *
 * It computes exactly what the file says until wk_train or wk_eval is called. From then on batch
 * norms and dropout follow the mode. Weights are parameters under their names in the file, and the
 * signature and metadata are the file's. wk_export_onnx copies its nodes, and needs no inputs.
 *
 * An invalid file is a WK_ERROR_FORMAT. WK_ERROR_UNSUPPORTED lists all unsupported operators. */
wk_module *wk_import_onnx(const char *path, const wk_import_opts *opts);

/* The same for a file's bytes, which are not needed afterwards. */
wk_module *wk_import_onnx_from_memory(const void *bytes, size_t size, const wk_import_opts *opts);

/* Describing --------------------------------------------------------------------------------- */

/* No text in these structs is NULL: what the file leaves out is "". */
typedef struct wk_onnx_value_info {
    const char *name;
    wk_dtype dtype; /* WK_INFER_DTYPE if it is not stated, or wick lacks it */
    wk_dims shape;  /* a size that is not fixed is -1, as is the count if the rank is not stated */
    const char *axis_names[WK_MAX_DIMS]; /* of the sizes that are not fixed */
    bool is_parameter;
} wk_onnx_value_info;

typedef struct wk_onnx_value_infos {
    const wk_onnx_value_info *items;
    int64_t count;
} wk_onnx_value_infos;

typedef struct wk_names {
    const char *const *items;
    int64_t count;
} wk_names;

typedef struct wk_onnx_node_info {
    const char *type, *domain, *name;
    wk_names inputs, outputs; /* an omitted one is "" */
    const char *child;        /* the name of the child module that computes it, if one does */
    int64_t axis;             /* its attribute of that name, or INT64_MIN if it has none */
} wk_onnx_node_info;

typedef struct wk_onnx_node_infos {
    const wk_onnx_node_info *items;
    int64_t count;
} wk_onnx_node_infos;

typedef struct wk_onnx_held_tensor {
    int64_t constant;   /* its place among the info's `constants` */
    const char *reason; /* as in "it is a mask" */
} wk_onnx_held_tensor;

typedef struct wk_onnx_held_tensors {
    const wk_onnx_held_tensor *items;
    int64_t count;
} wk_onnx_held_tensors;

/* A handle, which owns all that it points to. Later versions may add fields at its end. */
typedef struct wk_onnx_info {
    int opset; /* of the default domain, or 0 if the file does not use that */
    int64_t ir_version;
    const char *producer, *producer_version;
    wk_metadata metadata;
    wk_onnx_value_infos inputs, outputs; /* those of the module, with the options applied */
    wk_onnx_value_infos constants;       /* the initializers and Constant nodes that are in use */

    /* The nodes of the main graph that are in use, in an order in which they can run. Calls of
     * functions are written out, and Constant nodes are not among them. */
    wk_onnx_node_infos nodes;

    /* Each operator or element type that prevents an import, once, as in "com.microsoft.Gelu". */
    wk_names unsupported;

    /* The constants that might be taken for weights but are no parameters. */
    wk_onnx_held_tensors held;

    /* The constants that the file also lists as inputs, so that a caller may give other values:
     * with wk_set_parameter for a parameter, and else with wk_set_buffer. */
    wk_onnx_value_infos defaults;
} wk_onnx_info;

/* Describes the model at `path`. Unlike an import, it succeeds if operators are unsupported. */
wk_onnx_info *wk_inspect_onnx(const char *path, const wk_import_opts *opts);

/* The same for a module that an import returned. */
wk_onnx_info *wk_onnx_info_of(wk_module *module);

/* Inputs that suit an imported module, on its device: `size` for each axis that is not fixed, zeros
 * for integers, and ones for bool and for inputs whose names hold "mask". Floating values are
 * spread over [0, 1), and are the same each time. Where an axis has "past" in its name, as a
 * decoder's cache does, one with "total" or "+" in its name is twice as long. It fails if the file
 * does not state an input's dtype and rank. */
wk_tensors wk_onnx_example_inputs(wk_module *module, int64_t size);

/* Such inputs that the module has been seen to take. A free leading axis has `size`, and the others
 * the first of `size`, 8, 32 and 224 that works, if need be with an empty cache. Sizes that do not
 * fit are ruled out without computing. If none works, the error is that of the first. */
wk_tensors wk_onnx_working_inputs(wk_module *module, int64_t size);

/* Calls an imported module on `inputs`, in the mode that it is in, and lists the outputs of the
 * nodes of its main graph with their dtypes and shapes. The list belongs to the current scope. */
wk_onnx_value_infos wk_onnx_inner_values(wk_module *module, wk_tensors inputs);

/* Whether the file at `model_path` is a model with external data in `path`, so that writing there
 * would break it. It reads no weights. It is false, with no error, for what it cannot read. */
bool wk_onnx_has_data_in(const char *model_path, const char *path);

/* A name as lists of names take it, in quotes if it needs them, as text of the current scope. */
const char *wk_onnx_quote_name(const char *name);

WK_END_API

#endif
