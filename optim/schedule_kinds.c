/* The schedules. Each gives a step's rate from the one before, by the formula that PyTorch uses. */
#include <math.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "optim/schedule.h"

static bool check_not_negative(double value, const char *name)
{
    return check_between(value, 0, INFINITY, name);
}

static bool check_positive(double value, const char *name)
{
    return (value > 0 && isfinite(value)) ||
           fail(WK_ERROR_ARGUMENT, "%s is %g, and must be positive and finite", name, value);
}

typedef struct decay_settings {
    double gamma;
    int64_t period; /* or 0 if there are milestones */
    int64_t milestone_count;
    int64_t milestones[];
} decay_settings;

static double decay_rate(const void *settings, int64_t step, const param_group *group)
{
    const decay_settings *s = settings;
    double rate = group->options[OPTION_LR];
    for (int64_t i = 0; i < s->milestone_count; i++)
        rate *= s->milestones[i] == step ? s->gamma : 1;
    return s->period > 0 && step > 0 && step % s->period == 0 ? rate * s->gamma : rate;
}

static const schedule_kind decay_kind = {.rate = decay_rate};

wk_schedule *wk_step_lr(wk_optimizer *optimizer, int64_t step_size, double gamma)
{
    API_CALL;
    if (!check_positive((double)step_size, "step_size") || !check_not_negative(gamma, "gamma"))
        return NULL;
    decay_settings s = {.gamma = gamma, .period = step_size};
    return lr_schedule_start(lr_schedule_new(optimizer, &decay_kind, &s, sizeof s));
}

wk_schedule *wk_exponential_lr(wk_optimizer *optimizer, double gamma)
{
    API_CALL;
    return wk_step_lr(optimizer, 1, gamma);
}

wk_schedule *wk_multi_step_lr(wk_optimizer *optimizer, const int64_t *milestones, int64_t count,
                              double gamma)
{
    API_CALL;
    if (!check_between((double)count, 0, 1e8, "count") || (count > 0 && !PRESENT(milestones)) ||
        !check_not_negative(gamma, "gamma"))
        return NULL;
    wk_schedule *self = lr_schedule_new(
        optimizer, &decay_kind, NULL, sizeof(decay_settings) + (size_t)count * sizeof *milestones);
    if (!self)
        return NULL;
    decay_settings *s = (void *)self->settings;
    s->gamma = gamma;
    for (; s->milestone_count < count; s->milestone_count++)
        s->milestones[s->milestone_count] = milestones[s->milestone_count];
    return lr_schedule_start(self);
}

typedef struct cosine_settings {
    int64_t t_max;
    double eta_min;
} cosine_settings;

static double cosine_rate(const void *settings, int64_t step, const param_group *group)
{
    const cosine_settings *s = settings;
    double rate = group->options[OPTION_LR], angle = M_PI / (double)s->t_max;
    if (step == 0)
        return rate;
    /* From the lowest point, the rate before says nothing of how far to rise. */
    if ((step - 1) % s->t_max == 0 && (step - 1) / s->t_max % 2 == 1)
        return rate + (group->initial_lr - s->eta_min) * (1 - cos(angle)) / 2;
    double ratio = (1 + cos(angle * (double)step)) / (1 + cos(angle * (double)(step - 1)));
    return ratio * (rate - s->eta_min) + s->eta_min;
}

wk_schedule *wk_cosine_annealing_lr(wk_optimizer *optimizer, int64_t t_max, double eta_min)
{
    API_CALL;
    static const schedule_kind kind = {.rate = cosine_rate};
    if (!check_positive((double)t_max, "t_max") || !check_not_negative(eta_min, "eta_min"))
        return NULL;
    cosine_settings s = {t_max, eta_min};
    return lr_schedule_start(lr_schedule_new(optimizer, &kind, &s, sizeof s));
}

typedef struct linear_settings {
    double start, end;
    int64_t total;
} linear_settings;

static double linear_factor(const linear_settings *s, int64_t step)
{
    return step >= s->total ? s->end
                            : s->start + (s->end - s->start) * (double)step / (double)s->total;
}

static double linear_rate(const void *settings, int64_t step, const param_group *group)
{
    const linear_settings *s = settings;
    double rate = group->options[OPTION_LR];
    if (step > s->total)
        return rate;
    return rate * linear_factor(s, step) / (step > 0 ? linear_factor(s, step - 1) : 1);
}

