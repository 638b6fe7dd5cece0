/* Moving runs of neighbouring elements, whatever they mean: see kernels/moves.h. A run has 1, 2, 4,
 * 8 or 16 bytes, and its address is a multiple of that. */

uvec4 load_run(address place, uint bytes)
{
    if (bytes == 16)
        return Bits4x32(place).value;
    uint64_t bits = load_bits(place, 0, bytes);
    return uvec4(uint(bits), uint(bits >> 32), 0, 0);
}

void store_run(address place, uint bytes, uvec4 run)
{
    if (bytes == 16)
        Bits4x32(place).value = run;
    else
        store_bits(place, 0, bytes, uint64_t(run.y) << 32 | run.x);
}

void move_run(address to, address from, uint bytes)
{
    store_run(to, bytes, load_run(from, bytes));
}
