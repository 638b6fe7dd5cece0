/* The losses that compare an input with a target element by element. */
#include "libtensor/ops/loss.h"

#include <wick/reduce.h>

#include "libtensor/scope.h"

bool check_reduction(wk_reduction reduction)
{
    if (reduction == WK_REDUCTION_BATCHMEAN)
        return fail(WK_ERROR_ARGUMENT, "WK_REDUCTION_BATCHMEAN is for wk_kl_div alone");
    return (unsigned)reduction <= WK_REDUCTION_SUM ||
           fail(WK_ERROR_ARGUMENT, "%d is not a wk_reduction", (int)reduction);
}

wk_tensor *reduce_losses(wk_tensor *losses, wk_reduction reduction)
{
    if (failed() || !check_reduction(reduction))
        return NULL;
    if (reduction == WK_REDUCTION_NONE)
        return wk_share(losses);
    return (reduction == WK_REDUCTION_MEAN ? wk_mean : wk_sum)(losses, WK_NO_DIMS, false);
}
