/* The value that a model is trained on, and its loss. */
#ifndef CLI_TRAIN_OBJECTIVE_H
#define CLI_TRAIN_OBJECTIVE_H

#include "cli/train/dataset.h"

/* Operators that keep the elements of their first input, in their order. */
#define RESHAPING_OPERATORS "Identity|Reshape|Flatten|Squeeze|Unsqueeze"

typedef struct objective {
    const char *value; /* the first output, or the input of a Softmax that leads to it */
    bool has_softmax;
    int softmax_axis;
    bool softmax_flattens; /* as before opset 13: all axes from that one on count as one */
    bool is_time_major;    /* the samples lie along the second axis */
    int64_t named_classes; /* how many the data has, or 0 if they have no names */
} objective;

objective find_objective(const wk_onnx_info *info, const dataset *data);

/* Sums over batches. `count` is of the terms in the loss. */
typedef struct tally {
    double loss, correct, count;
} tally;

/* The mean loss of a batch, which it also adds to `sums`. */
wk_tensor *compute_loss(const objective *goal, wk_tensor *output, wk_tensor *target, tally *sums);

const char *tally_text(tally sums);

#endif
