/* Models written in Python. ctypes cannot return a struct from a callback, so these do it. */
#ifndef TESTS_SUPPORT_BRIDGE_H
#define TESTS_SUPPORT_BRIDGE_H

#include <wick/wick.h>

WK_BEGIN_API

typedef void (*python_forward)(wk_tensors inputs, wk_tensors *outputs);

/* The caller keeps the callbacks alive. */
wk_module *bridge_module(python_forward forward);

/* An op with no gradient. */
wk_custom_op *bridge_custom_op(const char *name, python_forward forward);

WK_END_API

#endif
