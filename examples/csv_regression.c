/* Predict one column of a table from the others. With --checkpoint, a run that is stopped at any
 * moment goes on from its last epoch when it is started again. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wick/data.h>
#include <wick/wick.h>

static const char *data, *target, *checkpoint, *out;
static long epochs = 30, seed = 0;

/* The network sees standardized numbers. The scaling is part of the model, and so of its file. */
typedef struct regressor {
    wk_module *net;
    wk_tensor *x_mean, *x_std, *y_mean, *y_std;
} regressor;

static wk_tensor *regressor_forward(wk_module *self, wk_tensor *x)
{
    const regressor *r = wk_module_state(self);
    wk_tensor *y = wk_forward(r->net, wk_div(wk_sub(x, r->x_mean), r->x_std));
    return wk_add(wk_mul(y, r->y_std), r->y_mean);
}

/* Each column's deviation, or 1 for a constant column. */
static wk_tensor *spread(wk_tensor *columns)
{
    wk_tensor *std = wk_std(columns, WK_DIMS(0), 0, false);
    return wk_masked_fill(std, wk_eq(std, wk_scalar(0)), 1);
}

static wk_module *regressor_new(wk_tensor *x, wk_tensor *y)
{
    wk_module *self = wk_module_new("Regressor", sizeof(regressor),
                                    WK_OPTS(wk_module_opts, .forward = regressor_forward));
    regressor *r = wk_module_state(self);
    if (!r)
        return NULL;
    wk_module *first = wk_nn_linear(wk_size(x, 1), 64, NULL), *second = wk_nn_linear(64, 64, NULL);
    wk_module *silu = wk_nn_silu(), *last = wk_nn_linear(64, 1, NULL);
    wk_register_module(self, "net", &r->net,
                       wk_nn_sequential(WK_MODULES(first, silu, second, silu, last)));
    wk_register_buffer(self, "x_mean", &r->x_mean, wk_mean(x, WK_DIMS(0), false), true);
    wk_register_buffer(self, "x_std", &r->x_std, spread(x), true);
    wk_register_buffer(self, "y_mean", &r->y_mean, wk_mean(y, WK_DIMS(0), false), true);
    wk_register_buffer(self, "y_std", &r->y_std, spread(y), true);
    return self;
}

/* The mean squared error as a share of the target's variance. `rows` has the target first. */
static wk_tensor *unexplained(wk_module *model, wk_tensor *rows)
{
    wk_tensor *guesses = wk_forward(model, wk_slice(rows, 1, 1, WK_END, 1));
    wk_tensor *error = wk_mse_loss(guesses, wk_narrow(rows, 1, 0, 1), NULL);
    return wk_div(error, wk_square(wk_get_buffer(model, "y_std")));
}

/* The rows in a random order, with the target moved to the first column. */
static wk_tensor *read_rows(void)
{
    wk_table *table = wk_read_csv(data, NULL);
    int64_t at = wk_table_find_column(table, target);
    wk_tensor *all = wk_table_tensor(table, NULL);
    if (wk_size(all, 0) < 5 || wk_size(all, 1) < 2)
        wk_set_error(WK_ERROR_USER, "the table needs at least 5 rows and 2 columns");
    wk_tensor *rows = wk_cat(WK_TENSORS(wk_narrow(all, 1, at, 1), wk_slice(all, 1, 0, at, 1),
                                        wk_slice(all, 1, at + 1, WK_END, 1)),
                             1);
    return wk_index_select(rows, 0, wk_randperm(wk_size(rows, 0), NULL));
}

/* A step hook: an outlier cannot throw the weights far, and one that overflows changes nothing. */
static wk_step_choice clip_or_skip(wk_optimizer *optimizer, void *user)
{
    (void)user;
    double norm = wk_clip_grad_norm_(wk_optimizer_parameters(optimizer, NULL), 1, NULL);
    return isfinite(norm) ? WK_STEP_CONTINUE : WK_STEP_SKIP;
}

typedef struct training {
    wk_module *model;
    wk_optimizer *optimizer;
    wk_schedule *schedule;
    wk_loader *loader;
} training;

static void save(const training *run)
{
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put(saved, "model", wk_state_dict(run->model));
    wk_checkpoint_put(saved, "optimizer", wk_optimizer_state_dict(run->optimizer));
    wk_checkpoint_put(saved, "schedule", wk_schedule_state_dict(run->schedule));
    wk_checkpoint_put(saved, "loader", wk_loader_state_dict(run->loader));
    wk_checkpoint_put_text(saved, "target", target);
    wk_checkpoint_put_tensor(saved, "seed", wk_scalar_int(seed));
    wk_checkpoint_save(saved, checkpoint);
}

