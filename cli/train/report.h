/* Saying what a run trains. */
#ifndef CLI_TRAIN_REPORT_H
#define CLI_TRAIN_REPORT_H

#include "cli/model_options.h"

#define QUANTIZED_CURE "train the float model, then quantize it again"
bool has_quantized_weights(const wk_onnx_info *info);

/* Notes how much of an imported model trains, and which tensors are held and why. */
void report_weights(wk_module *model);

#endif
