/* Saying what a run trains. */
#ifndef CLI_TRAIN_REPORT_H
#define CLI_TRAIN_REPORT_H

#include "cli/model_options.h"

/* Notes how much of an imported model trains, and which tensors are held and why. */
void report_weights(wk_module *model);

#endif
