/* What run_prepared calls while the thread has a profile. */
#ifndef LIBTENSOR_DISPATCH_PROFILE_H
#define LIBTENSOR_DISPATCH_PROFILE_H

#include <wick/profile.h>

#include "libtensor/dispatch/op.h"

/* In seconds. */
double profile_clock(void);

void profile_count(wk_profile *profile, const op_call *call, double seconds);

/* The multiply-adds in the definition of a call's result, or 0 for an op that is not made of them.
 */
double multiply_adds_of(const op_call *call);

#endif
