#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "upload_args.h"

ARGS(upload_args);

void run()
{
    if (thread_index() < args.count)
        store_bits(args.to, int(thread_index()), 4, args.words[thread_index()]);
}
