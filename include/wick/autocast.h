/* Autocast: products run in a half type, while parameters and their gradients stay float32.
 *
 * It follows PyTorch's rules for the CPU. While it is on, these convert their floating operands,
 * other than float64 ones:
 *
 * - to the half type: wk_matmul, wk_mm, wk_bmm, wk_addmm, wk_linear, wk_einsum's products, the
 *   convolutions, attention, recurrent layers and wk_prelu;
 * - to float32: the losses, wk_prod, wk_grid_sample, pools over three axes, and padding that
 *   reflects or replicates;
 * - to the widest among them: wk_index_copy, as wk_cat and wk_stack always do.
 *
 * All else, and whatever works in place, takes its operands as they come. The conversions are
 * ordinary ops, so they have gradients, and traces, plans and exported files hold them. */
#ifndef WICK_AUTOCAST_H
#define WICK_AUTOCAST_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Turns autocast on for this thread with WK_FLOAT16 or WK_BFLOAT16, or off with WK_FLOAT32, until
 * the current scope closes. Returns the old setting. It starts off, and is off in a backward pass,
 * whose ops have the dtypes of the forward ones. */
wk_dtype wk_set_autocast(wk_dtype dtype);

/* That setting. */
wk_dtype wk_autocast_dtype(void);

WK_END_API

#endif
