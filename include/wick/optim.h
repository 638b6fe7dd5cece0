/* Optimizers. A training step is
 *
 *     wk_zero_grad(optimizer);
 *     wk_backward(loss);
 *     wk_step(optimizer);
 *
 * An optimizer holds its parameters in named groups. The one that its constructor makes is called
 * "default", and may be empty. Parameters are floating leaves, and none is held twice. Each group
 * has its own value of every option, under the name of the field in the constructor's option
 * struct. One thread uses an optimizer at a time. */
#ifndef WICK_OPTIM_H
#define WICK_OPTIM_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_optimizer wk_optimizer;

/* The optimizers ----------------------------------------------------------------------------- */

/* Their state has the dtype of its parameter, or float32 for the half types. Unless it says
 * otherwise, an option is finite and not negative. `maximize` climbs the gradient. */

typedef struct wk_sgd_opts {
    size_t struct_size;
    double lr;           /* 0.001 */
    double momentum;     /* 0 */
    double dampening;    /* 0: the share of the gradient that is kept out of the momentum */
    double weight_decay; /* 0: this share of the parameter is added to its gradient */
    bool nesterov;       /* false: it needs a momentum, and no dampening */
    bool maximize;       /* false */
} wk_sgd_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_sgd_opts_init(wk_sgd_opts *opts, size_t size);

/* Stochastic gradient descent. */
wk_optimizer *wk_sgd(wk_tensors parameters, const wk_sgd_opts *opts);

typedef struct wk_adam_opts {
    size_t struct_size;
    double lr;           /* 0.001 */
    double beta1;        /* 0.9, below 1: the decay of the average gradient */
    double beta2;        /* 0.999, below 1: the decay of the average square */
    double eps;          /* 1e-8: added to the root of the average square */
    double weight_decay; /* 0: this share of the parameter is added to its gradient */
    bool amsgrad;        /* false: use the largest average square so far */
    bool maximize;       /* false */
} wk_adam_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_adam_opts_init(wk_adam_opts *opts, size_t size);

/* Adam. */
wk_optimizer *wk_adam(wk_tensors parameters, const wk_adam_opts *opts);

typedef struct wk_adamw_opts {
    size_t struct_size;
    double lr;           /* 0.001 */
    double beta1;        /* 0.9, below 1 */
    double beta2;        /* 0.999, below 1 */
    double eps;          /* 1e-8 */
    double weight_decay; /* 0.01: the parameter loses lr times this share in each step */
    bool amsgrad;        /* false */
    bool maximize;       /* false */
} wk_adamw_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_adamw_opts_init(wk_adamw_opts *opts, size_t size);

/* Adam with decoupled weight decay. */
wk_optimizer *wk_adamw(wk_tensors parameters, const wk_adamw_opts *opts);

typedef struct wk_rmsprop_opts {
    size_t struct_size;
    double lr;           /* 0.01 */
    double alpha;        /* 0.99: the decay of the average square */
    double eps;          /* 1e-8: added to its root */
    double weight_decay; /* 0 */
    double momentum;     /* 0 */
    bool centered;       /* false: divide by the gradient's deviation */
    bool maximize;       /* false */
} wk_rmsprop_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_rmsprop_opts_init(wk_rmsprop_opts *opts, size_t size);

/* RMSprop. */
wk_optimizer *wk_rmsprop(wk_tensors parameters, const wk_rmsprop_opts *opts);

typedef struct wk_adagrad_opts {
    size_t struct_size;
    double lr;                        /* 0.01 */
    double lr_decay;                  /* 0: the rate is divided by 1 + this * the steps so far */
    double weight_decay;              /* 0 */
    double initial_accumulator_value; /* 0: where the sum of squares starts */
    double eps;                       /* 1e-10: added to its root */
    bool maximize;                    /* false */
} wk_adagrad_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_adagrad_opts_init(wk_adagrad_opts *opts, size_t size);

/* Adagrad. */
wk_optimizer *wk_adagrad(wk_tensors parameters, const wk_adagrad_opts *opts);

