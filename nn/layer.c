#include "nn/layer.h"

#include <math.h>
#include <string.h>
#include <wick/creation.h>
#include <wick/random.h>

wk_module *layer_new(const char *type_name, layer_forward *forward,
                     layer_forward_multi *forward_multi, const void *settings, size_t size)
{
    wk_module *self =
        wk_module_new(type_name, size,
                      WK_OPTS(wk_module_opts, .forward = forward, .forward_multi = forward_multi));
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

bool check_divides(int64_t parts, const char *parts_name, int64_t whole, const char *whole_name)
{
    if (!check_at_least(parts, 1, parts_name) || !check_at_least(whole, 1, whole_name))
        return false;
    return whole % parts == 0 ||
           fail(WK_ERROR_ARGUMENT, "%s, %" PRId64 ", does not divide %s, %" PRId64, parts_name,
                parts, whole_name, whole);
}

bool unpack_inputs(const wk_module *self, wk_tensors inputs, int required, wk_tensor **places,
                   int64_t count)
{
    if (inputs.count < required || inputs.count > count)
        return fail(WK_ERROR_ARGUMENT, "a %s takes from %d to %" PRId64 " inputs, not %" PRId64,
                    self->type_name, required, count, inputs.count);
    for (int64_t i = 0; i < count; i++) {
        places[i] = i < inputs.count ? inputs.items[i] : NULL;
        if (i < required && !places[i])
            return fail(WK_ERROR_ARGUMENT, "input %" PRId64 " of a %s is NULL", i, self->type_name);
    }
    return true;
}
