/* The casts of autocast. An op asks for them with a flag, and apply makes them. A function that is
 * made of several ops, or whose arguments decide, asks with AUTOCAST. */
#ifndef LIBTENSOR_DISPATCH_CASTING_H
#define LIBTENSOR_DISPATCH_CASTING_H

#include "libtensor/dispatch/op.h"
#include "libtensor/os/thread.h"

/* If autocast is on, replaces each operand, which may be NULL, by its cast, and turns autocast off:
 * the caller has opened a scope. `rule` is OP_AUTOCAST_HALF, OP_AUTOCAST_FLOAT32, or 0 for no
 * casts. On failure an operand stays as it is. */
#define AUTOCAST(rule, ...)                                                          \
    (this_thread.autocast ? autocast_each(rule, WK_ARRAY(wk_tensor **, __VA_ARGS__), \
                                          WK_LENGTH(wk_tensor **, __VA_ARGS__))      \
                          : (void)0)

void autocast_each(unsigned rule, wk_tensor **const *operands, int count);

/* apply_call for an op with one of those flags, while autocast is on. */
bool apply_with_casts(op_call *call);

#endif
