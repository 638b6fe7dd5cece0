/* Schedules, which change the option "lr" of each group of an optimizer.
 *
 * Making one sets the rates for its step 0, and each wk_schedule_step, called after wk_step, moves
 * on by one. Whether that is a batch or an epoch is the caller's choice. As in PyTorch, most
 * multiply the present rate, so several can act on one optimizer. A group's initial rate is the one
 * that it had when a schedule first saw it. A schedule retains its optimizer. */
#ifndef WICK_SCHEDULE_H
#define WICK_SCHEDULE_H

#include <wick/optim.h>

WK_BEGIN_API

typedef struct wk_schedule wk_schedule;

/* Moves on by one step. If it fails, nothing changes. */
wk_status wk_schedule_step(wk_schedule *schedule);

/* The same with a measure of progress, which wk_reduce_lr_on_plateau needs and others ignore. */
wk_status wk_schedule_step_with(wk_schedule *schedule, double metric);

/* The number of steps so far, or -1 on failure. */
int64_t wk_schedule_position(const wk_schedule *schedule);

/* Its counters. The rates are part of the optimizer's state dict. To resume, make the optimizer and
 * the schedule as before, and load both, in any order. A wk_step with only this one loaded is an
 * error. */
wk_named_tensors wk_schedule_state_dict(wk_schedule *schedule);

/* Restores the counters. If a key is missing or unexpected, the error lists it and nothing changes.
 */
wk_status wk_schedule_load_state_dict(wk_schedule *schedule, wk_named_tensors state);

/* Multiplies the rate by `gamma` every `step_size` steps. */
wk_schedule *wk_step_lr(wk_optimizer *optimizer, int64_t step_size, double gamma);

/* Multiplies it by `gamma` at each of `count` steps. */
wk_schedule *wk_multi_step_lr(wk_optimizer *optimizer, const int64_t *milestones, int64_t count,
                              double gamma);

/* Multiplies it by `gamma` at every step. */
wk_schedule *wk_exponential_lr(wk_optimizer *optimizer, double gamma);

/* Lowers it to `eta_min` along half a cosine of `t_max` steps, after which it rises again. */
wk_schedule *wk_cosine_annealing_lr(wk_optimizer *optimizer, int64_t t_max, double eta_min);

/* A warm-up: scales the rate by a factor that goes linearly from `start_factor`, in (0, 1], to
 * `end_factor`, in [0, 1], over `total_iters` steps. */
wk_schedule *wk_linear_lr(wk_optimizer *optimizer, double start_factor, double end_factor,
                          int64_t total_iters);

/* Gives a factor, which is finite and not negative, for a step. */
typedef double (*wk_lr_function)(int64_t step, void *user);

/* Sets the rate to the initial one times `factor` of the step. */
wk_schedule *wk_lambda_lr(wk_optimizer *optimizer, wk_lr_function factor, void *user,
                          wk_destructor destroy);

/* Follows `first` for `milestone` steps, and then `second` from its start and the initial rates, as
 * for a warm-up and then a cosine. The two are new schedules of one optimizer, and from now on are
 * stepped through this one alone. Either can be such a sequence itself. */
wk_schedule *wk_sequential_lr(wk_schedule *first, wk_schedule *second, int64_t milestone);

typedef struct wk_one_cycle_opts {
    size_t struct_size;
    double pct_start;        /* 0.3: the share of the steps in which the rate rises */
    double div_factor;       /* 25: the initial rate is the peak divided by this */
    double final_div_factor; /* 1e4: the last rate is the initial one divided by this */
    double base_momentum;    /* 0.85: the momentum at the peak */
    double max_momentum;     /* 0.95: the momentum at both ends */
    bool cycle_momentum;     /* true: change the option "beta1" or "momentum", which must exist */
    bool linear;             /* false: move along lines, not cosines */
    bool three_phase;        /* false: fall to the initial rate as fast as it rose, then further */
    bool keep_ratios;        /* false: `max_lr` is the first group's peak, and the others' are to it
                                as their present rates are */
} wk_one_cycle_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_one_cycle_opts_init(wk_one_cycle_opts *opts, size_t size);

/* Raises the rate to `max_lr` and lowers it again. A step beyond `total_steps` is an error. */
wk_schedule *wk_one_cycle_lr(wk_optimizer *optimizer, double max_lr, int64_t total_steps,
                             const wk_one_cycle_opts *opts);

typedef struct wk_plateau_opts {
    size_t struct_size;
    double factor;    /* 0.1, below 1: multiplies the rate */
    int64_t patience; /* 10: the steps without improvement that are borne */
    double threshold; /* 1e-4: the share of the best metric by which it must improve */
    int64_t cooldown; /* 0: the steps after a reduction that do not count */
    double min_lr;    /* 0 */
    double eps;       /* 1e-8: a smaller reduction is not made */
    bool maximize;    /* false: a larger metric is better */
    bool absolute;    /* false: the threshold is a difference, not a share */
} wk_plateau_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_plateau_opts_init(wk_plateau_opts *opts, size_t size);

/* Lowers the rate when the metric given to wk_schedule_step_with stops improving. */
wk_schedule *wk_reduce_lr_on_plateau(wk_optimizer *optimizer, const wk_plateau_opts *opts);

WK_END_API

#endif