typedef struct wk_lbfgs_opts {
    size_t struct_size;
    double lr;               /* 1 */
    int64_t max_iter;        /* 20: iterations in one step */
    int64_t max_eval;        /* -1, for max_iter * 5 / 4: evaluations after which a step ends */
    double tolerance_grad;   /* 1e-7: a step ends when no gradient is larger */
    double tolerance_change; /* 1e-9: or when the loss or the parameters change by less */
    int64_t history_size; /* 100: the moves that are remembered, each at twice the model's size */
    bool strong_wolfe;    /* false: search along each direction for a good step length */
} wk_lbfgs_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_lbfgs_opts_init(wk_lbfgs_opts *opts, size_t size);

/* L-BFGS. It has one group, and steps through wk_step_with alone. */
wk_optimizer *wk_lbfgs(wk_tensors parameters, const wk_lbfgs_opts *opts);

/* Stepping ----------------------------------------------------------------------------------- */

/* Forgets the gradients of all parameters. It works while an error is pending. */
void wk_zero_grad(wk_optimizer *optimizer);

/* Updates each parameter that has a gradient. A step that fails before its post hooks changes no
 * weight and none of the optimizer's state. */
wk_status wk_step(wk_optimizer *optimizer);

/* Zeroes the gradients, computes the loss, calls wk_backward on it, and returns it. */
typedef wk_tensor *(*wk_closure)(void *user);

/* A step that calls `closure`, in a scope of its own, for the gradients: once, or for L-BFGS as
 * often as it needs. Returns the first loss, or NaN on failure. */
double wk_step_with(wk_optimizer *optimizer, wk_closure closure, void *user);

/* Moves the present gradients into a sum, which wk_zero_grad leaves alone. The next step adds the
 * sum to whatever gradients there are by then, and so ends it. */
wk_status wk_sum_grad(wk_optimizer *optimizer);

/* Forgets that sum. It works while an error is pending. */
void wk_clear_grad_sum(wk_optimizer *optimizer);

/* Groups and options ------------------------------------------------------------------------- */

/* Adds a group under a new name. Its options start as those given to the constructor. */
wk_status wk_add_param_group(wk_optimizer *optimizer, const char *name, wk_tensors parameters);

/* The number of groups, or -1 on failure. */
int64_t wk_param_group_count(const wk_optimizer *optimizer);

/* The name of a group, which lives as long as the optimizer. */
const char *wk_param_group_name(const wk_optimizer *optimizer, int64_t index);

/* The parameters of a group, or with NULL, of all groups. */
wk_tensors wk_optimizer_parameters(const wk_optimizer *optimizer, const char *group);

/* Sets an option, such as "lr", of a group, or with NULL, of all groups. A bool is 0 or 1. */
wk_status wk_set_option(wk_optimizer *optimizer, const char *group, const char *option,
                        double value);

/* An option of a group, or with NULL, of the first. It is NaN on failure. */
double wk_get_option(const wk_optimizer *optimizer, const char *group, const char *option);

/* Hooks -------------------------------------------------------------------------------------- */

/* Hooks run in the order of their registration, in the step's scope and with recording off. A step
 * ends the sum of wk_sum_grad, runs the exchange hooks, the pre hooks and the commit hooks, updates
 * the parameters, and runs the post hooks. L-BFGS runs the first two kinds after each call of its
 * closure. Each function that adds a hook returns its id, or 0 on failure. */

typedef enum wk_step_choice {
    WK_STEP_CONTINUE = 0,
    WK_STEP_SKIP = 1, /* no later pre or post hook runs, and nothing is updated */
} wk_step_choice;

/* It sees, and may change, the gradients that will be applied. */
typedef wk_step_choice (*wk_step_pre_hook)(wk_optimizer *optimizer, void *user);

/* It sees the updated parameters. */
typedef void (*wk_step_post_hook)(wk_optimizer *optimizer, void *user);

/* It makes the gradients final, as by averaging them over processes. It runs even while an error is
 * pending, so that a failed process can tell the others. `loss` is the closure's, which it may
 * change, or NULL in a step that has none. */
typedef void (*wk_step_exchange_hook)(wk_optimizer *optimizer, double *loss, void *user);

