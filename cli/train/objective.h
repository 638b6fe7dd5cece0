/* The value that a model is trained on, and its loss. */
#ifndef CLI_TRAIN_OBJECTIVE_H
#define CLI_TRAIN_OBJECTIVE_H

#include "cli/train/dataset.h"

/* Operators that keep the elements of their first input, in their order. */
#define RESHAPING_OPERATORS "Identity|Reshape|Flatten|Squeeze|Unsqueeze"

typedef struct objective {
    const char *value; /* the first output, or the logits that lead to it */
    bool has_softmax;  /* a node, whose axis is known */
    int softmax_axis;
    bool softmax_flattens; /* as before opset 13: all axes from that one on count as one */
    bool follows_softmax;  /* `value` comes from one by steps that cannot be left out */
    bool takes_logarithm;  /* `value` holds probabilities */
    bool is_time_major;    /* the samples lie along the second axis */
    const dataset *data;
} objective;

objective find_objective(const wk_onnx_info *info, const dataset *data);

/* Sets `takes_logarithm` from what the model gives for `inputs`, in eval mode. */
void look_for_probabilities(objective *goal, wk_module *model, wk_tensors inputs);

/* Sums over batches. `count` is of the terms in the loss. */
typedef struct tally {
    double loss, correct, count;
} tally;

tally add_tallies(tally a, tally b);

/* The mean loss of a batch, in float32 or wider; the count of its terms; and that of the right
 * ones. It checks any labels, or for a trace, stores the number of classes to check them against.
 */
wk_tensors loss_terms(const objective *goal, wk_tensor *output, wk_tensor *target,
                      int64_t *label_classes);

void check_labels(const dataset *data, wk_tensor *target, int64_t classes);

tally tally_of(wk_tensors terms);

const char *tally_text(tally sums);

#endif
