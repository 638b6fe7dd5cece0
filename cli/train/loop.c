/* The epochs. */
#include "cli/train/training.h"

#include <inttypes.h>

#include "cli/interrupt.h"

static bool goes_on(void)
{
    return ok() && !was_interrupted();
}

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
    check_loss(run, batch.loss);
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
    while (goes_on() && wk_loader_epoch(loader) == 0) {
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

static void train_epoch(session *run)
{
    int64_t epoch = wk_loader_epoch(run->loader) + 1, steps = wk_loader_length(run->loader);
    int64_t done = wk_loader_position(run->loader), every = settings.checkpoint_every;
    int64_t samples =
        settings.drop_last ? steps * settings.batch_size : wk_numel(run->data.training);
    wk_progress *bar =
        start_bar(format("epoch %" PRId64, epoch), samples, done * settings.batch_size);
    wk_train(run->model);
    for (int64_t step = done + 1; step <= steps && goes_on(); step++) {
        take_step(run, bar, epoch, step);
        if (every && step < steps && ((epoch - 1) * steps + step) % every == 0)
            save_checkpoint(run);
    }
    if (run->epoch_sums.count == 0 && goes_on())
        reject("every label is -100, so there is nothing to learn from");
}

static bool awaits_report(const session *run)
{
    return wk_loader_position(run->loader) == 0 && run->epoch_sums.count > 0;
}

/* Returns the sums of the validation, if there is one. If that is interrupted, it leaves no trace,
 * and a resumed run does it again. */
static tally report_epoch(session *run)
{
    const char *line =
        format("epoch %" PRId64 ": %s", wk_loader_epoch(run->loader), tally_text(run->epoch_sums));
    tally validation = {0};
    if (run->data.validation) {
        wk_tensor *random = wk_generator_get_state(NULL);
        validation = evaluate(run, run->data.validation, "validation");
        line = format("%s; validation %s", line, tally_text(validation));
        if (was_interrupted()) {
            wk_generator_set_state(NULL, random);
            return validation;
        }
    }
    run->epoch_sums = (tally){0};
    if (settings.checkpoint)
        save_checkpoint(run);
    else
        check_finite(run);
    if (ok()) {
        puts(line);
        fflush(stdout);
    }
    return validation;
}

bool run_epochs(session *run)
{
    tally last = {0};
    if (wk_loader_epoch(run->loader) < settings.epochs)
        plan_training(run);
    defer_interrupts(settings.checkpoint);
    while (goes_on() && (wk_loader_epoch(run->loader) < settings.epochs || awaits_report(run))) {
        wk_scope *scope = wk_scope_open();
        if (!awaits_report(run))
            train_epoch(run);
        if (goes_on())
            last = report_epoch(run);
        wk_scope_close(scope);
    }
    defer_interrupts(false);
    if (was_interrupted()) {
        save_checkpoint(run);
        return reject("interrupted; --resume goes on from \"%s\"", settings.checkpoint);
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
