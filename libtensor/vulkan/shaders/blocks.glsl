/* Reading `args.weight`. A filter here is a row of it. */

CONSTANT(0, BITS);
CONSTANT(1, ZEROS);

address place_of_level(uint row, uint term)
{
    uint row_bytes = (args.weight.blocks << args.weight.block_shift) / (8 / BITS);
    return args.weight.levels + (row * row_bytes + term / (8 / BITS));
}

float scale_at(uint row, uint term)
{
    return load(args.weight.scales,
                int(row * args.weight.blocks + (term >> args.weight.block_shift)), WK_FLOAT32);
}

float zero_at(uint row, uint term)
{
    uint block = term >> args.weight.block_shift, per_byte = 8 / BITS;
    if (ZEROS == ZEROS_ABSENT)
        return 1 << BITS - 1;
    if (ZEROS == ZEROS_REAL)
        return load(args.weight.zeros, int(row * args.weight.blocks + block), WK_FLOAT32);
    uint at = row * ((args.weight.blocks + per_byte - 1) / per_byte) + block / per_byte;
    return uint(load_bits(args.weight.zeros, int(at), 1)) >> block % per_byte * BITS &
           (1 << BITS) - 1;
}

/* The four levels in the lowest bits, less the zero point. A level under the exponent of 2^23 is
 * that plus the level, which costs less than a conversion. */
vec4 steps_in(uint bits, float zero)
{
    uvec4 levels = uvec4(bits, bits >> BITS, bits >> 2 * BITS, bits >> 3 * BITS);
    [[unroll]] for (int i = 0; i < 4; i++) levels[i] &= (1u << BITS) - 1;
    precise vec4 steps = uintBitsToFloat(levels | 0x4b000000u) - 8388608.0 - zero;
    return steps;
}
