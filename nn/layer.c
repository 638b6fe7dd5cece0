#include "nn/layer.h"

#include <math.h>
#include <string.h>
#include <wick/creation.h>
#include <wick/random.h>

wk_module *layer_new(const char *type_name, layer_forward *forward, const void *settings,
                     size_t size)
{
    wk_module *self = wk_module_new(type_name, size, WK_OPTS(wk_module_opts, .forward = forward));
    if (self)
        memcpy(self->state, settings, size);
    return self;
}

void add_uniform_parameter(wk_module *self, const char *name, wk_tensor **field, wk_dims shape,
                           double fan_in)
{
    double bound = fan_in > 0 ? 1 / sqrt(fan_in) : 0;
    wk_scope *scope = wk_scope_open();
    wk_register_parameter(self, name, field,
                          wk_uniform_(wk_empty(shape, NULL), -bound, bound, NULL));
    wk_scope_close(scope);
}

bool check_at_least(int64_t value, int64_t lowest, const char *name)
{
    return value >= lowest ||
           fail(WK_ERROR_ARGUMENT, "%s is %" PRId64 ", and must be at least %" PRId64, name, value,
                lowest);
}

bool check_dropout_probability(double p)
{
    return (p >= 0 && p <= 1) ||
           fail(WK_ERROR_ARGUMENT, "the dropout probability %g is outside [0, 1]", p);
}
