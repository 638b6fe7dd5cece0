/* A thread's sums for TILE_ROWS rows, at most 8, and a quad of columns, with no shared memory. */

number4 sums[TILE_ROWS];

/* Takes a quad of the split's depth from `first` on, and then one at every `step`. */
void multiply_rows(uvec2 corner, uint first, uint step)
{
    const uint row_blocks = (TILE_ROWS + 3) / 4;
    block columns, rows[2];
    aim_block(columns, B, corner.y);
    UNROLLED (n, row_blocks)
        aim_block(rows[n], A, corner.x + 4 * n);
    UNROLLED (i, TILE_ROWS)
        sums[i] = number4(0);
    for (uint depth = depth_begin + first; depth < depth_end; depth += step) {
        number4 a[2][4], b[4];
        fetch_block(columns, B, depth);
        UNROLLED (n, row_blocks)
            fetch_block(rows[n], A, depth);
        unpack_block(columns, B, b);
        UNROLLED (n, row_blocks)
            unpack_block(rows[n], A, a[n]);
        UNROLLED (i, TILE_ROWS) {
            UNROLLED (k, 4)
                sums[i] += a[i / 4][k][i % 4] * b[k];
        }
    }
}
