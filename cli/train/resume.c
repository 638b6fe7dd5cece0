/* Checkpoints, from which a run goes on to the same bits as one that never stopped. */
#include "cli/train/training.h"

#include <inttypes.h>
#include <unistd.h>

void save_checkpoint(const session *run)
{
    wk_scope *scope = wk_scope_open();
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    for (const option *entry = train_options; entry->help; entry++)
        if (entry->shapes_training)
            wk_checkpoint_put_text(checkpoint, entry->name, printable(option_value_text(entry)));
    tally sums = run->epoch_sums;
    wk_checkpoint_put_tensor(checkpoint, "sums",
                             wk_from_array((double[]){sums.loss, sums.correct, sums.count},
                                           WK_FLOAT64, WK_DIMS(3), NULL));
    wk_checkpoint_put_tensor(checkpoint, "random", wk_generator_get_state(NULL));
    wk_checkpoint_put(checkpoint, "model", wk_state_dict(run->model));
    wk_checkpoint_put(checkpoint, "optimizer", wk_optimizer_state_dict(run->optimizer));
    wk_checkpoint_put(checkpoint, "loader", wk_loader_state_dict(run->loader));
    wk_checkpoint_save(checkpoint, settings.checkpoint);
    wk_scope_close(scope);
}

static void load_checkpoint(session *run)
{
    wk_scope *scope = wk_scope_open();
    wk_checkpoint *checkpoint = wk_checkpoint_load(settings.checkpoint);
    for (const option *entry = train_options; entry->help; entry++) {
        const char *then =
            entry->shapes_training ? wk_checkpoint_get_text(checkpoint, entry->name) : NULL;
        if (then && !same_text(then, printable(option_value_text(entry))))
            reject("%s was %s, and is now %s", entry->name, then, option_value_text(entry));
    }
    double sums[3] = {0};
    wk_to_array(wk_checkpoint_get_tensor(checkpoint, "sums"), sums, WK_FLOAT64, 3);
    run->epoch_sums = (tally){sums[0], sums[1], sums[2]};
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(checkpoint, "random"));
    wk_load_state_dict(run->model, wk_checkpoint_get(checkpoint, "model"), NULL);
    wk_optimizer_load_state_dict(run->optimizer, wk_checkpoint_get(checkpoint, "optimizer"));
    wk_loader_load_state_dict(run->loader, wk_checkpoint_get(checkpoint, "loader"));
    wk_scope_close(scope);
}

bool resume_if_asked(session *run)
{
    if (!settings.checkpoint || access(settings.checkpoint, F_OK) != 0) {
        if (settings.resume)
            note("there is no \"%s\" yet, so training starts afresh", settings.checkpoint);
        return true;
    }
    if (!settings.resume)
        return reject("\"%s\" exists: pass --resume to go on from it, or remove it",
                      settings.checkpoint);
    load_checkpoint(run);
    int64_t epoch = wk_loader_epoch(run->loader), steps = wk_loader_position(run->loader);
    if (epoch + (steps > 0) > settings.epochs)
        reject("it is already past --epochs %" PRId64, settings.epochs);
    if (!ok())
        return explain_failure(format("cannot resume from \"%s\": ", settings.checkpoint), "");
    note("resuming after %" PRId64 " epochs and %" PRId64 " steps", epoch, steps);
    return true;
}
