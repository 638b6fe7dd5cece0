/* A run of `wick train`, and its stages. */
#ifndef CLI_TRAIN_TRAINING_H
#define CLI_TRAIN_TRAINING_H

#include "cli/train/dataset.h"
#include "cli/train/objective.h"

typedef struct session {
    const wk_onnx_info *info; /* of the file as it is */
    dataset data;
    objective goal;
    wk_module *model; /* takes any batch size, and returns the objective's value */
    wk_optimizer *optimizer;
    wk_loader *loader; /* of the indices of the training samples */
    tally epoch_sums;
    int opset;               /* to write */
    text_list result_shapes; /* none, or the axes to write in place of the declared ones */
} session;

/* trainee.c: imports the model for training, and makes its optimizer and loader. */
bool prepare_training(session *run);

/* The inputs of `count` samples, for trying a model out. */
wk_tensors example_inputs(const session *run, int64_t count);

/* result.c: chooses the opset, and fails before training if the result could not be written. */
bool check_result(session *run);
bool write_result(const session *run);

/* resume.c */
bool resume_if_asked(session *run);
void save_checkpoint(const session *run);

/* loop.c: trains for the remaining epochs, and prints the results. */
bool run_epochs(session *run);

#endif
