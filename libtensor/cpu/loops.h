/* Telling the compiler what to make of a plain loop. */
#ifndef LIBTENSOR_CPU_LOOPS_H
#define LIBTENSOR_CPU_LOOPS_H

/* For a function that is to be compiled anew for each caller's constants. */
#define INLINED static inline __attribute__((always_inline))

/* In a loop that is too short or too scattered to be worth the code that would vectorise it. */
#define KEEP_SCALAR __asm__ volatile("")

#endif
