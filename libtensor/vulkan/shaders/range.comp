#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* As on the CPU, the steps are taken in float64. The float32 variant takes whole ones, in int64. */

#include "encoding.glsl"
#include "range_args.h"

ARGS(range_args);
CONSTANT(0, DTYPE);

void run()
{
    if (thread_index() >= args.count)
        return;
    int i = int(thread_index());
    bool is_early = i < args.from_start;
    int steps = is_early ? i : i + 1 - args.count;
#ifdef FLOAT64
    double origin = is_early ? value_of(args.start) : value_of(args.end);
    precise double x = origin + value_of(args.step) * steps;
    uint64_t bits = encode(x, DTYPE);
#else
    int64_t x = (is_early ? args.start.int64 : args.end.int64) + args.step.int64 * steps;
    uint64_t bits = DTYPE >= WK_FLOAT16 ? encode(float(x), DTYPE) : uint64_t(x);
#endif
    store_bits(args.results, i, size_of(DTYPE), bits);
}
