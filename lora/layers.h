/* The linear layers of a model, and giving them adapters all at once or not at all. */
#ifndef LORA_LAYERS_H
#define LORA_LAYERS_H

#include <wick/lora.h>

#include "nn/adapter.h"

typedef struct found_layer {
    const char *name; /* first, for names_find */
    wk_module *module;
    linear_facts facts;
    struct found_layer *first_call; /* of the layer that it stands for: mostly itself */
    struct found_layer *attention;  /* whose `out_proj` it is, or NULL */
    int calls;                      /* of a first call: how many were found */

    /* Of a first call: the adapter that attach_adapters is to give it, unless the rank is 0. */
    int64_t rank;
    double alpha;

    member *added; /* what undo_additions takes away again, or NULL */
} found_layer;

/* It belongs to the current scope. */
typedef struct layer_list {
    found_layer *items;
    int64_t count;
    map by_name; /* the first calls */
} layer_list;

layer_list *list_linear_layers(wk_module *model);

/* The state of a layer's adapter, or NULL. */
adapter_state *adapter_of(const found_layer *layer);

/* Stores its A and B under PEFT's names. */
void name_adapter(const found_layer *layer, wk_named_tensor *pair);

/* Whether `name` is `ending`, or ends with a dot and that. */
bool ends_with_path(const char *name, const char *ending);

/* Two paths with a dot between them, unless one is empty or NULL. */
const char *join_paths(const char *first, const char *second);

/* The new adapters are all zeros. After a failure the caller undoes the additions. */
bool attach_adapters(wk_module *model, layer_list *layers, double dropout);

void undo_additions(const layer_list *layers);

/* base.c: what training may change besides the adapters --------------------------------------- */

/* The buffers that norms update in training mode, and a hash of their values. */
wk_tensors running_statistics_of(wk_module *model);
uint64_t hash_of_tensors(wk_tensors tensors);

bool is_among_tensors(const wk_tensor *x, wk_tensors tensors);

/* Whether several layers use a tensor of `state`. */
bool is_shared(const layer_list *layers, wk_named_tensors state, const wk_tensor *x);

/* A view [out, in] of the weight of a layer that can merge. */
wk_tensor *weight_as_in_pytorch(const found_layer *layer);

/* The parameters of a model that are no adapter's. Stopping their training cannot fail. */
wk_tensors base_parameters(wk_module *model, const layer_list *layers);
void stop_training(wk_tensors parameters);

#endif
