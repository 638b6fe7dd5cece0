#ifndef NN_MODULE_DEVICE_H
#define NN_MODULE_DEVICE_H

#include <wick/module.h>

/* Where a module takes its inputs: the first device but the CPU that it has a tensor on, if any. */
wk_device device_of_module(wk_module *module);

/* A list of the current scope, of each tensor on `device`. */
wk_tensors tensors_on(wk_device device, wk_tensors tensors);

#endif
