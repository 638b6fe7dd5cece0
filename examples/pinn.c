/* A physics-informed network. It learns a damped oscillator's motion from its equation alone,
 *
 *     u'' + 2 d u' + w^2 u = 0,   u(0) = 1,   u'(0) = 0,
 *
 * through a loss that holds the network's own second derivative. */
#include <math.h>
#include <stdio.h>
#include <wick/wick.h>

static const double damping = 0.5, frequency = 4.0, duration = 2.0;

/* u = 1 + t^2 net(t) meets both initial conditions whatever the weights are. */
static wk_tensor *position(wk_module *net, wk_tensor *t)
{
    return wk_add(wk_scalar(1), wk_mul(wk_square(t), wk_forward(net, t)));
}

/* Each u depends on its own t alone, so the gradient of their sum holds every du/dt. */
static wk_tensor *derivative(wk_tensor *u, wk_tensor *t)
{
    wk_tensors grads = wk_autograd_grad(WK_TENSORS(wk_sum(u, WK_NO_DIMS, false)), WK_TENSORS(t),
                                        WK_OPTS(wk_backward_opts, .create_graph = true));
    return wk_tensor_at(grads, 0);
}

static wk_tensor *equation_loss(wk_module *net, wk_tensor *t)
{
    wk_tensor *u = position(net, t);
    wk_tensor *velocity = derivative(u, t);
    wk_tensor *residual = wk_add_alpha(wk_add_alpha(derivative(velocity, t), velocity, 2 * damping),
                                       u, frequency * frequency);
    return wk_mean(wk_square(residual), WK_NO_DIMS, false);
}

static wk_tensor *exact_position(wk_tensor *t)
{
    double damped = sqrt(frequency * frequency - damping * damping);
    wk_tensor *phase = wk_mul(t, wk_scalar(damped));
    wk_tensor *wave = wk_add_alpha(wk_cos(phase), wk_sin(phase), damping / damped);
    return wk_mul(wk_exp(wk_mul(t, wk_scalar(-damping))), wave);
}

int main(void)
{
    enum {
        STEPS = 5000,
        WIDTH = 32
    };
    wk_scope *program = wk_scope_open();
    wk_seed(0);
    wk_module *first = wk_nn_linear(1, WIDTH, NULL);
    wk_module *second = wk_nn_linear(WIDTH, WIDTH, NULL);
    wk_module *last = wk_nn_linear(WIDTH, 1, NULL);
    wk_module *net = wk_nn_sequential(WK_MODULES(first, wk_nn_tanh(), second, wk_nn_tanh(), last));
    wk_optimizer *adam = wk_adam(wk_parameters(net), WK_OPTS(wk_adam_opts, .lr = 0.01));
    wk_schedule *schedule = wk_cosine_annealing_lr(adam, STEPS, 0);

    for (int step = 0; step < STEPS && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *t = wk_mul(wk_rand(WK_DIMS(128, 1), NULL), wk_scalar(duration));
        wk_tensor *loss = equation_loss(net, wk_requires_grad_(t, true));
        wk_zero_grad(adam);
        wk_backward(loss);
        wk_step(adam);
        wk_schedule_step(schedule);
        if (step % 1000 == 0)
            printf("step %d: loss %.5f\n", step, wk_item(loss));
        wk_scope_close(scope);
    }

    wk_tensor *t = wk_unsqueeze(wk_linspace(0, duration, 1000, NULL), 1);
    wk_tensor *error = wk_max(wk_abs(wk_sub(position(net, t), exact_position(t))));
    printf("largest error against the exact solution: %.5f\n", wk_item(error));
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
