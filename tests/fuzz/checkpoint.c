/* The target for checkpoints: it resumes a run from each, since the states' values matter too. */
#include "tests/fuzz/fuzz.h"

enum {
    KINDS = 4,
    MOST_EVALUATIONS = 30
};

typedef struct training {
    wk_module *net;
    wk_optimizer *optimizer;
    wk_schedule *schedule;
    wk_loader *loader;
    wk_tensor *x;
    int evaluations;
} training;

static training start_training(int64_t kind)
{
    training self = {.net = wk_nn_linear(2, 1, NULL), .x = wk_ones(WK_DIMS(5, 2), NULL)};
    wk_tensors parameters = wk_parameters(self.net);
    self.loader =
        wk_loader_from_tensors(WK_TENSORS(self.x), 2, WK_OPTS(wk_loader_opts, .shuffle = true));
    if (kind == 0) {
        self.optimizer = wk_adam(parameters, NULL);
        self.schedule = wk_one_cycle_lr(self.optimizer, 0.1, 10, NULL);
    } else if (kind == 1) {
        self.optimizer = wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .momentum = 0.5));
        self.schedule = wk_reduce_lr_on_plateau(self.optimizer, NULL);
    } else if (kind == 2) {
        self.optimizer = wk_rmsprop(parameters, NULL);
        wk_schedule *first = wk_step_lr(self.optimizer, 2, 0.5);
        self.schedule = wk_sequential_lr(first, wk_cosine_annealing_lr(self.optimizer, 4, 0), 2);
    } else {
        self.optimizer = wk_lbfgs(parameters, WK_OPTS(wk_lbfgs_opts, .max_iter = 3));
        self.schedule = wk_exponential_lr(self.optimizer, 0.9);
    }
    return self;
}

static wk_tensor *compute_loss(void *context)
{
    training *self = context;
    if (++self->evaluations > MOST_EVALUATIONS)
        wk_set_error(WK_ERROR_USER, "the checkpoint's max_iter may be endless");
    wk_zero_grad(self->optimizer);
    wk_tensor *loss = wk_sum(wk_square(wk_forward(self->net, self->x)), WK_NO_DIMS, false);
    wk_backward(loss);
    return loss;
}

static void take_step(training *self, int64_t kind)
{
    self->x = wk_tensor_at(wk_loader_next(self->loader), 0);
    wk_step_with(self->optimizer, compute_loss, self);
    if (kind == 1)
        wk_schedule_step_with(self->schedule, 1);
    else
        wk_schedule_step(self->schedule);
}

/* As version 1, in which a mutation gets past the checksum. */
static void remove_checksum(const char *path)
{
    wk_metadata metadata = wk_safetensors_metadata(path);
    ((wk_metadata_entry *)metadata.items)[0].value = "1";
    metadata.count--;
    wk_save_safetensors(wk_load_safetensors(path, NULL), path,
                        WK_OPTS(wk_save_opts, .metadata = metadata));
}

static void write_seeds(void)
{
    for (int kind = 0; kind < KINDS; kind++) {
        training self = start_training(kind);
        take_step(&self, kind);
        wk_checkpoint *saved = wk_checkpoint_new();
        wk_checkpoint_put_text(saved, "note", "text");
        wk_checkpoint_put_tensor(saved, "kind", wk_scalar_int(kind));
        wk_checkpoint_put(saved, "model", wk_state_dict(self.net));
        wk_checkpoint_put(saved, "optimizer", wk_optimizer_state_dict(self.optimizer));
        wk_checkpoint_put(saved, "schedule", wk_schedule_state_dict(self.schedule));
        wk_checkpoint_put(saved, "loader", wk_loader_state_dict(self.loader));
        wk_checkpoint_put_tensor(saved, "generator", wk_generator_get_state(NULL));
        const char *path = next_seed_path();
        wk_checkpoint_save(saved, path);
        if (kind > 0)
            remove_checksum(path);
    }
}

static void run(const uint8_t *bytes, size_t size)
{
    wk_checkpoint *saved = wk_checkpoint_load(as_file(bytes, size));
    if (!succeeded(saved) || !succeeded(wk_checkpoint_get_text(saved, "note")))
        return;
    int64_t kind = wk_item_int(wk_checkpoint_get_tensor(saved, "kind"));
    training self = start_training(kind);
    wk_load_state_dict(self.net, wk_checkpoint_get(saved, "model"), NULL);
    wk_optimizer_load_state_dict(self.optimizer, wk_checkpoint_get(saved, "optimizer"));
    wk_schedule_load_state_dict(self.schedule, wk_checkpoint_get(saved, "schedule"));
    wk_loader_load_state_dict(self.loader, wk_checkpoint_get(saved, "loader"));
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(saved, "generator"));
    take_step(&self, kind);
    take_step(&self, kind);
    wk_rand(WK_DIMS(8), NULL);
}

static size_t mutate(uint8_t *bytes, size_t size, size_t room)
{
    return mutate_with_header(bytes, size, room, 0, sizeof(uint64_t));
}

const fuzz_target checkpoint_target = {"checkpoint", write_seeds, run, .mutate = mutate};
