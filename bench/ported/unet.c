/* A U-Net of residual blocks with group norm, which learns to take noise out of images. */
#include "bench/ported/ported.h"

enum {
    BATCH = 4,
    SIDE = 64,
    GROUPS = 8
};

typedef struct residual {
    wk_module *body, *shortcut;
} residual;

typedef struct denoiser {
    wk_module *stem, *down1, *down2, *middle, *up2, *up1, *head;
    wk_tensor *images, *noise;
} denoiser;

static wk_module *conv(int64_t in, int64_t out, int64_t kernel)
{
    return wk_nn_conv2d(in, out, WK_DIMS(kernel),
                        WK_OPTS(wk_conv_opts, .padding = WK_DIMS(kernel / 2)));
}

static wk_module *norm_silu_conv(int64_t in, int64_t out)
{
    return wk_nn_sequential(
        WK_MODULES(wk_nn_group_norm(GROUPS, in, NULL), wk_nn_silu(), conv(in, out, 3)));
}

static wk_tensor *residual_forward(wk_module *self, wk_tensor *x)
{
    const residual *block = wk_module_state(self);
    return wk_add(wk_forward(block->body, x), wk_forward(block->shortcut, x));
}

static wk_module *residual_new(int64_t in, int64_t out)
{
    wk_module *self = wk_module_new("Residual", sizeof(residual),
                                    WK_OPTS(wk_module_opts, .forward = residual_forward));
    residual *block = wk_module_state(self);
    if (!block)
        return NULL;
    wk_module *first = norm_silu_conv(in, out), *second = norm_silu_conv(out, out);
    wk_register_module(self, "body", &block->body, wk_nn_sequential(WK_MODULES(first, second)));
    wk_register_module(self, "shortcut", &block->shortcut,
                       in == out ? wk_nn_identity() : conv(in, out, 1));
    return self;
}

static wk_tensor *halve(wk_tensor *x)
{
    return wk_avg_pool2d(x, WK_DIMS(2), NULL);
}

static wk_tensor *join(wk_tensor *coarse, wk_tensor *fine)
{
    wk_tensor *doubled = wk_interpolate(coarse, WK_OPTS(wk_interpolate_opts, .scale_factor = 2));
    return wk_cat(WK_TENSORS(doubled, fine), 1);
}

static wk_tensor *denoiser_forward(wk_module *self, wk_tensor *x)
{
    const denoiser *net = wk_module_state(self);
    wk_tensor *fine = wk_forward(net->down1, wk_forward(net->stem, x));
    wk_tensor *coarse = wk_forward(net->down2, halve(fine));
    x = wk_forward(net->middle, halve(coarse));
    x = wk_forward(net->up2, join(x, coarse));
    return wk_forward(net->head, wk_forward(net->up1, join(x, fine)));
}

static training start(void)
{
    wk_module *self = wk_module_new("UNet", sizeof(denoiser),
                                    WK_OPTS(wk_module_opts, .forward = denoiser_forward));
    denoiser *net = wk_module_state(self);
    if (!net)
        return (training){0};
    wk_register_module(self, "stem", &net->stem, conv(3, 32, 3));
    wk_register_module(self, "down1", &net->down1, residual_new(32, 32));
    wk_register_module(self, "down2", &net->down2, residual_new(32, 64));
    wk_register_module(self, "middle", &net->middle, residual_new(64, 128));
    wk_register_module(self, "up2", &net->up2, residual_new(128 + 64, 64));
    wk_register_module(self, "up1", &net->up1, residual_new(64 + 32, 32));
    wk_register_module(self, "head", &net->head, norm_silu_conv(32, 3));
    wk_register_buffer(self, "images", &net->images, wk_rand(WK_DIMS(BATCH, 3, SIDE, SIDE), NULL),
                       true);
    wk_register_buffer(self, "noise", &net->noise, wk_randn(WK_DIMS(BATCH, 3, SIDE, SIDE), NULL),
                       true);
    return (training){self, .optimizer = wk_adam(wk_parameters(self), NULL)};
}

static double step(training *run)
{
    const denoiser *net = wk_module_state(run->model);
    if (!net)
        return 0;
    wk_tensor *guess = wk_forward(run->model, wk_add_alpha(net->images, net->noise, 0.5));
    return descend(run->optimizer, wk_mse_loss(guess, net->noise, NULL));
}

const ported_model unet = {"unet", start, step};
