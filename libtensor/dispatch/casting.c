#include "libtensor/dispatch/casting.h"

#include <wick/autocast.h>
#include <wick/copy.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"

wk_dtype wk_autocast_dtype(void)
{
    return this_thread.autocast ? this_thread.autocast : WK_FLOAT32;
}

wk_dtype wk_set_autocast(wk_dtype dtype)
{
    API_CALL;
    wk_dtype old = wk_autocast_dtype();
    if (widened_dtype(dtype) == WK_FLOAT32)
        this_thread.autocast = is_half(dtype) ? dtype : 0;
    else
        record_error(WK_ERROR_DTYPE,
                     "the dtype is %s; pass WK_FLOAT16, WK_BFLOAT16, or WK_FLOAT32 for no autocast",
                     wk_dtype_name(dtype));
    return old;
}

static wk_tensor *cast(wk_tensor *x, unsigned rule)
{
    wk_dtype dtype = rule & OP_AUTOCAST_HALF ? this_thread.autocast : WK_FLOAT32;
    if (!rule || !x || !PRESENT(x) || x->dtype == dtype || widened_dtype(x->dtype) != WK_FLOAT32)
        return x;
    wk_tensor *converted = wk_to(x, dtype);
    return converted ? converted : x;
}

void autocast_each(unsigned rule, wk_tensor **const *operands, int count)
{
    for (int i = 0; i < count; i++)
        *operands[i] = cast(*operands[i], rule);
    this_thread.autocast = 0;
}

bool apply_with_casts(op_call *call)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor **inputs = scope_allocate((size_t)call->input_count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < call->input_count; i++)
        inputs[i] = cast(call->inputs[i], call->op->flags);
    call->inputs = inputs;
    bool applied = apply_call(call);
    for (int i = 0; applied && i < call->output_count; i++)
        wk_escape(call->outputs[i]);
    wk_scope_close(scope);
    return !failed();
}
