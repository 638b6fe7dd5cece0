/* L-BFGS, on all parameters as one flat vector.
 *
 * The history is the last move and the gradient before it, then for each remembered move the change
 * of the gradient, the move, and their product. A step works on a copy of that list, and never
 * changes its tensors, so that a step which fails leaves it as it was. */
#include <math.h>
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/matmul.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "optim/line_search.h"
#include "optim/optimizer.h"

enum {
    MAX_ITER = 1,
    MAX_EVAL,
    TOLERANCE_GRAD,
    TOLERANCE_CHANGE,
    HISTORY_SIZE,
    STRONG_WOLFE
};
enum {
    LAST_MOVE,
    LAST_GRAD,
    FIRST_RECORD
};
enum {
    GRAD_CHANGE,
    MOVE,
    PRODUCT,
    RECORD_SIZE
};

typedef struct lbfgs_run {
    step_run *step;
    const double *options;
    kept_tensors history;
    wk_dtype dtype;
    wk_device device; /* the first parameter's */
    int64_t size;
    int64_t evaluations;
    wk_tensor *origin, *direction; /* of the present line */
} lbfgs_run;

static wk_tensor *part_for(wk_tensor *flat, int64_t offset, const wk_tensor *parameter)
{
    return wk_view(wk_slice(flat, 0, offset, offset + parameter->numel, 1), shape_of(parameter));
}

/* The parameters or their gradients as one vector. A gradient that is absent counts as zeros. */
static wk_tensor *gather(const lbfgs_run *run, bool gradients)
{
    const wk_optimizer *optimizer = run->step->optimizer;
    wk_scope *scope = wk_scope_open();
    wk_tensor *flat = wk_zeros(WK_DIMS(run->size),
                               WK_OPTS(wk_tensor_opts, .dtype = run->dtype, .device = run->device));
    int64_t offset = 0;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        wk_tensor *parameter = optimizer->slots.items[i].parameter;
        wk_tensor *grad = gradients ? wk_grad(parameter) : NULL;
        if (grad || !gradients)
            wk_copy_(part_for(flat, offset, parameter), gradients ? grad : parameter);
        offset += parameter->numel;
    }
    return wk_scope_return(scope, flat);
}

static void move_along_line(const lbfgs_run *run, double t)
{
    const wk_optimizer *optimizer = run->step->optimizer;
    wk_scope *scope = wk_scope_open();
    wk_tensor *flat = wk_add_alpha(run->origin, run->direction, t);
    int64_t offset = 0;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        wk_tensor *parameter = optimizer->slots.items[i].parameter;
        wk_copy_(parameter, part_for(flat, offset, parameter));
        offset += parameter->numel;
    }
    wk_scope_close(scope);
}

static double dot(wk_tensor *a, wk_tensor *b)
{
    return wk_item(wk_dot(a, b));
}

static double norm(wk_tensor *x, double order)
{
    return wk_item(wk_norm(x, order, WK_NO_DIMS, false));
}

static line_point evaluate_at(void *context, double t)
{
    lbfgs_run *run = context;
    move_along_line(run, t);
    run->evaluations++;
    wk_tensor *grad = step_evaluate(run->step) ? gather(run, true) : NULL;
    return (line_point){t, run->step->loss, grad ? dot(grad, run->direction) : NAN, grad};
}

static int64_t record_count(const lbfgs_run *run)
{
    return ((int64_t)run->history.count - FIRST_RECORD) / RECORD_SIZE;
}

static wk_tensor **record_at(const lbfgs_run *run, int64_t index)
{
    return run->history.items + FIRST_RECORD + index * RECORD_SIZE;
}

/* A move along which the loss does not curve upwards would spoil the estimate, and is left out. */
static void remember_last_move(lbfgs_run *run, wk_tensor *grad)
{
    wk_tensor *move = run->history.items[LAST_MOVE];
    wk_tensor *change = wk_sub(grad, run->history.items[LAST_GRAD]);
    wk_tensor *product = wk_dot(change, move);
    if (!(wk_item(product) > 1e-10))
        return;
    while ((double)record_count(run) >= run->options[HISTORY_SIZE]) {
        for (int k = 0; k < RECORD_SIZE; k++)
            release(record_at(run, 0)[k]);
        run->history.count -= RECORD_SIZE;
        memmove(record_at(run, 0), record_at(run, 1),
                (run->history.count - FIRST_RECORD) * sizeof(wk_tensor *));
    }
    wk_tensor *record[RECORD_SIZE] = {change, move, product};
    for (int k = 0; k < RECORD_SIZE; k++)
        kept_tensors_add(&run->history, record[k]);
}

/* The two-loop recursion: minus the gradient, times the estimate of the inverse Hessian. */
static wk_tensor *find_direction(const lbfgs_run *run, wk_tensor *grad)
{
    int64_t count = run->history.count > 0 ? record_count(run) : 0;
    double *shares = scope_allocate((size_t)count, sizeof *shares);
    wk_tensor *direction = wk_neg(grad);
    if (!shares || count == 0)
        return direction;
    for (int64_t i = count - 1; i >= 0; i--) {
        wk_tensor **record = record_at(run, i);
        shares[i] = dot(record[MOVE], direction) / wk_item(record[PRODUCT]);
        wk_add_alpha_(direction, record[GRAD_CHANGE], -shares[i]);
    }
    wk_tensor **newest = record_at(run, count - 1);
    wk_mul_(direction,
            wk_scalar(wk_item(newest[PRODUCT]) / dot(newest[GRAD_CHANGE], newest[GRAD_CHANGE])));
    for (int64_t i = 0; i < count; i++) {
        wk_tensor **record = record_at(run, i);
        wk_add_alpha_(direction, record[MOVE],
                      shares[i] - dot(record[GRAD_CHANGE], direction) / wk_item(record[PRODUCT]));
    }
    return direction;
}

