/* A convolution whose groups are too narrow for a tile, as one product whose columns run through
 * all groups. So each column has its own channels of A. */

/* Where each of a quad of columns starts in A or B. Those past the end are read as the last. */
ivec4 column_offsets(uint operand, uint first)
{
    ivec4 offsets;
    first = is_read(operand, READ_WIDE) ? min(first, args.columns - 4) : first;
    UNROLLED (i, 4) {
        uint group = min(first + i, args.columns - 1);
        int within = int(take_coordinate(group, args.group_columns));
        offsets[i] = int(group) * args.operands[operand].group +
                     (operand == B ? starts[B] + within * args.operands[B].outer[0] : 0);
    }
    return offsets;
}

number4 load_columns(uint operand, ivec4 place, ivec4 columns)
{
    address data = args.batch.data[operand];
    number4 values = number4(0);
    if (is_padding(operand, place))
        return values;
    if (is_read(operand, READ_WIDE))
        return load4(data, place.w + columns.x, dtype_of(operand));
    UNROLLED (i, 4)
        values[i] = load(data, place.w + columns[i], dtype_of(operand));
    return values;
}
