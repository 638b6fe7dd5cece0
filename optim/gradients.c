/* The gradients of an optimizer's parameters, and their sum over several batches. */
#include <wick/autograd.h>
#include <wick/copy.h>

#include "autograd/in_place.h"
#include "autograd/tape.h"
#include "libtensor/base/object.h"
#include "optim/optimizer.h"

wk_tensor *slot_grad(const param_slot *slot)
{
    const grad_record *record = slot->parameter->record;
    return record ? record->grad : NULL;
}

void wk_zero_grad(wk_optimizer *optimizer)
{
    API_CALL;
    size_t count = PRESENT(optimizer) ? optimizer->slots.count : 0;
    for (size_t i = 0; i < count; i++) {
        const param_slot *slot = &optimizer->slots.items[i];
        if (slot_grad(slot))
            store_grad(slot->parameter->record, NULL);
    }
}

static void clear_sum(param_slot *slot)
{
    release(slot->tensors[GRAD_SUM]);
    slot->tensors[GRAD_SUM] = NULL;
}

void wk_clear_grad_sum(wk_optimizer *optimizer)
{
    API_CALL;
    for (size_t i = 0; PRESENT(optimizer) && i < optimizer->slots.count; i++)
        clear_sum(&optimizer->slots.items[i]);
}

/* The parameter may have been converted or moved since the sum began. */
static wk_tensor *sum_of(const param_slot *slot)
{
    return following(slot->tensors[GRAD_SUM], slot->parameter->dtype, slot->parameter->device);
}

/* If this fails, the sum and the gradient still add up to the same. */
static bool move_into_sum(param_slot *slot)
{
    wk_tensor *grad = slot_grad(slot);
    wk_tensor **sum = &slot->tensors[GRAD_SUM];
    if (!grad)
        return true;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    bool reusable = is_unshared(grad) && !grad->requires_grad;
    wk_tensor *total = *sum ? sum_of(slot) : reusable ? grad : wk_clone(grad);
    if (total && (!*sum || gradient_add(total, grad))) {
        replace_retained(sum, total);
        wk_clear_grad(slot->parameter);
    }
    wk_scope_close(scope);
    return !failed();
}

wk_status wk_sum_grad(wk_optimizer *optimizer)
{
    API_CALL;
    for (size_t i = 0; READY(optimizer) && i < optimizer->slots.count; i++)
        move_into_sum(&optimizer->slots.items[i]);
    return wk_error();
}

void optimizer_end_sums(wk_optimizer *optimizer)
{
    for (size_t i = 0; !failed() && i < optimizer->slots.count; i++) {
        param_slot *slot = &optimizer->slots.items[i];
        if (slot->tensors[GRAD_SUM] && move_into_sum(slot) &&
            wk_set_grad(slot->parameter, sum_of(slot)) == WK_OK)
            clear_sum(slot);
    }
}
