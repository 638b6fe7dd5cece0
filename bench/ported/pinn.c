/* A physics-informed network for Burgers' equation, in float64 with L-BFGS. */
#include <math.h>

#include "bench/ported/ported.h"

enum {
    POINTS = 2500,
    WIDTH = 40,
    HIDDEN_LAYERS = 4
};

typedef struct burgers {
    wk_module *net;
    wk_tensor *x, *t;
} burgers;

/* It meets the initial and boundary conditions whatever the weights are. */
static wk_tensor *velocity(wk_module *net, wk_tensor *x, wk_tensor *t)
{
    wk_tensor *initial = wk_neg(wk_sin(wk_mul(x, wk_scalar(M_PI))));
    wk_tensor *window = wk_mul(t, wk_sub(wk_scalar(1), wk_square(x)));
    return wk_add(wk_mul(initial, wk_exp(wk_neg(t))),
                  wk_mul(window, wk_forward(net, wk_cat(WK_TENSORS(x, t), 1))));
}

static wk_tensors derivatives(wk_tensor *u, wk_tensors inputs)
{
    return wk_autograd_grad(WK_TENSORS(wk_sum(u, WK_NO_DIMS, false)), inputs,
                            WK_OPTS(wk_backward_opts, .create_graph = true));
}

static wk_tensor *closure(void *user)
{
    const training *run = user;
    const burgers *problem = wk_module_state(run->model);
    wk_tensor *x = wk_requires_grad_(wk_clone(problem->x), true);
    wk_tensor *t = wk_requires_grad_(wk_clone(problem->t), true);
    wk_tensor *u = velocity(problem->net, x, t);
    wk_tensors first = derivatives(u, WK_TENSORS(x, t));
    wk_tensor *u_x = wk_tensor_at(first, 0), *u_t = wk_tensor_at(first, 1);
    wk_tensor *u_xx = wk_tensor_at(derivatives(u_x, WK_TENSORS(x)), 0);
    wk_tensor *residual = wk_sub(wk_add(u_t, wk_mul(u, u_x)), wk_mul(u_xx, wk_scalar(0.01 / M_PI)));
    wk_tensor *loss = wk_mean(wk_square(residual), WK_NO_DIMS, false);
    wk_zero_grad(run->optimizer);
    wk_backward(loss);
    return loss;
}

static training start(void)
{
    wk_module *self = wk_module_new("Burgers", sizeof(burgers), NULL);
    burgers *problem = wk_module_state(self);
    if (!problem)
        return (training){0};
    wk_register_module(self, "net", &problem->net, wk_nn_sequential((wk_modules){0}));
    for (int i = 0; i < HIDDEN_LAYERS; i++) {
        wk_module_append(problem->net, wk_nn_linear(i == 0 ? 2 : WIDTH, WIDTH, NULL));
        wk_module_append(problem->net, wk_nn_tanh());
    }
    wk_module_append(problem->net, wk_nn_linear(WIDTH, 1, NULL));
    wk_register_buffer(self, "x", &problem->x,
                       wk_uniform_(wk_empty(WK_DIMS(POINTS, 1), NULL), -1, 1, NULL), true);
    wk_register_buffer(self, "t", &problem->t, wk_rand(WK_DIMS(POINTS, 1), NULL), true);
    wk_module_to(self, WK_FLOAT64);
    /* Five evaluations a step, but for a rare long search. */
    return (training){
        self, .optimizer =
                  wk_lbfgs(wk_parameters(self), WK_OPTS(wk_lbfgs_opts, .max_iter = 4, .max_eval = 5,
                                                        .history_size = 50, .strong_wolfe = true))};
}

static double step(training *run)
{
    return wk_step_with(run->optimizer, closure, run);
}

const ported_model pinn = {"pinn", start, step};
