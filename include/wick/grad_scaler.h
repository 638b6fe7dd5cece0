/* Loss scaling, as torch.amp.GradScaler does it. Small gradients round to 0 in float16, so the loss
 * is multiplied by a scale before the backward pass, and the step divides the gradients by that:
 *
 *     wk_grad_scaler *scaler = wk_grad_scaler_new(NULL);
 *     wk_attach_grad_scaler(optimizer, scaler);
 *     ...
 *     wk_backward(wk_scale_loss(scaler, loss));
 *     wk_step(optimizer);
 *
 * A step whose gradients are not all finite is skipped, and lowers the scale. A run of other steps
 * raises it. bfloat16 has the range of float32, and needs none of this. */
#ifndef WICK_GRAD_SCALER_H
#define WICK_GRAD_SCALER_H

#include <wick/optim.h>

WK_BEGIN_API

typedef struct wk_grad_scaler wk_grad_scaler;

typedef struct wk_grad_scaler_opts {
    size_t struct_size;
    double init_scale;       /* 65536: positive, and in the range of float32 */
    double growth_factor;    /* 2: above 1 */
    double backoff_factor;   /* 0.5: between 0 and 1 */
    int64_t growth_interval; /* 2000: the finite steps in a row after which the scale grows */
} wk_grad_scaler_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_grad_scaler_opts_init(wk_grad_scaler_opts *opts, size_t size);

/* A scaler that no optimizer has yet. */
wk_grad_scaler *wk_grad_scaler_new(const wk_grad_scaler_opts *opts);

/* Gives an optimizer a scaler, once. Each step then unscales the gradients before all exchange
 * hooks, and checks them before all pre hooks. So clipping in a pre hook sees true gradients, and
 * under wk_distribute all ranks skip together. A step fails if a gradient is float16.
 *
 * Optimizers may share a scaler. Those that step between two calls of wk_scale_loss count as one
 * step, and none may keep scaled gradients while another steps and a later loss is scaled. */
wk_status wk_attach_grad_scaler(wk_optimizer *optimizer, wk_grad_scaler *scaler);

/* `loss` times the scale, in at least float32. Every loss that a step has gradients of must pass
 * through here. It cannot be traced. */
wk_tensor *wk_scale_loss(wk_grad_scaler *scaler, wk_tensor *loss);

/* The scale for the next loss, or NaN on failure. */
double wk_loss_scale(const wk_grad_scaler *scaler);

/* All that a resumed run needs, under PyTorch's names: "scale", "growth_factor", "backoff_factor",
 * "growth_interval" and "_growth_tracker". */
wk_named_tensors wk_grad_scaler_state_dict(const wk_grad_scaler *scaler);

/* Takes such a state. If it fails, nothing changes. */
wk_status wk_grad_scaler_load_state_dict(wk_grad_scaler *scaler, wk_named_tensors state);

WK_END_API

#endif
