/* Recording which initializers are parameters, so that an import need not judge by their use. */
#ifndef ONNX_EXPORT_ROLES_H
#define ONNX_EXPORT_ROLES_H

#include <wick/module.h>

#include "libtensor/base/arena.h"
#include "onnx.pb-c.h"

/* Adds the entries of role_keys.h to the `model` that was made from `module`, which may be NULL.
 * A module that does not know its roles has an empty list of parameters in its metadata, which
 * stays. */
void record_roles(arena *memory, WkOnnx__Model *model, wk_module *module);

#endif
