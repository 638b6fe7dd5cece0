/* LoRA: training a low-rank change to linear layers, in place of their weights. See docs/lora.md.
 *
 * A layer with an adapter computes layer(x) + B A dropout(x) * alpha / rank. The adapter is a child
 * of the layer, so the model's other modules and tensors keep their names. Each function here
 * changes nothing if it fails. */
#ifndef WICK_LORA_H
#define WICK_LORA_H

#include <wick/module.h>
#include <wick/random.h>

WK_BEGIN_API

/* A wk_nn_linear, the joint input projection of a wk_nn_multihead_attention, or a product with
 * floating or quantized weights in an imported model. */
typedef struct wk_linear_layer {
    const char *name; /* its path; in an import, the one that it had in PyTorch if the file tells */
    wk_module *module;
    int64_t in_features, out_features;
    int64_t rank;   /* of its adapter, or 0 if it has none */
    bool can_merge; /* false if its weight is quantized */
    bool is_frozen; /* its weight requires no gradient or, if packed, the import froze it */
} wk_linear_layer;

typedef struct wk_linear_layers {
    const wk_linear_layer *items;
    int64_t count;
} wk_linear_layers;

/* The layers of a module that can take an adapter, as a list of the current scope. */
wk_linear_layers wk_lora_layers(wk_module *module);

typedef struct wk_lora_opts {
    size_t struct_size;

    /* NULL: all linear layers. Otherwise a list such as "q_proj, v_proj", whose items match as
     * PEFT's target_modules do: a layer's name, or its end after a dot. One that starts with ^
     * matches only a whole name. An attention layer brings its `out_proj` along. An item that
     * matches no layer is an error. */
    const char *targets;

    const char *exclude;     /* NULL. Layers to leave out, in the same form */
    double alpha;            /* 0: the rank, so that the change is scaled by 1 */
    double dropout;          /* 0: of an adapter's input, in training mode */
    wk_generator *generator; /* NULL: the thread's. It draws A as PEFT does, and B starts at zero */
    bool freeze;             /* true: no parameter but the adapters' requires a gradient any more */
} wk_lora_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_lora_opts_init(wk_lora_opts *opts, size_t size);

/* Gives each chosen layer an adapter, with A [rank, in] and B [out, rank] in float32, or float64
 * for such a layer. It is an error if one has an adapter already, if `rank` is above both widths of
 * one, or if it is above the smaller width of every one. */
wk_status wk_lora_add(wk_module *module, int64_t rank, const wk_lora_opts *opts);

/* The A and B of each adapter, for an optimizer. */
wk_tensors wk_lora_parameters(wk_module *module);

/* The same with names such as "layers.0.q_proj.lora_A.weight". These are the live tensors. */
wk_named_tensors wk_lora_state_dict(wk_module *module);

/* Adds each adapter's change to its layer's weight, and removes the adapter. Those of quantized
 * layers stay. The merged weight is a new tensor under the old name, as after wk_set_parameter, so
 * whatever was tied to it keeps its values. In an import, a tied layer gets a weight of its own. */
wk_status wk_lora_merge(wk_module *module);

/* Removes all adapters. What was frozen stays so, and other tensors keep their values. */
wk_status wk_lora_remove(wk_module *module);

typedef struct wk_lora_file_opts {
    size_t struct_size;

    /* NULL. The start of the layers' names that they lack in PEFT, such as "net" for a model that
     * was exported inside a wrapper. */
    const char *prefix;
} wk_lora_file_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_lora_file_opts_init(wk_lora_file_opts *opts, size_t size);

/* Writes adapter_model.safetensors and adapter_config.json into `folder`, which is made if need be.
 * PEFT's from_pretrained loads that. With the adapters go the other parameters that require a
 * gradient, and the running statistics of norms if they have moved since the adapters were added.
 * Each file is replaced whole. */
wk_status wk_lora_save(wk_module *module, const char *folder, const wk_lora_file_opts *opts);

/* Adds the adapters of such a folder to their layers, which must have none, and freezes the rest.
 * Other tensors in the file, such as a new head, are loaded into those of their names, and one that
 * this changes is not frozen. A variant that computes something else, such as DoRA, is a
 * WK_ERROR_UNSUPPORTED. */
wk_status wk_lora_load(wk_module *module, const char *folder, const wk_lora_file_opts *opts);

WK_END_API

#endif
