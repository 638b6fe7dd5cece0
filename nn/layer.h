/* What the standard modules are made with. */
#ifndef NN_LAYER_H
#define NN_LAYER_H

#include <wick/layers.h>

#include "libtensor/base/options.h"
#include "libtensor/tensor/dims.h"
#include "nn/module.h"

typedef wk_tensor *layer_forward(wk_module *self, wk_tensor *x);
typedef wk_tensors layer_forward_multi(wk_module *self, wk_tensors inputs);

/* A module whose state starts as a copy of a variable or a compound literal. */
#define LAYER(type_name, function, ...) \
    layer_new(type_name, function, NULL, &(__VA_ARGS__), sizeof(__VA_ARGS__))
#define MULTI_LAYER(type_name, function, ...) \
    layer_new(type_name, NULL, function, &(__VA_ARGS__), sizeof(__VA_ARGS__))
wk_module *layer_new(const char *type_name, layer_forward *forward,
                     layer_forward_multi *forward_multi, const void *settings, size_t size);

/* Defines a forward function from an expression in the input `x` and the state `s`, of `type`. */
#define FORWARD(name, type, ...)                          \
    static wk_tensor *name(wk_module *self, wk_tensor *x) \
    {                                                     \
        const type *s = layer_state(self);                \
        return __VA_ARGS__;                               \
    }

static inline void *layer_state(wk_module *self)
{
    return self->state;
}

/* Adds a parameter that is drawn evenly from +-1 / sqrt(fan_in): PyTorch's default. */
void add_uniform_parameter(wk_module *self, const char *name, wk_tensor **field, wk_dims shape,
                           double fan_in);

/* Checks of a constructor's arguments. */
bool check_at_least(int64_t value, int64_t lowest, const char *name);
bool check_divides(int64_t parts, const char *parts_name, int64_t whole, const char *whole_name);

/* Spreads `inputs` over `count` places, with NULL for those left out. The first few are required.
 */
bool unpack_inputs(const wk_module *self, wk_tensors inputs, int required, wk_tensor **places,
                   int64_t count);

/* The end of a constructor. */
static inline wk_module *layer_finish(wk_module *self)
{
    return failed() ? NULL : self;
}

bool is_relu_layer(wk_module *module);

#endif
