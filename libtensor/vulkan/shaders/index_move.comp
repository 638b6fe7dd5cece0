#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "index.glsl"
#include "runs.glsl"

ARGS(index_move_args);
CONSTANT(0, STEP);

DEFINE_LOCATE(locate, args.runs, 5)

void run()
{
    if (thread_index() >= args.runs.count)
        return;
    int at[5];
    locate(thread_index(), at);
    int64_t index;
    if (!read_index(args.runs.data[AT_INDEX], at[AT_INDEX], args.dim, 0, index))
        return;
    address value = element_at(args.runs.data[AT_VALUES], at[AT_VALUES], args.element_size);
    address place = element_at(args.runs.data[AT_TABLE],
                               at[AT_TABLE] + int(index) * args.dim.stride, args.element_size);
    Bits32 claim =
        Bits32(element_at(args.claims, at[AT_LINE] * int(args.dim.size) + int(index), 4));
    if (STEP == INDEX_GATHER)
        move_run(value, place, args.run_bytes);
    else if (STEP == INDEX_CLEAR_CLAIMS)
        claim.value = 0;
    else if (STEP == INDEX_CLAIM)
        atomicMax(claim.value, uint(at[AT_ITEM]));
    else if (STEP == INDEX_SCATTER || claim.value == uint(at[AT_ITEM]))
        move_run(place, value, args.run_bytes);
}
