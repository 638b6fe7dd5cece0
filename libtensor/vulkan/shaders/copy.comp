#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "copy_args.h"

ARGS(copy_args);
CONSTANT(0, TO);
CONSTANT(1, FROM);
CONSTANT(2, FILLS);

DEFINE_LOCATE(locate, args.elements, 2)

/* Out of range, it gives what the CPU does. */
int64_t truncate(number x)
{
    const number limit = 9223372036854775808.0;
    if (TO == WK_UINT64 && x >= limit && x < 2 * limit)
        return int64_t(uint64_t(x));
    return x >= -limit && x < limit ? int64_t(x) : int64_t(1ul << 63);
}

void convert(address to, int to_offset, address from, int from_offset)
{
    if (FROM >= WK_FLOAT16) {
        number x = load(from, from_offset, FROM);
        if (TO >= WK_FLOAT16)
            store(to, to_offset, TO, x);
        else
            store_integer(to, to_offset, TO, TO == WK_BOOL ? int64_t(!(x == 0)) : truncate(x));
        return;
    }
    int64_t x = load_integer(from, from_offset, FROM);
    if (TO >= WK_FLOAT16)
        store(to, to_offset, TO, FROM == WK_UINT64 ? number(uint64_t(x)) : number(x));
    else
        store_integer(to, to_offset, TO, x);
}

void run()
{
    if (thread_index() >= args.elements.count)
        return;
    int at[2];
    locate(thread_index(), at);
    address to = args.elements.data[0], from = args.elements.data[1];
    if (TO != FROM)
        convert(to, at[0], from, at[1]);
    else
        store_bits(to, at[0], size_of(TO),
                   FILLS != 0 ? args.bits : load_bits(from, at[1], size_of(TO)));
}
