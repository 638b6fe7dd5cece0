#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "index.glsl"

ARGS(index_sort_args);

DEFINE_LOCATE(locate, args.items, 3)

shared uint64_t tile[SORT_TILE];

uint64_t entry_of(uint item)
{
    if (item >= args.items.count)
        return ~0ul;
    int at[3];
    locate(item, at);
    int64_t index;
    if (!read_index(args.items.data[AT_INDEX], at[AT_INDEX], args.dim, 0, index))
        return ~0ul;
    return uint64_t(at[AT_TABLE] + int(index) * args.dim.stride) << 32 | uint(at[AT_VALUES]);
}

/* One step of a bitonic network, in runs of `length` that rise and fall in turn. */
void order_pairs(uint length, uint distance)
{
    for (uint pair = local_index(); pair < args.tile / 2; pair += GROUP_SIZE) {
        uint low = 2 * pair - (pair & (distance - 1));
        uint64_t a = tile[low], b = tile[low + distance];
        if ((a > b) == ((low & length) == 0)) {
            tile[low] = b;
            tile[low + distance] = a;
        }
    }
    barrier();
}

void run()
{
    uint first = group_index() * args.tile;
    for (uint i = local_index(); i < args.tile; i += GROUP_SIZE)
        tile[i] = entry_of(first + i);
    barrier();
    for (uint length = 2; length <= args.tile; length *= 2) {
        for (uint distance = length / 2; distance > 0; distance /= 2)
            order_pairs(length, distance);
    }
    for (uint i = local_index(); i < min(args.tile, args.items.count - first); i += GROUP_SIZE)
        store_bits(args.entries, int(first + i), 8, tile[i]);
}
