/* The one way through: every op ends in apply, which checks it, runs it and shows it to the
 * observers. All of these fail at once if an error is pending. */
#ifndef LIBTENSOR_DISPATCH_APPLY_H
#define LIBTENSOR_DISPATCH_APPLY_H

#include "libtensor/dispatch/op.h"

/* The inputs of a call, as two arguments. The caller has checked the required ones with READY. */
#define INPUTS(...) WK_ARRAY(wk_tensor *, __VA_ARGS__), WK_LENGTH(wk_tensor *, __VA_ARGS__)

/* Runs an op, and stores its outputs, which belong to the current scope. */
bool apply_multi(const op_def *op, wk_tensor *const *inputs, int input_count, const void *attrs,
                 wk_tensor **outputs, int output_count);

/* The same for an op with one output. */
wk_tensor *apply(const op_def *op, wk_tensor *const *inputs, int input_count, const void *attrs);

/* The same on a given device, for an op that has no inputs or has OP_TRANSFERS. With
 * WK_INFER_DEVICE it is `apply`, where a result of no inputs is unplaced. */
wk_tensor *apply_on(wk_device device, const op_def *op, wk_tensor *const *inputs, int input_count,
                    const void *attrs);

/* The first two, given a `spent` input that is unshared and will not be read again, or NULL. The
 * first output takes its memory, which is still in the cache, if their layouts agree. So the kernel
 * must be done with each element of that input before it writes the same one of the output. */
bool apply_multi_over(const wk_tensor *spent, const op_def *op, wk_tensor *const *inputs,
                      int input_count, const void *attrs, wk_tensor **outputs, int output_count);
wk_tensor *apply_over(const wk_tensor *spent, const op_def *op, wk_tensor *const *inputs,
                      int input_count, const void *attrs);

/* The same for a call that is already filled in, up to `spent`. */
bool apply_call(op_call *call);

/* Runs only the checks of a call, which leaves its outputs described but without storage. */
bool infer_call(op_call *call);

/* After that, finds the call's device, and gives it to the outputs. */
bool locate_outputs(op_call *call);

/* Whether the tape would record an op on these inputs. It brings stale views up to date. */
bool is_recorded(wk_tensor *const *inputs, int input_count);

#endif
