/* Partial loads and stores of bytes where the CPU has no masked ones. Include dot.h. */
#ifndef LIBTENSOR_CPU_SIMD_FEW_BYTES_H
#define LIBTENSOR_CPU_SIMD_FEW_BYTES_H

ALWAYS_INLINE byte_vec load_few_bytes(const void *from, int64_t count)
{
    byte_vec bytes = {0};
    memcpy(&bytes, from, (size_t)count);
    return bytes;
}

ALWAYS_INLINE void store_few_bytes(void *to, byte_vec bytes, int64_t count)
{
    memcpy(to, &bytes, (size_t)count);
}

#endif
