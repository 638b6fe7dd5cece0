/* The linear layers of a graph. Each becomes a child module that can hold an adapter. */
#ifndef ONNX_IMPORT_ANALYSE_LINEAR_H
#define ONNX_IMPORT_ANALYSE_LINEAR_H

#include "nn/adapter.h"
#include "onnx_import/load/loader.h"

typedef struct import_linear {
    const char *name;     /* first, for names_find */
    import_node *product; /* whose input 1 is the weight */
    import_node *last;    /* that gives the floating result */
    import_value *data;   /* the floating input */
    import_value *source; /* the constant that the weight is made from */
    weight_block block;   /* of that constant, if `is_plain` */
    int64_t source_sizes[2];
    wk_dtype dtype;
    double gain;
    bool is_plain;   /* the weight is that block, at most transposed and cast */
    bool takes_rows; /* the product reads its weight as [out, in] */

    /* Set by name_linear_layers. */
    bool is_ambiguous;                /* another layer came to the same name */
    struct import_linear *first_call; /* of the same layer, which may be this one */
    struct import_linear *sibling;    /* the first call of another layer with that source */
    int calls;                        /* of a first call */
    bool is_tied;                     /* of a first call */
    bool is_mixed;                    /* of a first call: some call is not plain, so none merges */
    bool is_frozen;

    /* Its place in the child. */
    import_child *child;
    int data_input;
    const char *own_name; /* of a weight that the child may get in place of a shared one */
    int own_member;
} import_linear;

/* linear.c: sets `linear` in the nodes that compute one. */
bool find_linear_layers(loader *self);

/* linear.c: whether a weight is of the side branch that an export wrote for an adapter. That is not
 * for another to adapt. */
bool names_adapter(const char *weight);

/* linear_names.c: once the children have their names, gives each layer the one that it had in
 * PyTorch, and finds which layers share their weights. */
bool name_linear_layers(loader *self);

/* run/linear_child.c */
extern const linear_hook imported_linear_hook;

#endif
