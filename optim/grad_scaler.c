/* Loss scaling, as two hooks of each optimizer's step. */
#include <float.h>
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/creation.h>
#include <wick/grad_scaler.h>
#include <wick/reduce.h>

#include "autograd/in_place.h"
#include "libtensor/base/options.h"
#include "libtensor/ops/reduce.h"
#include "nn/state_match.h"
#include "optim/entries.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "optim/total_norm.h"

typedef struct scale_state {
    float scale;
    int64_t finite_steps; /* in a row, since the scale last changed */
} scale_state;

/* A round starts with each scaled loss. Whatever steps follow it move the state once. */
struct wk_grad_scaler {
    double growth_factor, backoff_factor;
    int64_t growth_interval;
    scale_state now, at_start; /* of the round, whose gradients have that scale */
    uint64_t round;
    bool overflowed;
};

/* A handle that an optimizer's hooks share. */
typedef struct attachment {
    wk_grad_scaler *scaler;
    uint64_t round;
    size_t unscaled; /* parameters, in that round: a step that failed can be taken again */
} attachment;

void wk_grad_scaler_opts_init(wk_grad_scaler_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_grad_scaler_opts, opts, size, .init_scale = 65536, .growth_factor = 2,
                 .backoff_factor = 0.5, .growth_interval = 2000);
}

static bool take_options(wk_grad_scaler *scaler, wk_grad_scaler_opts o, int64_t finite_steps)
{
    if (!(o.growth_factor > 1 && isfinite(o.growth_factor)))
        return fail(WK_ERROR_ARGUMENT, "growth_factor is %g, and must be finite and above 1",
                    o.growth_factor);
    if (!(o.backoff_factor > 0 && o.backoff_factor < 1))
        return fail(WK_ERROR_ARGUMENT, "backoff_factor is %g, and must be above 0 and below 1",
                    o.backoff_factor);
    if (!check_between(o.init_scale, FLT_MIN, FLT_MAX, "the scale") ||
        !check_between((double)o.growth_interval, 1, 1e15, "growth_interval") ||
        !check_between((double)finite_steps, 0, 1e15, "_growth_tracker"))
        return false;
    scaler->growth_factor = o.growth_factor;
    scaler->backoff_factor = o.backoff_factor;
    scaler->growth_interval = o.growth_interval;
    scaler->now = (scale_state){(float)o.init_scale, finite_steps};
    return true;
}

wk_grad_scaler *wk_grad_scaler_new(const wk_grad_scaler_opts *opts)
{
    API_CALL;
    wk_grad_scaler_opts options = READ_OPTS(wk_grad_scaler_opts, opts);
    wk_grad_scaler *scaler =
        failed() ? NULL : wk_handle_new_of("wk_grad_scaler", sizeof *scaler, NULL);
    return scaler && take_options(scaler, options, 0) ? scaler : NULL;
}

float scaler_begin_round(wk_grad_scaler *scaler)
{
    scaler->round++;
    scaler->at_start = scaler->now;
    scaler->overflowed = false;
    return scaler->now.scale;
}

wk_tensor *wk_scale_loss(wk_grad_scaler *scaler, wk_tensor *loss)
{
    API_CALL;
    if (!READY(scaler, loss) || !check_dtype_in(loss, DTYPES_FLOATING, "the loss"))
        return NULL;
    if (this_thread.tracer)
        return fail_null(
            WK_ERROR_TRACE,
            "the scale changes from step to step, and so cannot be "
            "traced; scale the loss outside the trace, or leave that to a training plan");
    double scale = scaler_begin_round(scaler);
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_mul(at_least_float32(loss), wk_scalar(scale)));
}

double wk_loss_scale(const wk_grad_scaler *scaler)
{
    API_CALL;
    return PRESENT(scaler) ? scaler->now.scale : NAN;
}

/* It comes before the exchange, so that the average is right even if ranks differ in their scale.
 */
// NOLINTNEXTLINE(readability-non-const-parameter): the type of a hook
static void unscale(wk_optimizer *optimizer, double *loss, void *user)
{
    (void)loss;
    API_FRAME("wk_step");
    attachment *self = user;
    if (self->round != self->scaler->round)
        *self = (attachment){self->scaler, self->scaler->round, 0};
    if (self->round == 0)
        record_error(WK_ERROR_ARGUMENT, "the optimizer has a scaler, and no loss was scaled; call "
                                        "wk_backward on the result of wk_scale_loss");
    double inverse = 1 / (double)self->scaler->at_start.scale;
    while (!failed() && self->unscaled < optimizer->slots.count) {
        wk_tensor *grad = slot_grad(&optimizer->slots.items[self->unscaled]);
        if (grad && grad->dtype == WK_FLOAT16)
            record_error(WK_ERROR_DTYPE,
                         "parameter %zu is float16, in which its unscaled gradient would vanish; "
                         "keep it in float32, and use wk_set_autocast",
                         self->unscaled);
        else if (!grad || gradient_scale(grad, inverse))
            self->unscaled++;
    }
}

