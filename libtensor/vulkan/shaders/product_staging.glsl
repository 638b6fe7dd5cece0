/* Walks a tile through the depth. Each step's blocks are on their way to the registers while the
 * step before is multiplied out of shared memory. The shader that includes this defines: */
void stage_block(block own, uint operand, uvec2 quads); /* at that outer quad and quad of depth */
void multiply_staged();

const uint DEPTH_QUADS = TILE_DEPTH / 4;
const uint A_BLOCKS = TILE_ROWS / 4 * DEPTH_QUADS; /* at most GROUP_SIZE */
const uint ALL_BLOCKS = A_BLOCKS + TILE_COLUMNS / 4 * DEPTH_QUADS;

block slots[2];
number4 own_row_sums = number4(0);
shared number4 row_sum_parts[FORM == WITH_ROW_SUMS ? A_BLOCKS : 1];

uint width_of(uint operand)
{
    return operand == A ? TILE_ROWS : TILE_COLUMNS;
}

/* Neighbouring threads take blocks that are neighbours in memory. */
uvec2 block_quads(uint operand, uint index)
{
    uint across = width_of(operand) / 4;
    return is_outer_denser(operand) ? uvec2(index % across, index / across)
                                    : uvec2(index / DEPTH_QUADS, index % DEPTH_QUADS);
}

#define FOR_OWN_BLOCKS(action, argument)                                        \
    UNROLLED (slot, ALL_BLOCKS > GROUP_SIZE ? 2 : 1) {                          \
        uint index = slot * GROUP_SIZE + local_index();                         \
        if (slot == 0 && (A_BLOCKS == GROUP_SIZE || index < A_BLOCKS))          \
            action(slots[slot], A, block_quads(A, index), argument);            \
        else if (index < ALL_BLOCKS)                                            \
            action(slots[slot], B, block_quads(B, index - A_BLOCKS), argument); \
    }

#define AIM(own, operand, quads, corner) \
    aim_block(own, operand, (operand == A ? corner.x : corner.y) + 4 * quads.x)
#define FETCH(own, operand, quads, depth) fetch_block(own, operand, depth + 4 * quads.y)

void stage_and_sum(block own, uint operand, uvec2 quads, bool sums_rows)
{
    stage_block(own, operand, quads);
    if (operand == A && sums_rows) {
        number4 values[4];
        unpack_block(own, A, values);
        own_row_sums += (values[0] + values[1]) + (values[2] + values[3]);
    }
}

void finish_row_sums(uint first_row)
{
    uvec2 quads = block_quads(A, local_index());
    if (local_index() < A_BLOCKS)
        row_sum_parts[quads.y * (TILE_ROWS / 4) + quads.x] = own_row_sums;
    barrier();
    if (local_index() >= TILE_ROWS)
        return;
    number4 total = number4(0);
    for (uint part = 0; part < DEPTH_QUADS; part++)
        total += row_sum_parts[part * (TILE_ROWS / 4) + local_index() / 4];
    finish_row_sum(first_row + local_index(), total[local_index() % 4]);
}

void multiply_tile(uvec2 corner)
{
    bool sums_rows = FORM == WITH_ROW_SUMS && corner.y == 0;
    FOR_OWN_BLOCKS(AIM, corner)
    for (uint depth = depth_begin;; depth += TILE_DEPTH) {
        FOR_OWN_BLOCKS(FETCH, depth)
        if (depth > depth_begin)
            multiply_staged();
        if (depth >= depth_end)
            break;
        barrier();
        FOR_OWN_BLOCKS(stage_and_sum, sums_rows)
        barrier();
    }
    if (sums_rows)
        finish_row_sums(corner.x);
}
