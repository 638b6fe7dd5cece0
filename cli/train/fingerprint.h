/* Numbers that tell one run's weights and data from another's. Checkpoints hold them, so the way
 * in which they are computed is part of that format. */
#ifndef CLI_TRAIN_FINGERPRINT_H
#define CLI_TRAIN_FINGERPRINT_H

#include "cli/train/dataset.h"

/* Of the names and the tensors of a state dict, in any order. */
int64_t weights_fingerprint(wk_module *model);

/* Of a file's bytes. */
int64_t file_fingerprint(const char *path);

/* Of the samples and their targets, wherever they are stored. */
int64_t data_fingerprint(const dataset *data);

#endif