static void resume(const training *run)
{
    wk_checkpoint *saved = wk_checkpoint_load(checkpoint);
    const char *old_target = wk_checkpoint_get_text(saved, "target");
    if (!old_target || strcmp(old_target, target) != 0 ||
        wk_item_int(wk_checkpoint_get_tensor(saved, "seed")) != seed)
        wk_set_error(WK_ERROR_USER, "the checkpoint is from a run with another target or seed");
    wk_load_state_dict(run->model, wk_checkpoint_get(saved, "model"), NULL);
    wk_optimizer_load_state_dict(run->optimizer, wk_checkpoint_get(saved, "optimizer"));
    wk_schedule_load_state_dict(run->schedule, wk_checkpoint_get(saved, "schedule"));
    wk_loader_load_state_dict(run->loader, wk_checkpoint_get(saved, "loader"));
}

static void train(wk_module *model, wk_tensor *rows, wk_tensor *held_out)
{
    training run = {.model = model};
    run.optimizer = wk_adam(wk_parameters(model), WK_OPTS(wk_adam_opts, .lr = 0.01));
    run.schedule = wk_reduce_lr_on_plateau(run.optimizer,
                                           WK_OPTS(wk_plateau_opts, .factor = 0.5, .patience = 2));
    run.loader = wk_loader_from_tensors(WK_TENSORS(rows), 32,
                                        WK_OPTS(wk_loader_opts, .shuffle = true, .seed = seed));
    wk_register_step_pre_hook(run.optimizer, clip_or_skip, NULL, NULL);
    if (checkpoint && access(checkpoint, F_OK) == 0)
        resume(&run);

    while (wk_error() == WK_OK && wk_loader_epoch(run.loader) < epochs) {
        wk_scope *scope = wk_scope_open();
        wk_zero_grad(run.optimizer);
        wk_backward(unexplained(model, wk_tensor_at(wk_loader_next(run.loader), 0)));
        wk_step(run.optimizer);
        if (wk_error() == WK_OK && wk_loader_position(run.loader) == 0) { /* an epoch has ended */
            double share = wk_item(unexplained(model, held_out));
            printf("epoch %ld: rate %.5f, R^2 on held-out rows %.4f\n",
                   (long)wk_loader_epoch(run.loader), wk_get_option(run.optimizer, NULL, "lr"),
                   1 - share);
            wk_schedule_step_with(run.schedule, share);
            if (checkpoint)
                save(&run);
        }
        wk_scope_close(scope);
    }
}

static bool parse_option(const char *name, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);
    bool is_count = end != value && *end == '\0' && number >= 0;
    if (strcmp(name, "--data") == 0)
        data = value;
    else if (strcmp(name, "--target") == 0)
        target = value;
    else if (strcmp(name, "--epochs") == 0 && is_count)
        epochs = number;
    else if (strcmp(name, "--seed") == 0 && is_count)
        seed = number;
    else if (strcmp(name, "--checkpoint") == 0)
        checkpoint = value;
    else if (strcmp(name, "--out") == 0)
        out = value;
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    bool understood = argc % 2 == 1;
    for (int i = 1; understood && i < argc; i += 2)
        understood = parse_option(argv[i], argv[i + 1]);
    if (!understood || !data || !target) {
        fputs("usage: csv_regression --data F.csv --target COLUMN [--epochs N] [--seed S]\n"
              "                      [--checkpoint F] [--out F.onnx]\n",
              stderr);
        return 2;
    }
    wk_scope *program = wk_scope_open();
    if (out) /* a path that cannot be written fails now, not after training */
        wk_drop(wk_file_create(out));
    wk_seed(seed);
    wk_tensor *all = read_rows();
    int64_t fifth = wk_size(all, 0) / 5;
    wk_tensor *rows = wk_slice(all, 0, fifth, WK_END, 1), *x = wk_slice(rows, 1, 1, WK_END, 1);

    wk_module *model = regressor_new(x, wk_narrow(rows, 1, 0, 1));
    train(model, rows, wk_narrow(all, 0, 0, fifth));
    if (out)
        wk_export_onnx(
            model, WK_TENSORS(wk_narrow(x, 0, 0, 2)), out,
            WK_OPTS(wk_export_opts, .inputs = "features[batch, _]", .outputs = "prediction"));

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
