#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "triangle_args.h"

ARGS(triangle_args);

DEFINE_LOCATE(locate, args.elements, 2)

void run()
{
    uint index = thread_index();
    if (index >= args.elements.count)
        return;
    int at[2];
    locate(index, at);
    int column = int(take_coordinate(index, args.columns));
    int diagonal = column - int(take_coordinate(index, args.rows));
    bool is_kept = args.upper != 0 ? diagonal >= args.diagonal : diagonal <= args.diagonal;
    store_bits(args.elements.data[0], at[0], args.element_size,
               is_kept ? load_bits(args.elements.data[1], at[1], args.element_size) : 0ul);
}
