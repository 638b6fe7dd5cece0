/* The three forms in which `wick inspect` describes a model. */
#ifndef CLI_INSPECT_H
#define CLI_INSPECT_H

#include "cli/model_options.h"

typedef struct operator_use {
    const char *name; /* with its domain, unless that is the default one */
    int64_t count;
} operator_use;

typedef struct description {
    const wk_onnx_info *info;
    const operator_use *operators; /* by name */
    int64_t operator_count;
    int64_t parameter_tensors, parameter_elements;
    bool lists_parameters, lists_values;
    wk_onnx_value_infos values; /* the inner ones */
} description;

const char *operator_name(const wk_onnx_node_info *node);

void describe_as_text(const description *model);
void describe_as_json(const description *model);
void describe_as_dot(const description *model);

#endif
