/* Telling the compiler what to make of a plain loop. */
#ifndef LIBTENSOR_CPU_LOOPS_H
#define LIBTENSOR_CPU_LOOPS_H

/* For a function that is to be compiled anew for each caller's constants. */
#define INLINED static inline __attribute__((always_inline))

/* In a loop that is too short or too scattered to be worth the code that would vectorise it. */
#define KEEP_SCALAR __asm__ volatile("")

/* Before a loop whose output is one of its inputs, or apart from them all. clang's like pragma
 * warns wherever it cannot vectorise, so clang is left to test the addresses. */
#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

#endif
