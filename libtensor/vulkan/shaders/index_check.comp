#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "index.glsl"

ARGS(index_check_args);

DEFINE_LOCATE(locate, args.elements, 2)

void run()
{
    if (thread_index() >= args.elements.count)
        return;
    int at[2];
    locate(thread_index(), at);
    int64_t index;
    if (!read_index(args.elements.data[0], at[0], args.dim, args.lowest, index))
        index = 0;
    if (args.elements.data[1] != 0)
        store_bits(args.elements.data[1], at[1], 8, index < 0 ? index + args.dim.size : index);
}
