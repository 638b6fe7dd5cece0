#include <wick/arithmetic.h>
#include <wick/random.h>

#include "libtensor/dispatch/op.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/random.h"
#include "nn/layer.h"

FORWARD(dropout_forward, double, wk_dropout(x, *s, self->training))

wk_module *wk_nn_dropout(double p)
{
    API_CALL;
    return check_probability(p) ? LAYER("Dropout", dropout_forward, p) : NULL;
}

typedef struct channel_dropout {
    double p;
    int spatial_rank;
} channel_dropout;

static wk_tensor *channel_dropout_forward(wk_module *self, wk_tensor *x)
{
    const channel_dropout *s = layer_state(self);
    if (!check_rank(x, s->spatial_rank + 1, s->spatial_rank + 2, "the input"))
        return NULL;
    if (!self->training || s->p == 0)
        return x;
    extents shape = extents_of(x);
    for (int d = s->spatial_rank == 2 ? 2 : x->rank - s->spatial_rank; d < x->rank; d++)
        shape.items[d] = fixed_extent(1);
    return wk_mul(x, wk_dropout(full_of(shape, x->dtype, 1), s->p, true));
}

static wk_module *channel_dropout_new(const char *type_name, int spatial_rank, double p)
{
    channel_dropout s = {p, spatial_rank};
    return check_probability(p) ? LAYER(type_name, channel_dropout_forward, s) : NULL;
}

wk_module *wk_nn_dropout1d(double p)
{
    API_CALL;
    return channel_dropout_new("Dropout1d", 1, p);
}

wk_module *wk_nn_dropout2d(double p)
{
    API_CALL;
    return channel_dropout_new("Dropout2d", 2, p);
}

wk_module *wk_nn_dropout3d(double p)
{
    API_CALL;
    return channel_dropout_new("Dropout3d", 3, p);
}
