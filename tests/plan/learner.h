/* A small classifier that trains with a plan or in the plain loop. */
#ifndef TESTS_PLAN_LEARNER_H
#define TESTS_PLAN_LEARNER_H

#include "tests/support/test.h"

enum {
    BATCH = 8,
    WIDTH = 4,
    CLASSES = 3
};

static inline wk_tensors classify(wk_tensors batch, void *net)
{
    wk_tensor *logits = wk_forward(net, wk_tensor_at(batch, 0));
    return WK_TENSORS(wk_cross_entropy(logits, wk_tensor_at(batch, 1), NULL));
}

static inline wk_tensors random_batch(void)
{
    wk_tensor *x = wk_randn(WK_DIMS(BATCH, WIDTH), NULL);
    return WK_TENSORS(x, wk_randint(0, CLASSES, WK_DIMS(BATCH), NULL));
}

typedef struct learner {
    wk_module *net;
    wk_optimizer *optimizer;
    wk_training_plan *plan; /* NULL for the plain loop */
} learner;

static inline wk_optimizer *adam(wk_tensors parameters)
{
    return wk_adam(parameters, WK_OPTS(wk_adam_opts, .lr = 0.01));
}

static inline learner plain_learner(wk_optimizer *(*optimizer)(wk_tensors))
{
    wk_seed(5);
    wk_module *first = wk_nn_linear(WIDTH, 8, WK_OPTS(wk_linear_opts, .bias = false));
    wk_module *net = wk_nn_sequential(WK_MODULES(first, wk_nn_batch_norm1d(8, NULL), wk_nn_tanh(),
                                                 wk_nn_linear(8, CLASSES, NULL)));
    return (learner){net, .optimizer = optimizer(wk_parameters(net))};
}

static inline wk_training_plan *plan_for(learner self, const wk_training_plan_opts *opts)
{
    return wk_training_plan_new(classify, self.net, random_batch(), self.optimizer, opts);
}

static inline learner planned_learner(const wk_training_plan_opts *opts)
{
    learner self = plain_learner(adam);
    self.plan = plan_for(self, opts);
    return self;
}

static inline void backward(learner self, wk_tensors batch)
{
    wk_scope *scope = wk_scope_open();
    if (self.plan)
        wk_training_plan_backward(self.plan, batch);
    else
        wk_backward(wk_tensor_at(classify(batch, self.net), 0));
    wk_scope_close(scope);
}

static inline void take_steps(learner self, int count)
{
    for (int i = 0; i < count; i++) {
        wk_scope *scope = wk_scope_open();
        wk_seed((uint64_t)i);
        wk_tensors batch = random_batch();
        if (self.plan) {
            wk_training_plan_step(self.plan, batch);
        } else {
            wk_zero_grad(self.optimizer);
            backward(self, batch);
            wk_step(self.optimizer);
        }
        wk_scope_close(scope);
    }
}

static inline void assert_same_tensors(wk_named_tensors actual, wk_named_tensors expected)
{
    ASSERT_OK();
    ck_assert_int_eq(actual.count, expected.count);
    for (int64_t i = 0; i < actual.count; i++)
        assert_close(actual.items[i].tensor, expected.items[i].tensor, 2e-5, actual.items[i].name,
                     __FILE__, __LINE__);
}

static inline void assert_alike(learner a, learner b)
{
    wk_scope *scope = wk_scope_open();
    assert_same_tensors(wk_state_dict(a.net), wk_state_dict(b.net));
    assert_same_tensors(wk_optimizer_state_dict(a.optimizer), wk_optimizer_state_dict(b.optimizer));
    wk_scope_close(scope);
}

static inline wk_step_choice clip(wk_optimizer *optimizer, void *parameters)
{
    (void)optimizer;
    wk_clip_grad_value_(*(wk_tensors *)parameters, 0.2);
    wk_clip_grad_norm_(*(wk_tensors *)parameters, 0.3, NULL);
    return WK_STEP_CONTINUE;
}

static inline void follow_schedule(wk_optimizer *optimizer, void *schedule)
{
    (void)optimizer;
    wk_schedule_step(*(wk_schedule **)schedule);
}

typedef struct extras {
    wk_tensor *weight, *factor, *memory, *stored;
    wk_generator *generator;
} extras;

static inline wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

static inline extras new_extras(void)
{
    return (extras){wk_requires_grad_(FLOATS(WK_DIMS(1), 1), true), FLOATS(WK_DIMS(1), 2),
                    FLOATS(WK_DIMS(3), 0, 0, 0), .generator = wk_generator_new(1)};
}

static inline wk_training_plan *plan_with(wk_function loss, extras *own)
{
    return wk_training_plan_new(loss, own, WK_TENSORS(FLOATS(WK_DIMS(1), 1)),
                                wk_sgd(WK_TENSORS(own->weight), WK_OPTS(wk_sgd_opts, .lr = 0)),
                                NULL);
}

#endif
