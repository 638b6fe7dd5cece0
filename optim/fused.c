/* The optimizers whose update is one fused op: SGD, Adam, AdamW, RMSprop and Adagrad. */
#include <math.h>

#include "libtensor/base/options.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/update.h"
#include "optim/optimizer.h"

static const double *options_of(const wk_optimizer *optimizer, const param_slot *slot)
{
    return optimizer->groups.items[slot->group].options;
}

static void apply_update(const op_def *op, const param_slot *slot, wk_tensor *grad,
                         wk_tensor *const *states, const update_attrs *attrs)
{
    apply_multi(op, INPUTS(slot->parameter, grad, states[0], states[1], states[2]), attrs, NULL, 0);
}

enum {
    SGD_MOMENTUM = 1,
    SGD_DAMPENING,
    SGD_WEIGHT_DECAY,
    SGD_NESTEROV,
    SGD_MAXIMIZE
};

static bool check_sgd(const double *options)
{
    return options[SGD_NESTEROV] == 0 ||
           (options[SGD_MOMENTUM] > 0 && options[SGD_DAMPENING] == 0) ||
           fail(WK_ERROR_ARGUMENT, "nesterov needs a momentum and no dampening, not %g and %g",
                options[SGD_MOMENTUM], options[SGD_DAMPENING]);
}

static unsigned sgd_states(const double *options)
{
    return options[SGD_MOMENTUM] != 0;
}

static void update_sgd(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                       wk_tensor *const *states)
{
    const double *options = options_of(optimizer, slot);
    apply_update(&sgd_update_op, slot, grad, states,
                 &(update_attrs){
                     .lr = options[OPTION_LR],
                     .weight_decay = options[SGD_WEIGHT_DECAY],
                     .momentum = options[SGD_MOMENTUM],
                     .dampening = slot->used ? options[SGD_DAMPENING] : 0,
                     .nesterov = options[SGD_NESTEROV] != 0,
                     .maximize = options[SGD_MAXIMIZE] != 0,
                 });
}

static const optimizer_kind sgd_kind = {
    "SGD",
    {{"lr", NOT_NEGATIVE},
     {"momentum", NOT_NEGATIVE},
     {"dampening", NOT_NEGATIVE},
     {"weight_decay", NOT_NEGATIVE},
     {"nesterov", FLAG},
     {"maximize", FLAG}},
    {"momentum_buffer"},
    .check = check_sgd,
    .needed_states = sgd_states,
    .update = update_sgd,
};

void wk_sgd_opts_init(wk_sgd_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_sgd_opts, opts, size, .lr = 1e-3);
}

wk_optimizer *wk_sgd(wk_tensors parameters, const wk_sgd_opts *opts)
{
    API_CALL;
    wk_sgd_opts o = READ_OPTS(wk_sgd_opts, opts);
    double options[] = {o.lr, o.momentum, o.dampening, o.weight_decay, o.nesterov, o.maximize};
    return optimizer_new(&sgd_kind, parameters, options);
}

enum {
    ADAM_BETA1 = 1,
    ADAM_BETA2,
    ADAM_EPS,
    ADAM_WEIGHT_DECAY,
    ADAM_AMSGRAD,
    ADAM_MAXIMIZE
};

static unsigned adam_states(const double *options)
{
    return options[ADAM_AMSGRAD] != 0 ? 7 : 3;
}

static update_attrs adam_attrs(const double *options, const param_slot *slot)
{
    double step = (double)slot->steps + 1;
    return (update_attrs){
        .lr = options[OPTION_LR] / (1 - pow(options[ADAM_BETA1], step)),
        .momentum = options[ADAM_BETA1],
        .square_decay = options[ADAM_BETA2],
        .root_scale = 1 / sqrt(1 - pow(options[ADAM_BETA2], step)),
        .eps = options[ADAM_EPS],
        .maximize = options[ADAM_MAXIMIZE] != 0,
    };
}

static void update_adam(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                        wk_tensor *const *states)
{
    const double *options = options_of(optimizer, slot);
    update_attrs attrs = adam_attrs(options, slot);
    attrs.weight_decay = options[ADAM_WEIGHT_DECAY];
    apply_update(&adam_update_op, slot, grad, states, &attrs);
}

static void update_adamw(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                         wk_tensor *const *states)
{
    const double *options = options_of(optimizer, slot);
    update_attrs attrs = adam_attrs(options, slot);
    attrs.shrink = options[OPTION_LR] * options[ADAM_WEIGHT_DECAY];
    apply_update(&adam_update_op, slot, grad, states, &attrs);
}

