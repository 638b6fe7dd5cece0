#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "index.glsl"

ARGS(index_lines_args);
CONSTANT(0, DTYPE);
CONSTANT(1, ACCUMULATES);

DEFINE_LOCATE(locate_line, args.lines, 3)
DEFINE_LOCATE(locate_item, args.items, 3)

void run()
{
    if (thread_index() >= args.lines.count)
        return;
    int line[3], item[3];
    locate_line(thread_index(), line);
    address values = args.lines.data[AT_VALUES], table = args.lines.data[AT_TABLE];
    for (uint i = 0; i < args.items.count; i++) {
        locate_item(i, item);
        int64_t index;
        if (!read_index(args.lines.data[AT_INDEX], line[AT_INDEX] + item[AT_INDEX], args.dim, 0,
                        index))
            return;
        int to = line[AT_TABLE] + int(index) * args.dim.stride;
        int from = line[AT_VALUES] + item[AT_VALUES];
        if (ACCUMULATES != 0)
            store(table, to, DTYPE, load(table, to, DTYPE) + load(values, from, DTYPE));
        else
            store_bits(table, to, size_of(DTYPE), load_bits(values, from, size_of(DTYPE)));
    }
}
