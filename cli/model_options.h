/* What the commands share about a model file. */
#ifndef CLI_MODEL_OPTIONS_H
#define CLI_MODEL_OPTIONS_H

#include "cli/command.h"

#define SHAPE_OPTION(list)                                                                  \
    {                                                                                       \
        "--shape", "NAME=AXES", "set an input's axes: a size fixes, a name frees, _ keeps", \
            .texts = (list)                                                                 \
    }

#define MAX_DATA_SIZE_OPTION(size)                                                                 \
    {                                                                                              \
        "--max-data-size", "N", "in a plan, the largest size that the inputs' values may ask for", \
            .integer = (size), .least = 1                                                          \
    }

#define SELECT_OPTION(list)                                                             \
    {                                                                                   \
        "--select", "NAME", "take this value, which may be an inner one, as an output", \
            .texts = (list)                                                             \
    }

/* The limits of the command line, with the values of --shape and --select. */
wk_import_opts import_options(text_list shapes, text_list selected);

/* The opset of the file, or the nearest that can be written. */
int writable_opset(const wk_onnx_info *info);

/* The index of the value of that name, or -1. */
int64_t find_value(wk_onnx_value_infos values, const char *name);

/* The names of the values, for a message. */
const char *value_names(wk_onnx_value_infos values);

/* A value's dtype and shape, as "float32[batch, 3]". */
const char *value_type_text(const wk_onnx_value_info *value);

/* A held tensor's name, type and reason, and how many such lines a summary shows. */
const char *held_text(const wk_onnx_info *info, wk_onnx_held_tensor held);
enum {
    FEW_HELD = 20
};

/* The value of --shape that would make an input take `shape`, or NULL if it does so already or has
 * another rank. The axis `ignored`, unless it is -1, may have any size. */
const char *shape_to_fit(const wk_onnx_value_info *input, wk_dims shape, int ignored);

/* The node that computes a value, or NULL. */
const wk_onnx_node_info *producer_of(const wk_onnx_info *info, const char *name);

bool in_default_domain(const wk_onnx_node_info *node);

/* Whether the node is of the default domain, and among `types`, which are separated by bars. */
bool node_is(const wk_onnx_node_info *node, const char *types);

/* Whether two paths, which may be NULL, are equal or lead to one file that is not a device. */
bool is_same_file(const char *a, const char *b);

/* Fails now, before any long work, if `path` cannot be written, or holds the external data of
 * `model` or of a model beside either. */
bool check_writable(const char *path, const char *model);

#endif
