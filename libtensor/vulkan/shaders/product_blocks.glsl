/* Reading A and B in blocks of 4 by 4. A block keeps the bits and the order that it had in memory
 * until it is used, so that nothing waits for its loads before then. */

#ifdef FLOAT64
#define line4 dvec4
#define load_one load
#define load_line load4
#define numbers_in(operand, line) (line)
#else
#define line4 uvec4
#define load_one(data, offset, dtype) uint(load_bits(data, offset, size_of(dtype)))

uvec4 load_line(address data, int offset, uint dtype)
{
    return dtype == WK_FLOAT32 ? Bits4x32(element_at(data, offset, 4)).value
                               : uvec4(Bits2x32(element_at(data, offset, 2)).value, 0, 0);
}

vec4 numbers_in(uint operand, uvec4 line)
{
    uint dtype = dtype_of(operand);
    if (dtype == WK_FLOAT32)
        return uintBitsToFloat(line);
    if (is_read(operand, READ_WIDE))
        line = uvec4(line.x, line.x >> 16, line.y, line.y >> 16);
    return vec4(widen_half(line.x, dtype), widen_half(line.y, dtype), widen_half(line.z, dtype),
                widen_half(line.w, dtype));
}
#endif

struct block {
    ivec4 outers[4];
    line4 lines[4]; /* each holds neighbours in memory */
};

/* Gives it four rows of A or columns of B. */
void aim_block(inout block own, uint operand, uint first)
{
    UNROLLED (i, 4)
        own.outers[i] = outer_place(operand, first + i);
}

/* Padding, and what lies past the split's depth, is zero. */
void fetch_block(inout block own, uint operand, uint depth)
{
    bool along_outer = is_read(operand, READ_ALONG_OUTER), is_wide = is_read(operand, READ_WIDE);
    address data = args.batch.data[operand];
    ivec4 depths[4];
    UNROLLED (i, 4)
        depths[i] = depth_place(operand, depth + i);
    UNROLLED (line, 4) {
        own.lines[line] = line4(0);
        UNROLLED (i, 4) {
            uint k = along_outer ? line : i;
            ivec4 place = own.outers[along_outer ? i : line] + depths[k];
            bool exists = depth + k < depth_end && !is_padding(operand, place);
            if (exists && !is_wide)
                own.lines[line][i] = load_one(data, place.w, dtype_of(operand));
            else if (exists && i == 0)
                own.lines[line] = load_line(data, place.w, dtype_of(operand));
        }
    }
}

/* For each of its four places in the depth, a quad of rows or columns. */
void unpack_block(block own, uint operand, out number4 quads[4])
{
    number4 lines[4];
    UNROLLED (i, 4)
        lines[i] = numbers_in(operand, own.lines[i]);
    UNROLLED (k, 4)
        quads[k] = is_read(operand, READ_ALONG_OUTER)
                       ? lines[k]
                       : number4(lines[0][k], lines[1][k], lines[2][k], lines[3][k]);
}
