/* Checkpoints, from which a run goes on to the same bits as one that never stopped. */
#include "cli/train/training.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/train/fingerprint.h"

#define NO_RECORD "null"

/* A run keeps the records that it started with, whatever model it is resumed on. */
static void put_record(wk_checkpoint *checkpoint, const char *name, const char *record)
{
    if (!settings.predates_records)
        wk_checkpoint_put_text(checkpoint, name, record ? record : NO_RECORD);
}

static const char *get_record(const wk_checkpoint *checkpoint, const char *name)
{
    const char *record =
        settings.predates_records ? NULL : wk_checkpoint_get_text(checkpoint, name);
    return record && !same_text(record, NO_RECORD) ? format("%s", record) : NULL;
}

void save_checkpoint(const session *run)
{
    if (!check_finite(run))
        return;
    wk_scope *scope = wk_scope_open();
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    for (const option *entry = train_options; entry->help; entry++)
        if (entry->shapes_training)
            wk_checkpoint_put_text(checkpoint, entry->name, printable(option_value_text(entry)));
    put_record(checkpoint, "preprocessing", settings.recorded_steps);
    put_record(checkpoint, "classes", settings.recorded_classes);
    tally sums = run->epoch_sums;
    wk_checkpoint_put_tensor(checkpoint, "sums",
                             wk_from_array((double[]){sums.loss, sums.correct, sums.count},
                                           WK_FLOAT64, WK_DIMS(3), NULL));
    wk_checkpoint_put_tensor(checkpoint, "random", wk_generator_get_state(NULL));
    wk_checkpoint_put(checkpoint, "model", wk_state_dict(run->model));
    wk_checkpoint_put(checkpoint, "masters", wide_masters(&run->weights));
    wk_checkpoint_put_tensor(checkpoint, "by use", wk_scalar_int(run->by_use_alone));
    wk_checkpoint_put(checkpoint, "optimizer", wk_optimizer_state_dict(run->optimizer));
    wk_checkpoint_put(checkpoint, "loader", wk_loader_state_dict(run->loader));
    wk_checkpoint_put_tensor(checkpoint, "data print", run->data_print);
    wk_checkpoint_put_tensor(checkpoint, "model prints", run->model_prints);
    wk_checkpoint_save(checkpoint, settings.checkpoint);
    wk_scope_close(scope);
}

/* Version 0.1 knew no other way, and left the entry out. */
static bool was_by_use(const wk_checkpoint *checkpoint)
{
    return !wk_checkpoint_has(checkpoint, "by use") ||
           wk_item_int(wk_checkpoint_get_tensor(checkpoint, "by use"));
}

/* An optimizer's state goes by place, and that version gave none to rotary frequencies. */
wk_named_tensors run_parameters(const session *run)
{
    wk_named_tensors all = wk_named_parameters(run->model);
    if (!run->by_use_alone)
        return all;
    wk_named_tensor *items = wk_handle_new((all.count + 1) * sizeof *items, NULL);
    int64_t count = 0;
    for (int64_t i = 0; items && i < all.count; i++) {
        const char *dot = strrchr(all.items[i].name, '.');
        if (same_text(dot ? dot + 1 : all.items[i].name, "inv_freq"))
            wk_requires_grad_(all.items[i].tensor, false);
        else
            items[count++] = all.items[i];
    }
    return (wk_named_tensors){items, count};
}

/* An option that the checkpoint lacks did not exist then, and must be left alone. */
static void check_options(const wk_checkpoint *checkpoint)
{
    for (const option *entry = train_options; entry->help; entry++) {
        if (!entry->shapes_training)
            continue;
        const char *unused = entry->flag ? "off" : entry->integer || entry->number ? "0" : "unset";
        const char *then = wk_checkpoint_has(checkpoint, entry->name)
                               ? wk_checkpoint_get_text(checkpoint, entry->name)
                               : unused;
        bool is_rate = entry->number == &settings.lr;
        if (then && !same_text(then, printable(option_value_text(entry))) &&
            !(is_rate && settings.lr < strtod(then, NULL)))
            reject("%s was %s, and is now %s%s", entry->name, then, option_value_text(entry),
                   is_rate ? "; it may only be lowered" : "");
    }
}

static void load_state(session *run)
{
    wk_scope *scope = wk_scope_open();
    const wk_checkpoint *checkpoint = run->resumed;
    double sums[3] = {0};
    wk_to_array(wk_checkpoint_get_tensor(checkpoint, "sums"), sums, WK_FLOAT64, 3);
    run->epoch_sums = (tally){sums[0], sums[1], sums[2]};
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(checkpoint, "random"));
    wk_named_tensors weights = wk_checkpoint_get(checkpoint, "model");
    if (ok() && wk_load_state_dict(run->model, weights, NULL) != WK_OK)
        explain_failure("give the model that its run started from, since this one differs: ", "");
    restore_masters(&run->weights, wk_checkpoint_has(checkpoint, "masters")
                                       ? wk_checkpoint_get(checkpoint, "masters")
                                       : (wk_named_tensors){0});
    wk_optimizer_load_state_dict(run->optimizer, wk_checkpoint_get(checkpoint, "optimizer"));
    wk_set_option(run->optimizer, NULL, "lr", settings.lr);
    wk_loader_load_state_dict(run->loader, wk_checkpoint_get(checkpoint, "loader"));
    wk_scope_close(scope);
}

