/* Partial loads and stores where the CPU has no masked ones. Include vec.h, which describes these
 * functions. */
#ifndef LIBTENSOR_CPU_SIMD_LANES_H
#define LIBTENSOR_CPU_SIMD_LANES_H

LONG_INLINE vec vec_load_partial(const real *from, int64_t count)
{
    vec value = {0};
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        value[lane] = lane < count ? from[lane] : 0;
    return value;
}

LONG_INLINE void vec_store_partial(real *to, vec value, int64_t count)
{
    for (int lane = 0; lane < VEC_WIDTH; lane++) {
        if (lane < count)
            to[lane] = value[lane];
    }
}

#endif
