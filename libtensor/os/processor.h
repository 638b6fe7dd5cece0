/* What only the operating system knows about the CPU. */
#ifndef LIBTENSOR_OS_PROCESSOR_H
#define LIBTENSOR_OS_PROCESSOR_H

#include <stdbool.h>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

static inline bool has_arm_dot_products(void)
{
#if defined(__ARM_FEATURE_DOTPROD)
    return true;
#elif defined(__aarch64__) && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

#endif
