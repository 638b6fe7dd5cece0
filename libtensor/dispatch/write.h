/* Writing in place. No observer ever sees an op change a tensor: it sees ordinary ops compute the
 * base's new value, which the base then stands for. */
#ifndef LIBTENSOR_DISPATCH_WRITE_H
#define LIBTENSOR_DISPATCH_WRITE_H

#include "libtensor/dispatch/op.h"

/* Runs an op with one output, writes that into `target`, and returns `target`. Where nothing
 * observes it, the kernel writes there directly. So the kernel must take an output with any
 * strides that is also one of its inputs, and must find bad values before it writes. */
wk_tensor *apply_in_place(wk_tensor *target, const op_def *op, wk_tensor *const *inputs,
                          int input_count, const void *attrs);

/* Checks that `result` has the shape of `target`, and a dtype that converts to it in place. */
bool check_result_fits(const wk_tensor *target, const wk_tensor *result);

/* A copy of x's values, under x's serial, that no observer sees being made. */
wk_tensor *tensor_snapshot(const wk_tensor *x);

#endif