wk_schedule *wk_linear_lr(wk_optimizer *optimizer, double start_factor, double end_factor,
                          int64_t total_iters)
{
    API_CALL;
    static const schedule_kind kind = {.rate = linear_rate};
    if (!check_positive(start_factor, "start_factor") ||
        !check_between(start_factor, 0, 1, "start_factor") ||
        !check_between(end_factor, 0, 1, "end_factor") ||
        !check_not_negative((double)total_iters, "total_iters"))
        return NULL;
    linear_settings s = {start_factor, end_factor, total_iters};
    return lr_schedule_start(lr_schedule_new(optimizer, &kind, &s, sizeof s));
}

typedef struct lambda_settings {
    wk_lr_function factor;
    user_data user;
} lambda_settings;

static void destroy_lambda(void *settings)
{
    const lambda_settings *s = settings;
    USER_CALLBACK;
    free_user_data(s->user);
}

static void move_lambda(const void *settings, const schedule_move *move)
{
    const lambda_settings *s = settings;
    USER_CALLBACK;
    double factor = s->factor(move->step, s->user.pointer);
    for (size_t i = 0; i < move->group_count; i++)
        move->groups[i].options[OPTION_LR] = move->groups[i].initial_lr * factor;
}

wk_schedule *wk_lambda_lr(wk_optimizer *optimizer, wk_lr_function factor, void *user,
                          wk_destructor destroy)
{
    API_CALL;
    static const schedule_kind kind = {
        .move = move_lambda, .sets_rates = true, .destroy = destroy_lambda};
    lambda_settings s = {factor, {user, destroy}};
    wk_schedule *self =
        FUNCTION_PRESENT(factor) ? lr_schedule_new(optimizer, &kind, &s, sizeof s) : NULL;
    if (!self)
        destroy_lambda(&s);
    return lr_schedule_start(self);
}

typedef struct one_cycle_settings {
    wk_one_cycle_opts opts;
    int64_t total;
    int momentum_option; /* or -1 */
} one_cycle_settings;

/* A corner of the cycle. The rate is a multiple of the initial one. */
typedef struct cycle_point {
    double step, rate, momentum;
} cycle_point;

static cycle_point point_in_cycle(const one_cycle_settings *s, double step)
{
    const wk_one_cycle_opts *o = &s->opts;
    double rise = o->pct_start * (double)s->total - 1;
    cycle_point from = {0, 1, o->max_momentum};
    cycle_point to = {rise, o->div_factor, o->base_momentum};
    if (step > to.step && o->three_phase) {
        from = to;
        to = (cycle_point){2 * rise, 1, o->max_momentum};
    }
    if (step > to.step) {
        from = to;
        to = (cycle_point){(double)s->total - 1, 1 / o->final_div_factor, o->max_momentum};
    }
    double done = to.step > from.step ? (step - from.step) / (to.step - from.step) : 1;
    if (!o->linear)
        done = (1 - cos(M_PI * done)) / 2;
    /* A line's last step, which no update uses, would overshoot. */
    done = fmin(done, 1);
    return (cycle_point){step, from.rate + (to.rate - from.rate) * done,
                         from.momentum + (to.momentum - from.momentum) * done};
}

static void move_one_cycle(const void *settings, const schedule_move *move)
{
    const one_cycle_settings *s = settings;
    if (move->step > s->total)
        record_error(WK_ERROR_ARGUMENT, "the cycle has only %" PRId64 " steps", s->total);
    cycle_point point = point_in_cycle(s, (double)move->step);
    for (size_t i = 0; i < move->group_count; i++) {
        move->groups[i].options[OPTION_LR] = move->groups[i].initial_lr * point.rate;
        if (s->momentum_option >= 0)
            move->groups[i].options[s->momentum_option] = point.momentum;
    }
}

void wk_one_cycle_opts_init(wk_one_cycle_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_one_cycle_opts, opts, size, .pct_start = 0.3, .div_factor = 25,
                 .final_div_factor = 1e4, .base_momentum = 0.85, .max_momentum = 0.95,
                 .cycle_momentum = true);
}

