/* Models that were ported from PyTorch line by line, and train in plain eager loops. Each has a
 * twin in torch_ported.py. A model holds its batch in buffers, so one state dict gives both the
 * same start. */
#ifndef BENCH_PORTED_PORTED_H
#define BENCH_PORTED_PORTED_H

#include <wick/wick.h>

typedef struct training {
    wk_module *model;
    wk_optimizer *optimizer;
    wk_optimizer *second_optimizer; /* a GAN's critic's */
} training;

typedef struct ported_model {
    const char *name;
    training (*start)(void);
    double (*step)(training *run); /* in a scope of its own. It returns the loss */
} ported_model;

extern const ported_model graph_network, pinn, gru_decoder, llama, unet, gan;

/* One step of an optimizer on a loss, which it returns. */
static inline double descend(wk_optimizer *optimizer, wk_tensor *loss)
{
    wk_zero_grad(optimizer);
    wk_backward(loss);
    wk_step(optimizer);
    return wk_item(loss);
}

#endif
