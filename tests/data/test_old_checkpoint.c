/* These checkpoints must load in every later wick, so never write one again. Each holds the run
 * below after one step, in which the gradients were 1, -2 and 4, and after one batch. */
#include <wick/data.h>

#include "tests/support/test.h"

static const char *const versions[] = {TEST_DATA_FOLDER "/version_1.checkpoint",
                                       TEST_DATA_FOLDER "/version_2.checkpoint"};
enum {
    VERSIONS = sizeof versions / sizeof *versions
};

LOOP_TEST(numbers_and_texts_load, VERSIONS)
{
    wk_checkpoint *saved = wk_checkpoint_load(versions[_i]);
    ck_assert_int_eq(wk_item_int(wk_checkpoint_get_tensor(saved, "epoch")), 7);
    ASSERT_VALUES(wk_checkpoint_get_tensor(saved, "best_loss"), 0.125);
    ck_assert_str_eq(wk_checkpoint_get_text(saved, "note"), "naïve \"run\"");
}

/* Under a steady gradient, each step of Adam moves a weight by the learning rate. That was 0.5 in
 * the first step, from 1, 2 and 3, and the schedule halves it after every second step. */
LOOP_TEST(training_resumes, VERSIONS)
{
    wk_checkpoint *saved = wk_checkpoint_load(versions[_i]);
    wk_module *net = wk_nn_linear(2, 1, NULL);
    wk_optimizer *adam = wk_adam(wk_parameters(net), NULL);
    wk_schedule *schedule = wk_step_lr(adam, 2, 0.5);
    wk_load_state_dict(net, wk_checkpoint_get(saved, "model"), NULL);
    wk_optimizer_load_state_dict(adam, wk_checkpoint_get(saved, "optimizer"));
    wk_schedule_load_state_dict(schedule, wk_checkpoint_get(saved, "schedule"));
    wk_tensor *weight = wk_get_parameter(net, "weight"), *bias = wk_get_parameter(net, "bias");
    ASSERT_VALUES(weight, 0.5, 2.5);
    ASSERT_VALUES(bias, 2.5);

    /* The bias now has a gradient of 0, so only its saved averages move it, by
     * 0.5 (0.09 / 0.19) / sqrt(0.000999 / 0.001999). */
    wk_set_grad(weight, FLOATS(WK_DIMS(1, 2), 1, -2));
    wk_set_grad(bias, FLOATS(WK_DIMS(1), 0));
    wk_step(adam);
    wk_schedule_step(schedule);
    ASSERT_CLOSE(weight, FLOATS(WK_DIMS(1, 2), 0, 3), 1e-5);
    ASSERT_CLOSE(bias, FLOATS(WK_DIMS(1), 2.5 - 0.335029), 1e-5);
    ck_assert_double_eq(wk_get_option(adam, "default", "lr"), 0.25);
}

/* "next_random" and "next_batch" are what the run that was saved drew next. */
LOOP_TEST(random_numbers_and_batches_go_on, VERSIONS)
{
    wk_checkpoint *saved = wk_checkpoint_load(versions[_i]);
    wk_loader *loader = wk_loader_from_tensors(WK_TENSORS(wk_arange(0, 20, 1, NULL)), 5,
                                               WK_OPTS(wk_loader_opts, .shuffle = true));
    wk_loader_load_state_dict(loader, wk_checkpoint_get(saved, "loader"));
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(saved, "generator"));
    ASSERT_CLOSE(wk_rand(WK_DIMS(4), NULL), wk_checkpoint_get_tensor(saved, "next_random"), 0);
    ASSERT_CLOSE(wk_tensor_at(wk_loader_next(loader), 0),
                 wk_checkpoint_get_tensor(saved, "next_batch"), 0);
}
