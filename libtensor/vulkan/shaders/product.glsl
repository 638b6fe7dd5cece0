/* What the shaders of products share: which part of the work is whose, and where elements lie. */
#include "product_args.h"

ARGS(product_args);
CONSTANT(0, FORM);
CONSTANT(1, C_DTYPE);
CONSTANT(2, A_DTYPE);
CONSTANT(3, B_DTYPE);
CONSTANT(4, BIAS_DTYPE);
CONSTANT(5, RESIDUAL_DTYPE); /* WK_BOOL if there is none */
CONSTANT(6, A_READING);
CONSTANT(7, B_READING);
CONSTANT(8, TILE_ROWS);
CONSTANT(9, TILE_COLUMNS);
CONSTANT(10, TILE_DEPTH);
CONSTANT(11, PART_ROWS); /* a part of a tile is a thread's, or a cooperative matrix */
CONSTANT(12, PART_COLUMNS);
CONSTANT(13, PART_DEPTH);

const uint A = PRODUCT_A, B = PRODUCT_B, C = PRODUCT_C;
const bool HAS_WINDOWS = FORM >= ROWS_ARE_PIXELS;

#define ROLLED(i, count) [[dont_unroll]] for (uint i = 0; i < (count); i++)

uint dtype_of(uint operand)
{
    return operand == A              ? A_DTYPE
           : operand == B            ? B_DTYPE
           : operand == C            ? C_DTYPE
           : operand == PRODUCT_BIAS ? BIAS_DTYPE
                                     : RESIDUAL_DTYPE;
}

bool is_read(uint operand, uint way)
{
    return ((operand == A ? A_READING : B_READING) & way) != 0;
}

/* Whether neighbouring threads should take neighbouring rows or columns, and not depths. */
bool is_outer_denser(uint operand)
{
    return is_read(operand, READ_WIDE) ? is_read(operand, READ_ALONG_OUTER)
                                       : args.operands[operand].is_outer_denser != 0;
}

/* ---- The work ---- */

uint item, split, phase_index, depth_begin, depth_end;
int starts[PRODUCT_OPERANDS];

#define phase args.phases[phase_index]

DEFINE_LOCATE(locate_item, args.batch, PRODUCT_OPERANDS)

/* `index` counts the items of all splits. */
void enter_item(uint index)
{
    split = index;
    item = take_coordinate(split, args.items);
    uint matrix = item;
    phase_index = FORM == ROWS_ARE_PIXELS ? take_coordinate(matrix, args.phase_count) : 0;
    locate_item(matrix, starts);
    UNROLLED (operand, PRODUCT_OPERANDS)
        starts[operand] += phase.starts[operand];
    depth_begin = min(split * phase.span, phase.depth);
    depth_end = min(depth_begin + phase.span, phase.depth);
}

/* Returns the first row and column of the group's tile. */
uvec2 enter_tile()
{
    uint index = group_index(), column = take_coordinate(index, args.across) * TILE_COLUMNS;
    uint row = take_coordinate(index, args.down) * TILE_ROWS;
    enter_item(index);
    return uvec2(row, column);
}

/* Returns the first row and column of a quad. `index` counts those of all items. */
uvec2 enter_quad(uint index, uint of_split)
{
    uint column = 4 * take_coordinate(index, args.quads), row = take_coordinate(index, args.rows);
    enter_item(of_split * args.items.size + index);
    return uvec2(row, column);
}

/* ---- Places ----
 *
 * An element's place is the sum of an outer place and a place in the depth. It has the element's
 * offset in w, and for a window, its position in the image in xyz. */

ivec4 digits_of(uint index, divisor first, divisor second, divisor third)
{
    uint x = take_coordinate(index, first), y = take_coordinate(index, second);
    uint z = take_coordinate(index, third);
    return ivec4(x, y, z, index);
}

#define DIGITS(index, sizes) \
    (HAS_WINDOWS ? digits_of(index, sizes[0], sizes[1], sizes[2]) : ivec4(index, 0, 0, 0))
#define OFFSET(at, strides) \
    (at.x * strides[0] + at.y * strides[1] + at.z * strides[2] + at.w * strides[3])
#define AXES(list) ivec3(list[0], list[1], list[2])

int row_offset(uint operand, ivec4 digits)
{
    return starts[operand] + OFFSET(digits, args.operands[operand].outer);
}

/* Of a row of A or a column of B. One past the end is read as the last, and never stored. */
ivec4 outer_place(uint operand, uint index)
{
    uint count = operand == A ? phase.rows : args.columns;
    index = min(index, count - (is_read(operand, READ_ALONG_OUTER) ? 4 : 1));
    ivec4 digits = operand == A ? DIGITS(index, phase.row_sizes) : ivec4(index, 0, 0, 0);
    ivec3 at = FORM == ROWS_ARE_PIXELS ? digits.xyz : digits.yzw;
    return ivec4(AXES(phase.origin) + at * AXES(args.row_steps), row_offset(operand, digits));
}

ivec4 depth_place(uint operand, uint index)
{
    ivec4 digits = DIGITS(index, phase.depth_sizes);
    ivec3 at = FORM == ROWS_ARE_PIXELS ? digits.yzw : digits.xyz;
    return ivec4(at * AXES(args.depth_steps), OFFSET(digits, args.operands[operand].inner));
}

bool is_padding(uint operand, ivec4 place)
{
    return HAS_WINDOWS && operand == A &&
           any(greaterThanEqual(uvec3(place.xyz), uvec3(AXES(args.limits))));
}