static bool explain_checkpoint(void)
{
    return explain_failure(format("cannot resume from \"%s\": ", settings.checkpoint), "");
}

bool open_checkpoint(session *run)
{
    if (!settings.checkpoint || access(settings.checkpoint, F_OK) != 0) {
        if (settings.resume)
            note("there is no \"%s\" yet, so training starts afresh", settings.checkpoint);
        return true;
    }
    if (!settings.resume)
        return reject("\"%s\" exists: pass --resume to go on from it, or remove it",
                      settings.checkpoint);
    run->resumed = wk_checkpoint_load(settings.checkpoint);
    if (run->resumed) {
        run->by_use_alone = was_by_use(run->resumed);
        settings.predates_records = !wk_checkpoint_has(run->resumed, "preprocessing");
        settings.recorded_steps = get_record(run->resumed, "preprocessing");
        settings.recorded_classes = get_record(run->resumed, "classes");
    }
    return ok() || explain_checkpoint();
}

bool check_resumed_options(const session *run)
{
    if (run->resumed)
        check_options(run->resumed);
    return ok() || explain_checkpoint();
}

static wk_tensor *as_list(int64_t fingerprint)
{
    return wk_from_array(&fingerprint, WK_INT64, WK_DIMS(1), NULL);
}

void take_fingerprints(session *run)
{
    if (!settings.checkpoint || !ok())
        return;
    run->data_print = as_list(data_fingerprint(&run->data));
    int64_t weights = weights_fingerprint(run->model);
    run->model_prints = as_list(weights ^ file_fingerprint(settings.model));
    run->given_prints = wk_cat(WK_TENSORS(run->model_prints, as_list(weights)), 0);
}

/* What the checkpoint has under `name`. One of version 0.1 has nothing, and is taken on trust. */
static wk_tensor *saved_prints(const session *run, const char *name, wk_tensor *given)
{
    return wk_checkpoint_has(run->resumed, name) ? wk_checkpoint_get_tensor(run->resumed, name)
                                                 : given;
}

static bool is_among(wk_tensor *given, wk_tensor *prints)
{
    return wk_item(wk_any(wk_eq(prints, wk_unsqueeze(given, 1)), WK_NO_DIMS, false)) > 0;
}

#define START_AFRESH "or start a new run with another --checkpoint"

static void check_data(const session *run)
{
    if (!is_among(run->data_print, saved_prints(run, "data print", run->data_print)))
        reject("its run had other data than \"%s\"; give that data, " START_AFRESH, settings.data);
}

static wk_module *as_written(const session *run)
{
    if (rounds_weights(run))
        return reimport_result(run);
    if (!settings.lora)
        return run->model;
    wk_module *merged = wk_module_clone(run->model);
    wk_lora_merge(merged);
    return merged;
}

static int64_t fingerprint_as_written(const session *run)
{
    wk_scope *scope = wk_scope_open();
    int64_t print = weights_fingerprint(as_written(run));
    wk_scope_close(scope);
    return print;
}

/* A quantized layer keeps its adapter in the file, and a tied one gets a weight of its own. */
bool check_resumable(const session *run)
{
    if (!settings.lora || !settings.checkpoint || !is_same_file(settings.out, settings.model))
        return ok();
    wk_scope *scope = wk_scope_open();
    int64_t own = wk_state_dict(run->model).count - wk_lora_state_dict(run->model).count;
    if (wk_state_dict(as_written(run)).count != own)
        reject("with --lora on quantized or tied layers, a run resumes only from the model that it "
               "started from, which --out would replace; give another --out");
    wk_scope_close(scope);
    return ok();
}

/* The first model is known by its file too. Each that the run wrote has the weights that were just
 * restored, or those of an earlier resumption. */
static void check_model(session *run)
{
    run->model_prints = wk_cat(WK_TENSORS(saved_prints(run, "model prints", run->model_prints),
                                          as_list(fingerprint_as_written(run))),
                               0);
    if (!is_among(run->given_prints, run->model_prints))
        reject("its run started from other weights or another graph than those of \"%s\"; "
               "give the model that it started from or wrote, " START_AFRESH,
               settings.model);
}

bool restore_checkpoint(session *run)
{
    if (!run->resumed)
        return true;
    check_data(run);
    load_state(run);
    check_model(run);
    int64_t epoch = wk_loader_epoch(run->loader), steps = wk_loader_position(run->loader);
    if (epoch + (steps > 0) > settings.epochs)
        reject("it is already past --epochs %" PRId64, settings.epochs);
    if (!ok())
        return explain_checkpoint();
    note("resuming after %" PRId64 " epochs and %" PRId64 " steps", epoch, steps);
    wk_drop(run->resumed);
    run->resumed = NULL;
    return true;
}
