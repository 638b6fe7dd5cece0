/* What becomes of a product's sums, a quad of columns at a time. */

#if defined(INT64)
#define SUM_DTYPE WK_INT64
#elif defined(FLOAT64)
#define SUM_DTYPE WK_FLOAT64
#else
#define SUM_DTYPE WK_FLOAT32
#endif

#ifdef INT64
number4 load4(address data, int offset, uint dtype)
{
    number4 values;
    UNROLLED (i, 4)
        values[i] = load(data, offset + int(i), dtype);
    return values;
}

void store4(address data, int offset, uint dtype, number4 values)
{
    UNROLLED (i, 4)
        store(data, offset + int(i), dtype, values[i]);
}
#endif

address partial_quad(uint of_split, uint row, uint column)
{
    uint quad = (item * args.rows.size + row) * args.quads.size + column / 4;
    return args.partials + of_split * args.split_bytes + uint64_t(quad) * 4 * size_of(SUM_DTYPE);
}

number4 load_addend(uint operand, ivec4 row, uint column)
{
    address data = args.batch.data[operand];
    int step = args.operands[operand].inner[0];
    int offset = row_offset(operand, row) + int(column) * step;
    if (args.operands[operand].is_wide != 0)
        return load4(data, offset, dtype_of(operand));
    number4 values = number4(0);
    ROLLED (i, min(args.columns - column, 4))
        values[i] = load(data, offset + int(i) * step, dtype_of(operand));
    return values;
}

/* NaN stays. */
number4 clamped(number4 values)
{
    number4 lowest = number4(value_of(args.lowest)), highest = number4(value_of(args.highest));
    values = mix(values, lowest, lessThan(values, lowest));
    return mix(values, highest, greaterThan(values, highest));
}

void store_results(uint row, uint column, number4 sums)
{
    ivec4 digits = DIGITS(row, phase.row_sizes);
    if (args.batch.data[PRODUCT_BIAS] != 0)
        sums += load_addend(PRODUCT_BIAS, digits, column);
    if (RESIDUAL_DTYPE != WK_BOOL)
        sums += load_addend(PRODUCT_RESIDUAL, digits, column);
    if (args.clamps != 0)
        sums = clamped(sums);
    int step = args.operands[C].inner[0], offset = row_offset(C, digits) + int(column) * step;
    if (args.operands[C].is_wide != 0) {
        store4(args.batch.data[C], offset, C_DTYPE, sums);
        return;
    }
    ROLLED (i, min(args.columns - column, 4))
        store(args.batch.data[C], offset + int(i) * step, C_DTYPE, sums[i]);
}

/* The quad may lie outside the product. */
void finish(uint row, uint column, number4 sums)
{
    if (row >= phase.rows || column >= args.columns)
        return;
    if (args.splits > 1)
        store4(partial_quad(split, row, column), 0, SUM_DTYPE, sums);
    else
        store_results(row, column, sums);
}

void finish_row_sum(uint row, number sum)
{
    if (row >= phase.rows)
        return;
    if (args.splits > 1)
        store4(partial_quad(split, row, 4 * args.quads.size - 4), 0, SUM_DTYPE, number4(sum));
    else
        store(args.row_sums, int(row), C_DTYPE, sum);
}
