/* The epochs. */
#include "cli/train/training.h"

#include <inttypes.h>

static wk_progress *start_bar(const char *label, int64_t total, int64_t done)
{
    return settings.quiet
               ? NULL
               : wk_progress_new(label, total,
                                 WK_OPTS(wk_progress_opts, .unit = "samples", .initial = done));
}

static void next_batch(const session *run, wk_loader *loader, wk_progress *bar, tally *sums)
{
    wk_tensor *indices = wk_tensor_at(wk_loader_next(loader), 0);
    tally batch = process_batch(run, indices);
    *sums = add_tallies(*sums, batch);
    if (bar) {
        wk_progress_report(bar, "loss", batch.loss / batch.count);
        wk_progress_advance(bar, wk_numel(indices));
    }
}

static tally evaluate(const session *run, wk_tensor *indices, const char *label)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_eval(run->model);
    wk_loader *loader = wk_loader_from_tensors(WK_TENSORS(indices), settings.batch_size, NULL);
    wk_progress *bar = start_bar(label, wk_numel(indices), 0);
    tally sums = {0};
    while (ok() && wk_loader_epoch(loader) == 0) {
        wk_scope *step = wk_scope_open();
        next_batch(run, loader, bar, &sums);
        wk_scope_close(step);
    }
    wk_scope_close(scope);
    return sums;
}

static void take_step(session *run, wk_progress *bar, int64_t epoch, int64_t step)
{
    wk_scope *scope = wk_scope_open();
    wk_zero_grad(run->optimizer);
    next_batch(run, run->loader, bar, &run->epoch_sums);
    if (wk_step(run->optimizer) == WK_OK)
        round_masters(&run->weights);
    else
        explain_failure(format("epoch %" PRId64 ", step %" PRId64 ": ", epoch, step), "");
    wk_scope_close(scope);
}

/* Returns the sums of the validation that follows it, if there is one. */
static tally train_epoch(session *run)
{
    int64_t epoch = wk_loader_epoch(run->loader) + 1, steps = wk_loader_length(run->loader);
    int64_t done = wk_loader_position(run->loader), every = settings.checkpoint_every;
    int64_t samples =
        settings.drop_last ? steps * settings.batch_size : wk_numel(run->data.training);
    const char *label = format("epoch %" PRId64, epoch);
    wk_progress *bar = start_bar(label, samples, done * settings.batch_size);
    wk_train(run->model);
    for (int64_t step = done + 1; step <= steps && ok(); step++) {
        take_step(run, bar, epoch, step);
        if (every && step < steps && ((epoch - 1) * steps + step) % every == 0)
            save_checkpoint(run);
    }
    if (run->epoch_sums.count == 0)
        reject("every label is -100, so there is nothing to learn from");
    const char *line = format("%s: %s", label, tally_text(run->epoch_sums));
    run->epoch_sums = (tally){0};
    tally validation = {0};
    if (run->data.validation) {
        validation = evaluate(run, run->data.validation, "validation");
        line = format("%s; validation %s", line, tally_text(validation));
    }
    if (settings.checkpoint)
        save_checkpoint(run);
    if (ok()) {
        puts(line);
        fflush(stdout);
    }
    return validation;
}

bool run_epochs(session *run)
{
    tally last = {0};
    while (ok() && wk_loader_epoch(run->loader) < settings.epochs) {
        wk_scope *scope = wk_scope_open();
        last = train_epoch(run);
        wk_scope_close(scope);
    }
    /* Unlike an epoch's running figures, these are of the model that is written. */
    wk_tensor *held = run->data.validation, *samples = held ? held : run->data.training;
    if (last.count == 0)
        last = evaluate(run, samples, "evaluation");
    if (ok())
        printf("final: %s on %" PRId64 " %s samples\n", tally_text(last), wk_numel(samples),
               held ? "validation" : "training");
    return ok();
}
