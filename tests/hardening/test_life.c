/* Each allocation fails in turn, through the whole life of one model.
 *
 * A stage runs on what the earlier ones left, so that no failure has to repeat those. The later
 * stages do run after each failure, as in a program that checks for errors only at its end. */
#include <dirent.h>
#include <string.h>

#include "tests/support/test.h"

typedef struct life {
    int stage;
    const char *weights, *array, *checkpoint, *onnx;
    wk_module *model, *imported;
    wk_optimizer *optimizer;
    wk_schedule *schedule;
    wk_tensor *images, *labels, *planned;
} life;

static void build(life *it)
{
    wk_seed(1);
    it->model = wk_nn_sequential(
        WK_MODULES(wk_nn_conv2d(1, 4, WK_DIMS(3, 3), NULL), wk_nn_batch_norm2d(4, NULL),
                   wk_nn_relu(), wk_nn_max_pool2d(WK_DIMS(2, 2), NULL), wk_nn_flatten(2, 3),
                   wk_nn_gru(4, 4, WK_OPTS(wk_recurrent_opts, .batch_first = true)),
                   wk_nn_flatten(1, 2), wk_nn_dropout(0.1), wk_nn_linear(16, 16, NULL)));
    it->optimizer = wk_adamw(wk_parameters(it->model), NULL);
    it->schedule = wk_cosine_annealing_lr(it->optimizer, 100000, 0);
    it->images = wk_randn(WK_DIMS(2, 1, 6, 6), NULL);
    it->labels = wk_randint(0, 16, WK_DIMS(2), NULL);
}

static void take_step(const life *it, wk_module *model, wk_optimizer *optimizer)
{
    wk_backward(wk_cross_entropy(wk_forward(model, it->images), it->labels, NULL));
    wk_clip_grad_norm_(wk_parameters(model), 1, NULL);
    wk_step(optimizer);
    wk_zero_grad(optimizer);
}

static void train(life *it)
{
    take_step(it, it->model, it->optimizer);
    wk_schedule_step(it->schedule);
}

static void save(life *it)
{
    wk_save_safetensors(wk_state_dict(it->model), it->weights, NULL);
    wk_save_npy(it->images, it->array);
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    wk_checkpoint_put(checkpoint, "model", wk_state_dict(it->model));
    wk_checkpoint_put(checkpoint, "optimizer", wk_optimizer_state_dict(it->optimizer));
    wk_checkpoint_put(checkpoint, "schedule", wk_schedule_state_dict(it->schedule));
    wk_checkpoint_put_tensor(checkpoint, "random", wk_generator_get_state(NULL));
    wk_checkpoint_put_text(checkpoint, "note", "first run");
    wk_checkpoint_save(checkpoint, it->checkpoint);
}

static void load(life *it)
{
    wk_load_state_dict(it->model, wk_load_safetensors(it->weights, NULL), NULL);
    wk_safetensors_metadata(it->weights);
    it->images = wk_load_npy(it->array, NULL);
    wk_checkpoint *checkpoint = wk_checkpoint_load(it->checkpoint);
    wk_load_state_dict(it->model, wk_checkpoint_get(checkpoint, "model"), NULL);
    wk_optimizer_load_state_dict(it->optimizer, wk_checkpoint_get(checkpoint, "optimizer"));
    wk_schedule_load_state_dict(it->schedule, wk_checkpoint_get(checkpoint, "schedule"));
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(checkpoint, "random"));
    wk_checkpoint_get_text(checkpoint, "note");
}

static void describe(life *it)
{
    wk_module_summary(it->model, WK_TENSORS(it->images));
    wk_trace_to_string(wk_trace_module(it->model, WK_TENSORS(it->images), NULL));
    wk_to_string(it->images);
}

static void export(life *it)
{
    wk_export_onnx(it->model, WK_TENSORS(it->images), it->onnx,
                   WK_OPTS(wk_export_opts, .inputs = "image", .external_data = true));
}

static void import(life *it)
{
    wk_inspect_onnx(it->onnx, NULL);
    it->imported = wk_import_onnx(it->onnx, NULL);
}

static void plan(life *it)
{
    wk_plan *made = wk_plan_module(it->imported, WK_TENSORS(it->images), NULL);
    wk_plan_to_string(made);
    it->planned = wk_tensor_at(wk_plan_forward(wk_plan_replicate(made), WK_TENSORS(it->images)), 0);
}

static void fine_tune(life *it)
{
    wk_module *copy = wk_module_clone(it->imported);
    wk_train(copy);
    take_step(it, copy, wk_sgd(wk_parameters(copy), WK_OPTS(wk_sgd_opts, .momentum = 0.9)));
}

static void export_again(life *it)
{
    size_t size = 0;
    wk_export_onnx_to_memory(it->imported, WK_TENSORS(it->images), &size,
                             WK_OPTS(wk_export_opts, .opset = 11));
}

static void (*const stages[])(life *it) = {build,  train,  save, load,      describe,
                                           export, import, plan, fine_tune, export_again};
enum {
    STAGES = sizeof stages / sizeof *stages
};

static void run_stage(void *context)
{
    life copy = *(life *)context;
    stages[copy.stage](&copy);
    while (wk_error() != WK_OK && ++copy.stage < STAGES)
        stages[copy.stage](&copy);
    if (!wk_is_grad_enabled())
        ck_abort_msg("stage %d turned gradients off: %s", ((life *)context)->stage,
                     wk_error_message());
}

static int count_files(void)
{
    DIR *folder = opendir(temporary_path("."));
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

LOOP_TEST(a_model_survives_each_failed_allocation_of_its_life, 2)
{
    life it = {.weights = temporary_path("weights"),
               .array = temporary_path("array"),
               .checkpoint = temporary_path("checkpoint"),
               .onnx = temporary_path("onnx")};
    for (; it.stage < STAGES; it.stage++) {
        ck_assert_int_gt(
            (_i ? exhaust_memory_at_each_allocation : fail_each_allocation)(run_stage, &it), 50);
        stages[it.stage](&it);
        ck_assert(wk_is_training(it.model));
    }
    wk_eval(it.model);
    ASSERT_CLOSE(it.planned, wk_forward(it.model, it.images), 1e-4);
    ck_assert_int_eq(count_files(), 5); /* with the external data, and no temporary one */
}