wk_schedule *wk_one_cycle_lr(wk_optimizer *optimizer, double max_lr, int64_t total_steps,
                             const wk_one_cycle_opts *opts)
{
    API_CALL;
    static const schedule_kind kind = {.move = move_one_cycle, .sets_rates = true};
    wk_one_cycle_opts o = READ_OPTS(wk_one_cycle_opts, opts);
    if (!READY(optimizer) || !check_not_negative(max_lr, "max_lr") ||
        !check_positive((double)total_steps, "total_steps") ||
        !check_between(o.pct_start, 0, 1, "pct_start") ||
        !check_positive(o.div_factor, "div_factor") ||
        !check_positive(o.final_div_factor, "final_div_factor") ||
        !check_between(o.base_momentum, 0, 1, "base_momentum") ||
        !check_between(o.max_momentum, 0, 1, "max_momentum"))
        return NULL;
    int momentum = optimizer_find_option(optimizer, "beta1");
    if (momentum < 0)
        momentum = optimizer_find_option(optimizer, "momentum");
    if (o.cycle_momentum && momentum < 0)
        return fail_null(WK_ERROR_ARGUMENT, "%s has no momentum; turn cycle_momentum off",
                         optimizer->kind->name);
    if (o.cycle_momentum && (!optimizer_check_value(optimizer, NULL, momentum, o.base_momentum) ||
                             !optimizer_check_value(optimizer, NULL, momentum, o.max_momentum)))
        return NULL;
    double first_rate = optimizer->groups.items[0].options[OPTION_LR];
    if (o.keep_ratios && !check_positive(first_rate, "the first group's rate"))
        return NULL;

    one_cycle_settings s = {o, total_steps, o.cycle_momentum ? momentum : -1};
    wk_schedule *self = lr_schedule_new(optimizer, &kind, &s, sizeof s);
    for (size_t i = 0; self && i < optimizer->groups.count; i++) {
        param_group *group = &optimizer->groups.items[i];
        double ratio = o.keep_ratios ? group->options[OPTION_LR] / first_rate : 1;
        group->initial_lr = max_lr * ratio / o.div_factor;
    }
    return lr_schedule_start(self);
}

enum {
    BEST,
    BAD_STEPS,
    COOLDOWN_LEFT
};

static bool is_better(const wk_plateau_opts *o, double metric, double best)
{
    double margin = o->maximize ? o->threshold : -o->threshold;
    double bar = o->absolute ? best + margin : best * (1 + margin);
    return o->maximize ? metric > bar : metric < bar;
}

/* Counts a step, and returns whether it ends the patience. */
static bool is_on_plateau(const wk_plateau_opts *o, double metric, double *counters)
{
    counters[BAD_STEPS]++;
    if (is_better(o, metric, counters[BEST])) {
        counters[BEST] = metric;
        counters[BAD_STEPS] = 0;
    }
    if (counters[COOLDOWN_LEFT] > 0) {
        counters[COOLDOWN_LEFT]--;
        counters[BAD_STEPS] = 0;
    }
    if (counters[BAD_STEPS] <= (double)o->patience)
        return false;
    counters[COOLDOWN_LEFT] = (double)o->cooldown;
    counters[BAD_STEPS] = 0;
    return true;
}

static void move_plateau(const void *settings, const schedule_move *move)
{
    const wk_plateau_opts *o = settings;
    if (move->step == 0) {
        move->counters[BEST] = o->maximize ? -INFINITY : INFINITY;
    } else if (!move->metric) {
        record_error(WK_ERROR_ARGUMENT, "the schedule needs a metric; use wk_schedule_step_with");
    } else if (is_on_plateau(o, *move->metric, move->counters)) {
        for (size_t i = 0; i < move->group_count; i++) {
            double *rate = &move->groups[i].options[OPTION_LR];
            double lower = fmax(*rate * o->factor, o->min_lr);
            if (*rate - lower > o->eps)
                *rate = lower;
        }
    }
}

void wk_plateau_opts_init(wk_plateau_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_plateau_opts, opts, size, .factor = 0.1, .patience = 10, .threshold = 1e-4,
                 .eps = 1e-8);
}

wk_schedule *wk_reduce_lr_on_plateau(wk_optimizer *optimizer, const wk_plateau_opts *opts)
{
    API_CALL;
    static const schedule_kind kind = {.move = move_plateau,
                                       .counters = {"best", "num_bad_epochs", "cooldown_counter"}};
    wk_plateau_opts o = READ_OPTS(wk_plateau_opts, opts);
    if (!(o.factor >= 0 && o.factor < 1))
        return fail_null(WK_ERROR_ARGUMENT, "factor is %g, and must be at least 0 and below 1",
                         o.factor);
    if (!check_not_negative((double)o.patience, "patience") ||
        !check_not_negative(o.threshold, "threshold") ||
        !check_not_negative((double)o.cooldown, "cooldown") ||
        !check_not_negative(o.min_lr, "min_lr") || !check_not_negative(o.eps, "eps"))
        return NULL;
    return lr_schedule_start(lr_schedule_new(optimizer, &kind, &o, sizeof o));
}
