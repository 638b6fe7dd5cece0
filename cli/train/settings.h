/* The options of `wick train`. */
#ifndef CLI_TRAIN_SETTINGS_H
#define CLI_TRAIN_SETTINGS_H

#include "cli/model_options.h"

extern struct train_settings {
    const char *model, *data, *out;
    const char *loss, *optimizer;
    double lr, momentum, weight_decay, validation;
    int64_t epochs, batch_size, seed, opset, classes, lora;
    int64_t class_axis; /* -1 unless given */
    bool no_shuffle, drop_last, hold_batch_norms, no_plan, quiet;
    text_list batch_axes, freeze, unfreeze;
    const char *held_out;

    text_list target, features;
    bool standardize;
    const char *encoding, *delimiter, *decimal, *header;
    int64_t skip_lines, skip_footer;

    number_list resize, crop, mean, std;
    double max_pixel;
    const char *color, *layout;
    bool flip, random_crop, skip_unreadable;

    const char *checkpoint;
    int64_t checkpoint_every;
    bool resume;

    bool needs_no_target; /* for a command that only feeds a model */

    /* JSON from the model or the checkpoint, which stands in for options, or NULL. */
    const char *recorded_steps, *recorded_classes;
    bool predates_records; /* the resumed run does, and goes on with its data as it took it */
} settings;

extern const option train_options[];

static inline bool is_classifying(void)
{
    return same_text(settings.loss, "cross_entropy");
}

#endif
