#include "nn/adapter.h"

#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/matmul.h>
#include <wick/random.h>
#include <wick/shape.h>

#include "nn/layer.h"
#include "nn/names.h"

static bool describe_plain(wk_module *layer, linear_facts *facts)
{
    member *weight = names_find(&layer->members_by_name, "weight");
    weight = weight ? weight : names_find(&layer->members_by_name, "in_proj_weight");
    const wk_tensor *x = weight && weight->kind == MEMBER_PARAMETER ? weight->value : NULL;
    if (!x || x->rank != 2 || !is_floating(x->dtype))
        return false;
    *facts = (linear_facts){.block = {.sizes = {x->sizes[0], x->sizes[1]}},
                            .dtype = x->dtype,
                            .weight = weight,
                            .gain = 1,
                            .calls = 1,
                            .is_own = true,
                            .is_frozen = !wk_requires_grad(x)};
    return true;
}

const linear_hook plain_linear_hook = {.describe = describe_plain};

wk_tensor *block_of(wk_tensor *matrix, const weight_block *block)
{
    matrix = wk_narrow(matrix, 0, block->first[0], block->sizes[0]);
    return wk_narrow(matrix, 1, block->first[1], block->sizes[1]);
}

/* The scale goes where the values are fewest. */
static wk_tensor *adapter_forward(wk_module *self, wk_tensor *x)
{
    const adapter_state *s = layer_state(self);
    x = wk_dropout(wk_type_as(x, s->down), s->dropout, self->training);
    x = wk_linear(x, s->down, NULL);
    if (x && adapter_scale(s) != 1)
        x = wk_mul(x, wk_scalar(adapter_scale(s)));
    return wk_linear(x, s->up, NULL);
}

wk_module *adapter_new(double alpha, double dropout)
{
    return LAYER("LoRA", adapter_forward, (adapter_state){.alpha = alpha, .dropout = dropout});
}

member *adapter_member(const wk_module *layer)
{
    for (size_t i = 0; layer->linear && i < layer->members[MEMBER_CHILD].count; i++) {
        if (child_of(layer, i)->calls.forward == adapter_forward)
            return layer->members[MEMBER_CHILD].items[i];
    }
    return NULL;
}

/* The sum is taken in the adapter's dtype, which may be wider. */
static wk_tensor *changed(wk_tensor *y, wk_tensor *change)
{
    return wk_type_as(wk_add(y, change), y);
}

wk_tensor *adapted(const wk_module *layer, wk_tensor *x, wk_tensor *y)
{
    const member *adapter = adapter_member(layer);
    return adapter ? changed(y, wk_forward(adapter->value, x)) : y;
}

wk_tensor *adapted_part(const wk_module *layer, wk_tensor *x, wk_tensor *y, int64_t first,
                        int64_t count)
{
    const member *adapter = adapter_member(layer);
    return adapter ? changed(y, wk_narrow(wk_forward(adapter->value, x), -1, first, count)) : y;
}
