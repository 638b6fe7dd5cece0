/* Checks of sizes outside an op's `infer`, as a function that is made of several ops has. A plan
 * never calls that function again, so its trace keeps the check, and the plan repeats it whenever
 * the sizes change. Exported files hold none of them. */
#ifndef LIBTENSOR_OPS_SIZE_CHECK_H
#define LIBTENSOR_OPS_SIZE_CHECK_H

#include "libtensor/tensor/extent.h"

/* It sees nothing but its arguments, and fails with an error. A check that needs more numbers than
 * one shape gets them in `b`. `role` is a string literal, or NULL. */
typedef bool size_check(wk_dims a, wk_dims b, const char *role);

bool is_tracing_for_plan(void);

/* Makes the check now, and in each run of a plan. */
bool check_sizes_with(size_check *check, extents a, extents b, const char *role);

/* The same for the shapes of two tensors. It passes if either is NULL. */
bool check_shapes_with(size_check *check, const wk_tensor *a, const wk_tensor *b, const char *role);

/* Leaves the check to a plan alone. */
void keep_size_check(size_check *check, extents a, extents b, const char *role);

/* check_shape and check_same_shape, in a plan too. */
bool check_extents(const wk_tensor *x, extents shape, const char *role);
bool check_same_extents(const wk_tensor *x, const wk_tensor *model, const char *role);

#endif