static void note_move(lbfgs_run *run, double t, wk_tensor *grad)
{
    wk_tensor *move = wk_mul(run->direction, wk_scalar(t));
    if (run->history.count == 0) {
        kept_tensors_add(&run->history, move);
        kept_tensors_add(&run->history, grad);
    } else {
        replace_retained(&run->history.items[LAST_MOVE], move);
        replace_retained(&run->history.items[LAST_GRAD], grad);
    }
}

/* One iteration from `at`, which it moves. Returns whether another is worth making. */
static bool iterate(lbfgs_run *run, line_point *at, bool is_last)
{
    const double *options = run->options;
    double t = options[OPTION_LR];
    if (run->history.count == 0)
        t *= fmin(1, 1 / norm(at->grad, 1));
    else
        remember_last_move(run, at->grad);
    run->direction = find_direction(run, at->grad);
    run->origin = gather(run, false);
    line_point start = {0, at->loss, dot(at->grad, run->direction), at->grad};
    double reach = norm(run->direction, INFINITY);
    bool descends = !(start.slope > -options[TOLERANCE_CHANGE]);

    line_point end = {.t = t};
    if (descends && options[STRONG_WOLFE] != 0) {
        line_search search = {evaluate_at, run, start, 1e-9 / reach,
                              (int64_t)fmin(options[MAX_EVAL], 1e18) - run->evaluations};
        end = search_strong_wolfe(&search, t);
        move_along_line(run, end.t);
    } else if (descends && is_last) {
        move_along_line(run, t);
    } else if (descends) {
        end = evaluate_at(run, t);
    }
    note_move(run, end.t, start.grad);
    *at = end;
    return end.grad && !failed() && !is_last && (double)run->evaluations < options[MAX_EVAL] &&
           !(norm(end.grad, INFINITY) <= options[TOLERANCE_GRAD]) &&
           !(fabs(end.t) * reach <= options[TOLERANCE_CHANGE]) &&
           !(fabs(end.loss - start.loss) < options[TOLERANCE_CHANGE]);
}

/* The history may come from a state dict, so it is checked. */
static bool begin_run(lbfgs_run *run)
{
    const wk_optimizer *optimizer = run->step->optimizer;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        run->size += optimizer->slots.items[i].parameter->numel;
        if (optimizer->slots.items[i].parameter->dtype == WK_FLOAT64)
            run->dtype = WK_FLOAT64;
    }
    size_t count = optimizer->history.count;
    bool fits = count == 0 || count % RECORD_SIZE == FIRST_RECORD;
    for (size_t i = 0; fits && i < count; i++) {
        wk_tensor *x = optimizer->history.items[i];
        bool is_product = i >= FIRST_RECORD && (i - FIRST_RECORD) % RECORD_SIZE == PRODUCT;
        fits = dims_equal(shape_of(x), is_product ? WK_NO_DIMS : WK_DIMS(run->size));
        kept_tensors_add(&run->history, following(x, run->dtype, run->device));
    }
    if (!fits)
        record_error(WK_ERROR_SHAPE, "the history does not fit the %" PRId64 " parameters",
                     run->size);
    return !failed() && run->size > 0;
}

static void update_lbfgs(step_run *step)
{
    wk_optimizer *optimizer = step->optimizer;
    lbfgs_run run = {step, optimizer->groups.items[0].options, .dtype = WK_FLOAT32,
                     .device = optimizer->slots.items[0].parameter->device, .evaluations = 1};
    line_point at = {.loss = step->loss, .grad = begin_run(&run) ? gather(&run, true) : NULL};
    bool goes_on = at.grad && !(norm(at.grad, INFINITY) <= run.options[TOLERANCE_GRAD]);
    for (int64_t i = 1; goes_on && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *previous = at.grad;
        goes_on = iterate(&run, &at, (double)i >= run.options[MAX_ITER]);
        at.grad = wk_scope_return(scope, at.grad);
        wk_drop(previous);
    }
    if (!failed() && !step->skipped) {
        kept_tensors old = optimizer->history;
        optimizer->history = run.history;
        run.history = old;
    }
    kept_tensors_free(&run.history);
}

static const optimizer_kind lbfgs_kind = {
    "L-BFGS",
    {{"lr", NOT_NEGATIVE},
     {"max_iter", POSITIVE_COUNT},
     {"max_eval", POSITIVE_COUNT},
     {"tolerance_grad", NOT_NEGATIVE},
     {"tolerance_change", NOT_NEGATIVE},
     {"history_size", POSITIVE_COUNT},
     {"strong_wolfe", FLAG}},
    .update_may_fail = true,
    .update_together = update_lbfgs,
};

void wk_lbfgs_opts_init(wk_lbfgs_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_lbfgs_opts, opts, size, .lr = 1, .max_iter = 20, .max_eval = -1,
                 .tolerance_grad = 1e-7, .tolerance_change = 1e-9, .history_size = 100);
}

wk_optimizer *wk_lbfgs(wk_tensors parameters, const wk_lbfgs_opts *opts)
{
    API_CALL;
    wk_lbfgs_opts o = READ_OPTS(wk_lbfgs_opts, opts);
    double max_eval = o.max_eval == -1 ? floor((double)o.max_iter * 5 / 4) : (double)o.max_eval;
    double options[] = {o.lr,
                        (double)o.max_iter,
                        max_eval,
                        o.tolerance_grad,
                        o.tolerance_change,
                        (double)o.history_size,
                        o.strong_wolfe};
    return optimizer_new(&lbfgs_kind, parameters, options);
}
