/* The tensors that a model is called on. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "cli/model_options.h"

#define INPUTS_OPTION(list, help)                 \
    {                                             \
        "--inputs", "FILE", help, .texts = (list) \
    }

/* The value that an argument "NAME=FILE.npy" or "FILE.npy" is for, and its path. */
typedef struct npy_argument {
    int64_t index; /* -1 on failure */
    const char *path;
} npy_argument;
npy_argument parse_npy_argument(const char *argument, wk_onnx_value_infos values, const char *kind);

/* The model's inputs, in order, from safetensors and .npy files. Values for inputs that have
 * defaults go into the model. */
wk_tensors read_inputs(wk_module *model, text_list files);

/* Those, or if there are no files, made-up inputs that the model takes. Their free axes have the
 * size `preferred` if that works. */
wk_tensors read_or_make_inputs(wk_module *model, text_list files, int64_t preferred);

#endif