#define ADAM_KIND(name, function)                                                           \
    {                                                                                       \
        name, {{"lr", NOT_NEGATIVE},  {"beta1", BELOW_ONE},           {"beta2", BELOW_ONE}, \
               {"eps", NOT_NEGATIVE}, {"weight_decay", NOT_NEGATIVE}, {"amsgrad", FLAG},    \
               {"maximize", FLAG}},                                                         \
            {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"}, .needed_states = adam_states,      \
                                                         .update = (function)               \
    }

static const optimizer_kind adam_kind = ADAM_KIND("Adam", update_adam);
static const optimizer_kind adamw_kind = ADAM_KIND("AdamW", update_adamw);

void wk_adam_opts_init(wk_adam_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_adam_opts, opts, size, .lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8);
}

wk_optimizer *wk_adam(wk_tensors parameters, const wk_adam_opts *opts)
{
    API_CALL;
    wk_adam_opts o = READ_OPTS(wk_adam_opts, opts);
    double options[] = {o.lr, o.beta1, o.beta2, o.eps, o.weight_decay, o.amsgrad, o.maximize};
    return optimizer_new(&adam_kind, parameters, options);
}

void wk_adamw_opts_init(wk_adamw_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_adamw_opts, opts, size, .lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8,
                 .weight_decay = 1e-2);
}

wk_optimizer *wk_adamw(wk_tensors parameters, const wk_adamw_opts *opts)
{
    API_CALL;
    wk_adamw_opts o = READ_OPTS(wk_adamw_opts, opts);
    double options[] = {o.lr, o.beta1, o.beta2, o.eps, o.weight_decay, o.amsgrad, o.maximize};
    return optimizer_new(&adamw_kind, parameters, options);
}

enum {
    RMSPROP_ALPHA = 1,
    RMSPROP_EPS,
    RMSPROP_WEIGHT_DECAY,
    RMSPROP_MOMENTUM,
    RMSPROP_CENTERED,
    RMSPROP_MAXIMIZE
};

static unsigned rmsprop_states(const double *options)
{
    return 1 | (options[RMSPROP_MOMENTUM] != 0 ? 2 : 0) | (options[RMSPROP_CENTERED] != 0 ? 4 : 0);
}

static void update_rmsprop(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                           wk_tensor *const *states)
{
    const double *options = options_of(optimizer, slot);
    apply_update(&rmsprop_update_op, slot, grad, states,
                 &(update_attrs){
                     .lr = options[OPTION_LR],
                     .weight_decay = options[RMSPROP_WEIGHT_DECAY],
                     .momentum = options[RMSPROP_MOMENTUM],
                     .square_decay = options[RMSPROP_ALPHA],
                     .eps = options[RMSPROP_EPS],
                     .maximize = options[RMSPROP_MAXIMIZE] != 0,
                 });
}

static const optimizer_kind rmsprop_kind = {
    "RMSprop",
    {{"lr", NOT_NEGATIVE},
     {"alpha", NOT_NEGATIVE},
     {"eps", NOT_NEGATIVE},
     {"weight_decay", NOT_NEGATIVE},
     {"momentum", NOT_NEGATIVE},
     {"centered", FLAG},
     {"maximize", FLAG}},
    {"square_avg", "momentum_buffer", "grad_avg"},
    .needed_states = rmsprop_states,
    .update = update_rmsprop,
};

void wk_rmsprop_opts_init(wk_rmsprop_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_rmsprop_opts, opts, size, .lr = 1e-2, .alpha = 0.99, .eps = 1e-8);
}

wk_optimizer *wk_rmsprop(wk_tensors parameters, const wk_rmsprop_opts *opts)
{
    API_CALL;
    wk_rmsprop_opts o = READ_OPTS(wk_rmsprop_opts, opts);
    double options[] = {o.lr, o.alpha, o.eps, o.weight_decay, o.momentum, o.centered, o.maximize};
    return optimizer_new(&rmsprop_kind, parameters, options);
}

enum {
    ADAGRAD_LR_DECAY = 1,
    ADAGRAD_WEIGHT_DECAY,
    ADAGRAD_INITIAL_SUM,
    ADAGRAD_EPS,
    ADAGRAD_MAXIMIZE
};

static void update_adagrad(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                           wk_tensor *const *states)
{
    const double *options = options_of(optimizer, slot);
    apply_update(
        &adagrad_update_op, slot, grad, states,
        &(update_attrs){
            .lr = options[OPTION_LR] / (1 + (double)slot->steps * options[ADAGRAD_LR_DECAY]),
            .weight_decay = options[ADAGRAD_WEIGHT_DECAY],
            .square_offset = slot->used ? 0 : options[ADAGRAD_INITIAL_SUM],
            .eps = options[ADAGRAD_EPS],
            .maximize = options[ADAGRAD_MAXIMIZE] != 0,
        });
}

static const optimizer_kind adagrad_kind = {
    "Adagrad",
    {{"lr", NOT_NEGATIVE},
     {"lr_decay", NOT_NEGATIVE},
     {"weight_decay", NOT_NEGATIVE},
     {"initial_accumulator_value", NOT_NEGATIVE},
     {"eps", NOT_NEGATIVE},
     {"maximize", FLAG}},
    {"sum"},
    .update = update_adagrad,
};

void wk_adagrad_opts_init(wk_adagrad_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_adagrad_opts, opts, size, .lr = 1e-2, .eps = 1e-10);
}

wk_optimizer *wk_adagrad(wk_tensors parameters, const wk_adagrad_opts *opts)
{
    API_CALL;
    wk_adagrad_opts o = READ_OPTS(wk_adagrad_opts, opts);
    double options[] = {o.lr,  o.lr_decay, o.weight_decay, o.initial_accumulator_value,
                        o.eps, o.maximize};
    return optimizer_new(&adagrad_kind, parameters, options);
}
