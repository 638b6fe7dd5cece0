/* A run of `wick train`, and its stages. */
#ifndef CLI_TRAIN_TRAINING_H
#define CLI_TRAIN_TRAINING_H

#include "cli/train/dataset.h"
#include "cli/train/masters.h"
#include "cli/train/objective.h"

typedef struct batch_plan {
    wk_training_plan *passes; /* or NULL */
    int64_t least;            /* samples in a batch that it takes */
    int64_t label_classes;    /* or 0, if the target has no labels */
} batch_plan;

typedef struct session {
    const wk_onnx_info *info; /* of the file as it is */
    dataset data;
    objective goal;
    wk_checkpoint *resumed; /* until its state is restored, or NULL */
    bool by_use_alone;      /* as the option of an import */
    wk_import_opts imported_with;
    wk_module *model;    /* returns the objective's value */
    int64_t fixed_batch; /* the only number of samples that the model takes, or 0 for any */
    weight_set weights;
    wk_optimizer *optimizer;
    batch_plan plan;
    wk_loader *loader;          /* of the indices of the training samples */
    tally epoch_sums;           /* until the epoch has been validated and reported */
    bool *is_infinite_constant; /* for each tensor of the model's state, such as a mask */
    wk_tensor *data_print;      /* a fingerprint, if there is a checkpoint to save */
    wk_tensor *model_prints;    /* likewise: of the model at the start, and at each resumption */
    wk_tensor *given_prints;    /* of this model's weights, with its file and without */
    int opset;                  /* to write */
    text_list result_shapes;    /* none, or the axes to write in place of the declared ones */
} session;

/* trainee.c: imports the model for training, and makes its optimizer and loader. */
bool prepare_training(session *run);

/* The options under which each import of the run finds the same parameters. */
wk_import_opts training_options(const session *run, text_list shapes, text_list selected);

/* Whether the model may have integer weights that train through masters. */
bool rounds_weights(const session *run);

/* The inputs of `count` samples, for trying a model out. */
wk_tensors example_inputs(const session *run, int64_t count);

/* adapters.c: --lora, in two steps, between which a new head is made. The first returns the layers
 * as they were, for the second. */
wk_linear_layers freeze_base(session *run);
void add_adapters(const session *run, wk_linear_layers before);

/* Gives another import of the file adapters on the layers on which the run has them. */
void add_same_adapters(const session *run, wk_module *model);

/* result.c: chooses the opset, and fails before training if the result could not be written. */
bool check_result(session *run);
bool write_result(const session *run);
wk_module *reimport_result(const session *run); /* as a run on the written file would find it */

/* resume.c: a checkpoint is opened before the data, and restored once the model is imported. */
bool open_checkpoint(session *run);
bool check_resumed_options(const session *run); /* once the records have filled them in */
void take_fingerprints(session *run);           /* before the imported model is changed */
bool check_resumable(const session *run);
bool restore_checkpoint(session *run);
void save_checkpoint(const session *run);

/* The model's parameters, in the order in which the run's optimizer holds them. */
wk_named_tensors run_parameters(const session *run);

/* finite.c: the first is called before a checkpoint is restored. The errors of the others name the
 * first tensor and the first sample that are not finite. */
bool find_infinite_constants(session *run);
bool check_finite(const session *run);  /* the model's state and the optimizer's */
bool merge_if_finite(wk_module *model); /* wk_lora_merge, where a weight may overflow */
bool check_loss(const session *run, double loss);

/* reach.c: warns of targets that a quantized model's fixed scales keep out of its reach. */
void note_distant_targets(const session *run);

/* batch.c: the sums for the samples at `indices`. If gradients are enabled, it leaves those of
 * their mean loss in the masters. */
tally process_batch(const session *run, wk_tensor *indices);

wk_tensor *first_output(const session *run, wk_tensors batch);

/* planned.c: gives the run a plan, in the current scope, if its model can have one. The second does
 * what process_batch does with gradients on, or is false if the batch must go the ordinary way. */
void plan_training(session *run);
bool process_by_plan(const session *run, wk_tensors batch, int64_t count, tally *sums);

/* loop.c: trains for the remaining epochs, and prints the results. */
bool run_epochs(session *run);

#endif
