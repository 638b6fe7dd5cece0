#include "libtensor/cpu/staging.h"

#include "libtensor/cpu/convert.h"

void *take_channels_last(workspace *space, const wk_tensor *x)
{
    return workspace_take(space, is_channels_last(x) ? 0 : x->numel, (size_t)element_size(x));
}

const void *read_channels_last(const wk_tensor *x, void *room)
{
    if (is_channels_last(x))
        return x->data;
    wk_tensor copy = dense_tensor_over(room, x->dtype, x);
    tensor_order_channels_last(&copy);
    copy_elements(&copy, x);
    return room;
}

void *take_contiguous(workspace *space, const wk_tensor *x)
{
    return x && !x->contiguous ? workspace_take(space, x->numel, (size_t)element_size(x)) : NULL;
}

const void *read_contiguous(const wk_tensor *x, void *room)
{
    if (!x || x->contiguous)
        return x ? x->data : NULL;
    wk_tensor copy = dense_tensor_over(room, x->dtype, x);
    copy_elements(&copy, x);
    return room;
}

void *take_like(workspace *space, const wk_tensor *x, const wk_tensor *model)
{
    return x && !same_layout(x, model) ? workspace_take(space, x->numel, (size_t)element_size(x))
                                       : NULL;
}

const void *read_like(const wk_tensor *x, const wk_tensor *model, void *room)
{
    if (!x || same_layout(x, model))
        return x ? x->data : NULL;
    wk_tensor copy = *model;
    copy.data = room;
    copy.dtype = x->dtype;
    copy_elements(&copy, x);
    return room;
}
