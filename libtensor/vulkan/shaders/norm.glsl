/* What all the shaders of norms start with. */
#include "elementary.glsl"
#include "norm_args.h"

ARGS(norm_args);
CONSTANT(0, SHARING);
CONSTANT(1, IS_BACKWARD);
CONSTANT(2, DTYPE);
CONSTANT(3, PARAMETER_DTYPE);
CONSTANT(4, IS_ALIGNED); /* four neighbouring channels of any tensor take one access */
CONSTANT(5, CLAMPS);
CONSTANT(6, HAS_SECOND);

number inverse_deviation(number variance)
{
    return rsqrt_of(variance + value_of(args.eps));
}

/* `spread` is the sum of the squared deviations of `count` values. */
void store_statistics(uint index, number mean, number spread, number count)
{
    store(args.mean, int(index), NUMBER_DTYPE, mean);
    store(args.inverse_std, int(index), NUMBER_DTYPE, inverse_deviation(spread / count));
    store(args.unbiased_variance, int(index), NUMBER_DTYPE, quotient_of(spread, count - 1));
}