/* The last word before the update, when all memory for it has been found. It runs even while an
 * error is pending or `choice` is to skip, so that processes can all update or all refrain. */
typedef wk_step_choice (*wk_step_commit_hook)(wk_optimizer *optimizer, wk_step_choice choice,
                                              void *user);

/* Adds a hook that runs before the update. */
int64_t wk_register_step_pre_hook(wk_optimizer *optimizer, wk_step_pre_hook hook, void *user,
                                  wk_destructor destroy);

/* Adds a hook that runs after it. */
int64_t wk_register_step_post_hook(wk_optimizer *optimizer, wk_step_post_hook hook, void *user,
                                   wk_destructor destroy);

/* Adds a hook that runs before the pre hooks. */
int64_t wk_register_step_exchange_hook(wk_optimizer *optimizer, wk_step_exchange_hook hook,
                                       void *user, wk_destructor destroy);

/* Adds a hook that runs after the pre hooks. */
int64_t wk_register_step_commit_hook(wk_optimizer *optimizer, wk_step_commit_hook hook, void *user,
                                     wk_destructor destroy);

/* Removes a hook of any kind, also from within a hook. It works while an error is pending. */
void wk_remove_step_hook(wk_optimizer *optimizer, int64_t id);

/* Clipping ----------------------------------------------------------------------------------- */

typedef struct wk_clip_grad_opts {
    size_t struct_size;
    double norm_type;        /* 2: a positive order, or INFINITY */
    bool error_if_nonfinite; /* false: fail, with nothing changed, if the norm is NaN or infinite */
} wk_clip_grad_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_clip_grad_opts_init(wk_clip_grad_opts *opts, size_t size);

/* Scales the gradients so that, as one vector, their norm is at most `max_norm`. Returns the norm
 * that they had, or NaN on failure. */
double wk_clip_grad_norm_(wk_tensors parameters, double max_norm, const wk_clip_grad_opts *opts);

/* Clamps each element of the gradients to [-clip_value, clip_value]. */
wk_status wk_clip_grad_value_(wk_tensors parameters, double clip_value);

/* State -------------------------------------------------------------------------------------- */

/* All that a resumed run needs: each group's options, as "param_groups.default.lr", and each
 * parameter's state, as "state.0.exp_avg". The latter are the live tensors, not copies. */
wk_named_tensors wk_optimizer_state_dict(wk_optimizer *optimizer);

/* Copies such a state from an optimizer of the same kind, groups and shapes. If a key is missing,
 * unexpected or misshapen, the error lists it and nothing changes. */
wk_status wk_optimizer_load_state_dict(wk_optimizer *optimizer, wk_named_tensors state);

/* Optimizers of your own --------------------------------------------------------------------- */

/* What an update function works on. */
typedef struct wk_update {
    wk_tensor *parameter;
    wk_tensor *grad;
    wk_tensors state;  /* in the order of `state_names`; they start as zeros */
    int64_t step;      /* 1 in this parameter's first update */
    const char *group; /* for wk_get_option */
    wk_optimizer *optimizer;
} wk_update;

/* Changes the parameter and its state in place. Recording is off. If it records an error, all
 * parameters and states get their old values back. */
typedef void (*wk_update_function)(const wk_update *update, void *user);

typedef struct wk_option {
    const char *name;
    double value;
} wk_option;

typedef struct wk_custom_optimizer_opts {
    size_t struct_size;
    double lr;                      /* 0.001: the option "lr", which schedules change */
    const wk_option *options;       /* NULL: up to 15 more options, with finite values */
    int option_count;               /* 0 */
    int state_count;                /* 0 */
    const char *const *state_names; /* NULL: up to 8 tensors to keep for each parameter */
} wk_custom_optimizer_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_custom_optimizer_opts_init(wk_custom_optimizer_opts *opts, size_t size);

/* An optimizer that calls `update` for each parameter that has a gradient. Groups, hooks, schedules
 * and state dicts work as for any other. */
wk_optimizer *wk_custom_optimizer(wk_tensors parameters, wk_update_function update, void *user,
                                  wk_destructor destroy, const wk_custom_optimizer_opts *opts);

WK_END_API

#endif
