#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "copy_args.h"

ARGS(copy_args);
CONSTANT(5, IN_TILES);

#define OPERAND_COUNT 2
#include "operands.glsl"

const uint TO = dtype_in(FORM_0), FROM = dtype_in(FORM_1);

uint64_t convert(const uint64_t bits)
{
    if (TO == FROM)
        return bits;
    if (FROM >= WK_FLOAT16)
        return encode(decode(bits, FROM), TO);
    int64_t x = decode_integer(bits, FROM);
    if (TO < WK_FLOAT16)
        return encode_integer(x, TO);
    return encode(FROM == WK_UINT64 ? number(uint64_t(x)) : number(x), TO);
}

/* The odd length of a line keeps a column's words in different banks. */
const uint LINE = TILE_SIDE + 1, PASSES = TILE_SIDE / LINES_AT_ONCE;
const uint TILE_WORDS = IN_TILES != 0 ? TILE_SIDE * LINE : 1;
shared uint low_words[TILE_WORDS], high_words[TILE_WORDS];

int offset_in_tile(const uint operand, const uvec2 place)
{
    return run_offsets[operand] + int(place.x) * args.operands.elements.strides[0][operand] +
           int(place.y) * args.operands.elements.strides[1][operand];
}

/* Both sides are met along their dense dimension. Past an edge, the last element is read again, so
 * that all of a thread's reads are under way at once. */
void copy_tile()
{
    uint tile = group_index();
    uvec2 tile_place;
    tile_place.x = take_coordinate(tile, args.operands.elements.sizes[0]);
    tile_place.y = take_coordinate(tile, args.operands.elements.sizes[1]);
    locate(group_index() - tile_place.x - tile_place.y * args.operands.elements.sizes[0].size,
           run_offsets);
    uvec2 corner = tile_place * TILE_SIDE, sizes = uvec2(args.sizes[0], args.sizes[1]);
    uint along = local_index() % TILE_SIDE, first_line = local_index() / TILE_SIDE;
    [[unroll]] for (uint pass = 0; pass < PASSES; pass++)
    {
        uint line = first_line + pass * LINES_AT_ONCE;
        int offset = offset_in_tile(1, min(corner + uvec2(line, along), sizes - 1));
        uint64_t bits = convert(load_bits(args.operands.elements.data[1], offset, size_of(FROM)));
        low_words[line * LINE + along] = uint(bits);
        if (size_of(TO) == 8)
            high_words[line * LINE + along] = uint(bits >> 32);
    }
    barrier();
    [[unroll]] for (uint pass = 0; pass < PASSES; pass++)
    {
        uint line = first_line + pass * LINES_AT_ONCE, word = along * LINE + line;
        uvec2 place = corner + uvec2(along, line);
        if (all(lessThan(place, sizes)))
            store_bits(
                args.operands.elements.data[0], offset_in_tile(0, place), size_of(TO),
                packUint2x32(uvec2(low_words[word], size_of(TO) == 8 ? high_words[word] : 0)));
    }
}

void run()
{
    if (IN_TILES != 0) {
        copy_tile();
    } else if (find_run()) {
        u64vec4 bits = load_run(1, FORM_1);
        FOR_EACH_LANE (i)
            bits[i] = convert(bits[i]);
        store_run(0, FORM_0, bits);
    }
}
