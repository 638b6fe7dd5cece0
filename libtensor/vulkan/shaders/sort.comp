#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

#include "sort_args.h"

ARGS(sort_args);
CONSTANT(0, DTYPE);
CONSTANT(1, MERGES);

const bool IS_LONG = DTYPE == WK_UINT64 || DTYPE == WK_INT64 || DTYPE == WK_FLOAT64;

/* A short key has the position as its low half. No two entries are equal, so the sort is stable. */
struct entry {
    uint64_t key;
    uint position;
};

shared uint64_t tile_keys[SORT_TILE];
shared uint tile_positions[IS_LONG ? SORT_TILE : 1];

DEFINE_LOCATE(locate, args.lines.starts, 3)

bool precedes(entry a, entry b)
{
    return a.key < b.key || (IS_LONG && a.key == b.key && a.position < b.position);
}

/* It rises as the element does. Both zeros have one key, and NaN has the largest. */
uint64_t key_of(uint64_t bits)
{
    uint64_t sign = 1ul << 8 * size_of(DTYPE) - 1, magnitude = bits & sign - 1;
    if (DTYPE == WK_BOOL)
        return uint64_t(bits != 0);
    if (DTYPE < WK_FLOAT16)
        return DTYPE == WK_INT8 || DTYPE == WK_INT16 || DTYPE == WK_INT32 || DTYPE == WK_INT64
                   ? bits ^ sign
                   : bits;
    uint fraction_bits = DTYPE == WK_FLOAT16    ? 10
                         : DTYPE == WK_BFLOAT16 ? 7
                         : DTYPE == WK_FLOAT32  ? 23
                                                : 52;
    if (magnitude > sign - (1ul << fraction_bits))
        return ~0ul;
    return bits >= sign ? sign - magnitude : sign + magnitude;
}

uint64_t element_of(int start, uint position)
{
    return load_bits(args.lines.starts.data[0], start + int(position) * args.lines.steps[0],
                     size_of(DTYPE));
}

/* What lies past the end of a line comes after all else. */
entry read_input(uint line, uint position)
{
    if (line >= args.lines.starts.count || position >= args.line_length)
        return entry(~0ul, ~0u);
    int starts[3];
    locate(line, starts);
    uint64_t key = key_of(element_of(starts[0], position));
    key = args.is_descending != 0 ? ~key : key;
    return entry(IS_LONG ? key : key << 32 | position, position);
}

void write_output(uint line, uint rank, uint position)
{
    int starts[3];
    locate(line, starts);
    store_bits(args.lines.starts.data[1], starts[1] + int(rank) * args.lines.steps[1],
               size_of(DTYPE), element_of(starts[0], position));
    store_bits(args.lines.starts.data[2], starts[2] + int(rank) * args.lines.steps[2], 8, position);
}

/* Entries that come too late to be among the first k are dropped. */
void keep(entry own, uint line, uint run, uint rank)
{
    uint place = run * args.to.run_length.size + rank;
    if (rank >= args.to.run_length.size || place >= args.to.per_line.size)
        return;
    if (args.to.keys == 0) {
        write_output(line, rank, own.position);
        return;
    }
    place += line * args.to.per_line.size;
    store_bits(args.to.keys, int(place), 8, own.key);
    if (IS_LONG)
        store_bits(args.to.positions, int(place), 4, own.position);
}

entry get_slot(uint slot)
{
    return entry(tile_keys[slot], IS_LONG ? tile_positions[slot] : uint(tile_keys[slot]));
}

void set_slot(uint slot, entry value)
{
    tile_keys[slot] = value.key;
    if (IS_LONG)
        tile_positions[slot] = value.position;
}

/* A step of a bitonic network: each slot that lacks the bit `gap` meets the one at slot ^ mask. */
void order_pairs(uint gap, uint mask)
{
    barrier();
    for (uint pair = local_index(); pair < SORT_TILE / 2; pair += GROUP_SIZE) {
        uint low = 2 * pair - (pair & gap - 1), high = low ^ mask;
        entry a = get_slot(low), b = get_slot(high);
        if (precedes(b, a)) {
            set_slot(low, b);
            set_slot(high, a);
        }
    }
}

/* Returns the slot's line, and its tile in that. */
uint place_slot(uint slot, out uint tile)
{
    int shift = findLSB(args.tile_length);
    uint line = group_index() * (SORT_TILE >> shift) + (slot >> shift);
    tile = take_coordinate(line, args.tiles_per_line);
    return line;
}

void sort_tiles()
{
    uint tile, within = args.tile_length - 1;
    for (uint slot = local_index(); slot < SORT_TILE; slot += GROUP_SIZE) {
        uint line = place_slot(slot, tile);
        set_slot(slot, read_input(line, tile * args.tile_length + (slot & within)));
    }
    for (uint sorted = 1; sorted < args.tile_length; sorted *= 2) {
        for (uint gap = sorted; gap > 0; gap /= 2)
            order_pairs(gap, gap == sorted ? 2 * gap - 1 : gap);
    }
    barrier();
    for (uint slot = local_index(); slot < SORT_TILE; slot += GROUP_SIZE) {
        uint line = place_slot(slot, tile);
        if (line < args.lines.starts.count)
            keep(get_slot(slot), line, tile, slot & within);
    }
}

entry read_entry(uint place)
{
    uint64_t key = load_bits(args.from.keys, int(place), 8);
    return entry(key, uint(IS_LONG ? load_bits(args.from.positions, int(place), 4) : key));
}

uint count_preceding(entry own, uint first, uint count)
{
    uint low = 0;
    while (low < count) {
        uint middle = (low + count) / 2;
        bool is_before = precedes(read_entry(first + middle), own);
        low = is_before ? middle + 1 : low;
        count = is_before ? count : middle;
    }
    return low;
}

/* Each entry finds its rank by a search of the runs that its own is merged with. */
void merge_runs()
{
    uint line = thread_index(), per_line = args.from.per_line.size,
         size = args.from.run_length.size;
    if (line >= args.lines.starts.count * per_line)
        return;
    entry own = read_entry(line);
    uint own_run = take_coordinate(line, args.from.per_line);
    uint rank = take_coordinate(own_run, args.from.run_length),
         first_run = own_run / MERGED_RUNS * MERGED_RUNS;
    for (uint other = first_run; other < first_run + MERGED_RUNS && other * size < per_line;
         other++) {
        if (other != own_run && rank < args.to.run_length.size)
            rank += count_preceding(own, line * per_line + other * size,
                                    min(size, per_line - other * size));
    }
    keep(own, line, own_run / MERGED_RUNS, rank);
}

void run()
{
    if (MERGES != 0)
        merge_runs();
    else
        sort_tiles();
}
