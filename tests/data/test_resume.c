/* A run that is killed again and again ends with the bits of one that never was. */
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wick/data.h>

#include "tests/support/test.h"

enum {
    EPOCHS = 12,
    KILLS = 12
};

typedef struct run {
    wk_module *net;
    wk_optimizer *adam;
    wk_loader *loader;
} run;

static run start_run(void)
{
    wk_seed(1);
    wk_tensor *x = wk_randn(WK_DIMS(50, 4), NULL);
    wk_tensor *labels = wk_randint(0, 3, WK_DIMS(50), NULL);
    wk_module *first = wk_nn_linear(4, 16, NULL), *last = wk_nn_linear(16, 3, NULL);
    wk_module *net = wk_nn_sequential(WK_MODULES(first, wk_nn_tanh(), wk_nn_dropout(0.3), last));
    return (run){
        net, wk_adam(wk_parameters(net), NULL),
        wk_loader_from_tensors(WK_TENSORS(x, labels), 8, WK_OPTS(wk_loader_opts, .shuffle = true))};
}

static void save(run from, const char *path)
{
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put(saved, "model", wk_state_dict(from.net));
    wk_checkpoint_put(saved, "optimizer", wk_optimizer_state_dict(from.adam));
    wk_checkpoint_put(saved, "loader", wk_loader_state_dict(from.loader));
    wk_checkpoint_put_tensor(saved, "generator", wk_generator_get_state(NULL));
    wk_checkpoint_save(saved, path);
}

static void restore(run to, const char *path)
{
    wk_checkpoint *saved = wk_checkpoint_load(path);
    wk_load_state_dict(to.net, wk_checkpoint_get(saved, "model"), NULL);
    wk_optimizer_load_state_dict(to.adam, wk_checkpoint_get(saved, "optimizer"));
    wk_loader_load_state_dict(to.loader, wk_checkpoint_get(saved, "loader"));
    wk_generator_set_state(NULL, wk_checkpoint_get_tensor(saved, "generator"));
}

static void train_step(run self)
{
    wk_tensors batch = wk_loader_next(self.loader);
    wk_zero_grad(self.adam);
    wk_backward(wk_cross_entropy(wk_forward(self.net, wk_tensor_at(batch, 0)),
                                 wk_tensor_at(batch, 1), NULL));
    wk_step(self.adam);
}

static wk_tensors finish(run self)
{
    while (wk_error() == WK_OK && wk_loader_epoch(self.loader) < EPOCHS)
        train_step(self);
    return wk_parameters(self.net);
}

/* Trains for up to four steps, and saves after each. It then goes on saving, so that the kill
 * nearly always comes during a save. */
static void train_until_killed(const char *path, int ready)
{
    run self = start_run();
    if (access(path, F_OK) == 0)
        restore(self, path);
    for (int step = 0; step < 10000 && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        if (step < 4)
            train_step(self);
        save(self, path);
        wk_scope_close(scope);
        if (step == 0 && write(ready, "", 1) != 1)
            break;
    }
    _exit(1);
}

TEST(a_killed_run_resumes_to_the_same_bits)
{
    const char *path = temporary_path("run.checkpoint");
    wk_set_num_threads(1);
    for (int round = 0; round < KILLS; round++) {
        int ready[2], status;
        ck_assert_int_eq(pipe(ready), 0);
        pid_t child = fork();
        ck_assert_int_ge(child, 0);
        if (child == 0)
            train_until_killed(path, ready[1]);
        close(ready[1]);
        ck_assert_int_eq(read(ready[0], &(char){0}, 1), 1);
        close(ready[0]);
        nanosleep(&(struct timespec){.tv_nsec = 170000L * round}, NULL);
        kill(child, SIGKILL);
        ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    }
    run resumed = start_run();
    restore(resumed, path);
    ck_assert_int_ge(wk_loader_epoch(resumed.loader), 1);
    wk_tensors actual = finish(resumed), expected = finish(start_run());
    ASSERT_OK();
    for (int64_t i = 0; i < expected.count; i++)
        ASSERT_CLOSE(actual.items[i], expected.items[i], 0);
}