/* A finite norm, which is the quicker test, has only finite terms. */
static bool are_gradients_finite(const wk_optimizer *optimizer)
{
    total_norm total = {.order = 2};
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        if (slot_grad(&optimizer->slots.items[i]))
            total_norm_add(&total, slot_grad(&optimizer->slots.items[i]));
    }
    if (isfinite(total_norm_finish(&total)))
        return true;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        wk_tensor *grad = slot_grad(&optimizer->slots.items[i]);
        if (grad && !isfinite(gradient_norm(grad, 2)) &&
            wk_item(wk_all(wk_isfinite(grad), WK_NO_DIMS, false)) == 0)
            return false;
    }
    return true;
}

static scale_state next_state(const wk_grad_scaler *scaler)
{
    scale_state old = scaler->at_start;
    if (scaler->overflowed)
        return (scale_state){(float)fmax(old.scale * scaler->backoff_factor, FLT_MIN), 0};
    if (old.finite_steps + 1 < scaler->growth_interval)
        return (scale_state){old.scale, old.finite_steps + 1};
    double grown = old.scale * scaler->growth_factor;
    return (scale_state){grown <= FLT_MAX ? (float)grown : old.scale, 0};
}

static wk_step_choice skip_overflow(wk_optimizer *optimizer, void *user)
{
    API_FRAME("wk_step");
    wk_grad_scaler *scaler = ((attachment *)user)->scaler;
    bool finite = are_gradients_finite(optimizer);
    if (!failed()) {
        scaler->overflowed |= !finite;
        scaler->now = next_state(scaler);
    }
    return finite ? WK_STEP_CONTINUE : WK_STEP_SKIP;
}

static void destroy_attachment(void *self)
{
    release(((attachment *)self)->scaler);
}

static int64_t add_first_hook(hook_list *list, hook_function function, attachment *user)
{
    int64_t id = hooks_add(list, function, wk_keep(user), wk_release);
    hooks_put_first(list, id);
    return id;
}

wk_grad_scaler *optimizer_scaler(const wk_optimizer *optimizer)
{
    const hook_entry *first = optimizer->exchange_hooks.first;
    bool scales = first && first->function == (hook_function)unscale;
    return scales ? ((attachment *)first->user)->scaler : NULL;
}

wk_status wk_attach_grad_scaler(wk_optimizer *optimizer, wk_grad_scaler *scaler)
{
    API_CALL;
    if (!READY(optimizer, scaler))
        return wk_error();
    if (optimizer_scaler(optimizer))
        record_error(WK_ERROR_ARGUMENT, "the optimizer has a scaler already");
    attachment *self = failed() ? NULL : object_new(sizeof *self, destroy_attachment);
    if (!self)
        return wk_error();
    self->scaler = retain(scaler);
    int64_t id = add_first_hook(&optimizer->exchange_hooks, (hook_function)unscale, self);
    if (!add_first_hook(&optimizer->pre_hooks, (hook_function)skip_overflow, self))
        hooks_remove(&optimizer->exchange_hooks, id);
    release(self);
    return wk_error();
}

wk_named_tensors wk_grad_scaler_state_dict(const wk_grad_scaler *scaler)
{
    API_CALL;
    entry_list list = {0};
    if (READY(scaler)) {
        entries_add_number(&list, "scale", WK_FLOAT64, scaler->now.scale);
        entries_add_number(&list, "growth_factor", WK_FLOAT64, scaler->growth_factor);
        entries_add_number(&list, "backoff_factor", WK_FLOAT64, scaler->backoff_factor);
        entries_add_number(&list, "growth_interval", WK_INT64, (double)scaler->growth_interval);
        entries_add_number(&list, "_growth_tracker", WK_INT64, (double)scaler->now.finite_steps);
    }
    return entries_finish(&list);
}

wk_status wk_grad_scaler_load_state_dict(wk_grad_scaler *scaler, wk_named_tensors state)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    wk_named_tensors own = wk_grad_scaler_state_dict(scaler);
    if (own.items && state_load(own, state, true)) {
        wk_grad_scaler_opts options = {.init_scale = entry_number(&own.items[0]),
                                       .growth_factor = entry_number(&own.items[1]),
                                       .backoff_factor = entry_number(&own.items[2]),
                                       .growth_interval = wk_item_int(own.items[3].tensor)};
        take_options(scaler, options, wk_item_int(own.items[4].tensor));
    }
    wk_scope_close(scope);
    return wk_error();
}
