/* Giving a model's last layer a new number of outputs. */
#ifndef CLI_TRAIN_HEAD_H
#define CLI_TRAIN_HEAD_H

#include "cli/model_options.h"

/* Replaces the weight and bias of the layer that leads to the first output of the imported `model`
 * with random ones, under the same names. It tries the result on `inputs`, in eval mode. */
bool replace_head(wk_module *model, int64_t classes, wk_tensors inputs);

#endif
