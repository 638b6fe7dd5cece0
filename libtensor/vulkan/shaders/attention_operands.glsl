/* Finding the operands of attention. */
#include "attention_args.h"
#include "group.glsl"

ARGS(attention_args);

#define QUERY_COUNT args.operands[QUERIES].rows
#define KEY_COUNT args.operands[KEYS].rows

DEFINE_TEAM_REDUCTION(team_max, float, max)
DEFINE_TEAM_REDUCTION(team_sum, vec2, ADD)

struct matrix {
    address data;
    int row_stride;
    uint rows, columns;
};

matrix matrix_of(const uint operand, uint head)
{
    uint dtype = operand == SCORE_MASK ? args.mask_dtype : args.dtype;
    int offset = 0;
    for (uint d = 0; d < args.rank; d++) {
        uint at = take_coordinate(head, args.sizes[d]);
        offset += int(d == 0 ? at / args.operands[operand].sharing : at) *
                  args.operands[operand].strides[d];
    }
    return matrix(element_at(args.operands[operand].data, offset, size_of(dtype)),
                  args.operands[operand].row_stride, args.operands[operand].rows,
                  args.operands[operand].columns);
}

/* One split's share of an output, in float32. */
matrix part_of(const uint which, const uint split, const uint head)
{
    uint rows = args.operands[FIRST_OUTPUT + which].rows;
    uint columns = args.operands[FIRST_OUTPUT + which].columns;
    return matrix(args.parts[which] + uint64_t(split * args.heads + head) * (rows * columns) * 4,
                  int(columns), rows, columns);
}

/* A query's statistics are its highest score, the sum of exp(score - highest), the inverse of that
 * or 0, and the mean gradient of its weights. A logarithm of the sum would be lost beside a mask
 * of -1e9. */
address statistics_at(const uint split, const uint head)
{
    return args.statistics + uint64_t(split * args.heads + head) * QUERY_COUNT * 16;
}

float inverse_or_zero(const float total)
{
    return total == 0 ? 0 : 1 / total;
}

/* exp(score - highest), and 0 if both are hidden. The driver's exp is exact enough for weights that
 * count, and far faster than exp_of. */
float weight_of(const float score, const float highest)
{
    precise float gap = score - (highest == -INFINITY ? 0 : highest);
    return gap >= -87 ? exp(gap) : gap < -87 ? 0 : gap;
}
