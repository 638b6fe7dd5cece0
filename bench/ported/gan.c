/* A convolutional Wasserstein GAN with a gradient penalty. A step trains the critic, and then the
 * generator. */
#include "bench/ported/ported.h"

enum {
    BATCH = 32,
    SIDE = 32,
    LATENT = 64
};

typedef struct rivals {
    wk_module *generator, *critic;
    wk_tensor *images, *latents, *shares;
} rivals;

static wk_module *generator_new(void)
{
    const wk_conv_opts doubling =
        *WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2), .padding = WK_DIMS(1));
    wk_module *net = wk_nn_sequential(
        WK_MODULES(wk_nn_linear(LATENT, 2048, NULL), wk_nn_unflatten(1, WK_DIMS(128, 4, 4))));
    for (int64_t channels = 128; channels >= 32; channels /= 2) {
        wk_module_append(net, wk_nn_batch_norm2d(channels, NULL));
        wk_module_append(net, wk_nn_relu());
        wk_module_append(net, wk_nn_conv_transpose2d(channels, channels > 32 ? channels / 2 : 3,
                                                     WK_DIMS(4), &doubling));
    }
    wk_module_append(net, wk_nn_tanh());
    return net;
}

static wk_module *critic_new(void)
{
    const wk_conv_opts halving =
        *WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2), .padding = WK_DIMS(1));
    wk_module *net = wk_nn_sequential((wk_modules){0});
    for (int64_t channels = 32; channels <= 128; channels *= 2) {
        wk_module_append(
            net, wk_nn_conv2d(channels > 32 ? channels / 2 : 3, channels, WK_DIMS(4), &halving));
        wk_module_append(net, wk_nn_leaky_relu(0.2));
    }
    wk_module_append(net, wk_nn_flatten(1, -1));
    wk_module_append(net, wk_nn_linear(2048, 1, NULL));
    return net;
}

static wk_optimizer *adam(wk_module *net)
{
    return wk_adam(wk_parameters(net),
                   WK_OPTS(wk_adam_opts, .lr = 1e-4, .beta1 = 0.5, .beta2 = 0.9));
}

static training start(void)
{
    wk_module *self = wk_module_new("Gan", sizeof(rivals), NULL);
    rivals *nets = wk_module_state(self);
    if (!nets)
        return (training){0};
    wk_register_module(self, "generator", &nets->generator, generator_new());
    wk_register_module(self, "critic", &nets->critic, critic_new());
    wk_register_buffer(self, "images", &nets->images, wk_rand(WK_DIMS(BATCH, 3, SIDE, SIDE), NULL),
                       true);
    wk_register_buffer(self, "latents", &nets->latents, wk_randn(WK_DIMS(BATCH, LATENT), NULL),
                       true);
    wk_register_buffer(self, "shares", &nets->shares, wk_rand(WK_DIMS(BATCH, 1, 1, 1), NULL), true);
    return (training){self, adam(nets->generator), adam(nets->critic)};
}

static wk_tensor *mean_score(const rivals *nets, wk_tensor *images)
{
    return wk_mean(wk_forward(nets->critic, images), WK_NO_DIMS, false);
}

static wk_tensor *gradient_penalty(const rivals *nets, wk_tensor *fakes)
{
    wk_tensor *mixed = wk_requires_grad_(wk_lerp(fakes, nets->images, nets->shares), true);
    wk_tensor *total = wk_sum(wk_forward(nets->critic, mixed), WK_NO_DIMS, false);
    wk_tensors grads = wk_autograd_grad(WK_TENSORS(total), WK_TENSORS(mixed),
                                        WK_OPTS(wk_backward_opts, .create_graph = true));
    wk_tensor *slopes = wk_norm(wk_flatten(wk_tensor_at(grads, 0), 1, -1), 2, WK_DIMS(1), false);
    return wk_mean(wk_square(wk_sub(slopes, wk_scalar(1))), WK_NO_DIMS, false);
}

static double step(training *run)
{
    const rivals *nets = wk_module_state(run->model);
    if (!nets)
        return 0;
    wk_tensor *generated = wk_forward(nets->generator, nets->latents),
              *fakes = wk_detach(generated);
    wk_tensor *distance = wk_sub(mean_score(nets, fakes), mean_score(nets, nets->images));
    double loss =
        descend(run->second_optimizer, wk_add_alpha(distance, gradient_penalty(nets, fakes), 10));
    return loss + descend(run->optimizer, wk_neg(mean_score(nets, generated)));
}

const ported_model gan = {"gan", start, step};
