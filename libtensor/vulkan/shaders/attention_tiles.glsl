/* The two products of attention, on tiles in shared memory. A team has ROWS own rows. Of a tile's
 * scores for each, a thread has eight, and of a chunk of sums four columns. */
#include "attention_operands.glsl"

CONSTANT(1, MASK); /* 1 more than its dtype, or 0 */
CONSTANT(2, ROWS);
CONSTANT(3, CHUNKS); /* of each row of sums that a group keeps in registers */

const uint TEAMS = GROUP_SIZE / TEAM_LANES, OWN_ROWS = TEAMS * ROWS, MET_ROWS = TILE_ROWS / TEAMS;

/* Odd pitches spread a column over the banks. The own tile holds a chunk, and then weights. */
const uint OWN_PITCH = TILE_ROWS / 4 + 1, MET_PITCH = CHUNK_COLUMNS / 4 + 1;
shared vec4 own_tile[OWN_ROWS * OWN_PITCH], met_tile[TILE_ROWS * MET_PITCH];

uint team, lane;
uint head, split, first_own, first_column; /* the group's */
uint first_met, met_end;
matrix mask;

void find_work(uint group, const bool owns_keys)
{
    attention_side side = args.sides[uint(owns_keys)];
    team = local_index() / TEAM_LANES;
    lane = local_index() % TEAM_LANES;
    first_column = group % args.column_blocks * CHUNKS * CHUNK_COLUMNS;
    group /= args.column_blocks;
    /* Under a causal mask, the groups with the most work start first. */
    uint block = group % side.blocks;
    first_own = (owns_keys ? block : side.blocks - 1 - block) * OWN_ROWS;
    group /= side.blocks;
    head = group % args.heads;
    split = group / args.heads;
    first_met = split * side.span;
    met_end = min(first_met + side.span, owns_keys ? QUERY_COUNT : KEY_COUNT);
    if (args.is_causal != 0 && owns_keys)
        first_met = max(first_met, first_own / TILE_ROWS * TILE_ROWS);
    else if (args.is_causal != 0)
        met_end = min(met_end, min(first_own + OWN_ROWS, QUERY_COUNT));
    if (MASK != 0)
        mask = matrix_of(SCORE_MASK, head, MASK - 1);
}

uint own_row(const uint r)
{
    return first_own + team + r * TEAMS;
}

/* That of a thread's score `c`, within the tile. */
uint met_row(const uint c)
{
    return lane + c * TEAM_LANES;
}

/* The host has padded each row to whole quads, with anything. */
vec4 load_quad(const matrix m, const uint row, const uint row_end, const uint chunk_start)
{
    uint column = chunk_start + 4 * lane;
    vec4 quad = vec4(0);
    if (row < row_end && column < m.columns)
        quad = load4(m.data, int(row) * m.row_stride + int(column), DTYPE);
    return mix(vec4(0), quad, lessThan(column + uvec4(0, 1, 2, 3), uvec4(m.columns)));
}

/* The loads start before the barrier, which waits for the readers of both tiles. */
void stage_met(const matrix m, const uint chunk_start)
{
    vec4 quads[MET_ROWS];
    UNROLLED (i, MET_ROWS)
        quads[i] = load_quad(m, first_met + team + i * TEAMS, met_end, chunk_start);
    barrier();
    UNROLLED (i, MET_ROWS)
        met_tile[(team + i * TEAMS) * MET_PITCH + lane] = quads[i];
}

float add_dot(const float sum, const vec4 a, const vec4 b)
{
    precise float total = fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
    return total;
}

/* The dot products of the own rows with the tile's. They have the same bits from either side. */
void multiply_rows(const matrix own, const matrix met, out mat2x4 dots[ROWS])
{
    UNROLLED (r, ROWS)
        dots[r] = mat2x4(0);
    for (uint start = 0; start < own.columns; start += CHUNK_COLUMNS) {
        vec4 quads[ROWS];
        UNROLLED (r, ROWS)
            quads[r] = load_quad(own, own_row(r), own.rows, start);
        stage_met(met, start);
        UNROLLED (r, ROWS)
            own_tile[(team + r * TEAMS) * OWN_PITCH + lane] = quads[r];
        barrier();
        uint count = own_row(0) < own.rows ? min(own.columns - start + 3, CHUNK_COLUMNS) / 4 : 0;
        for (uint q = 0; q < count; q++) {
            UNROLLED (r, ROWS)
                quads[r] = own_tile[(team + r * TEAMS) * OWN_PITCH + q];
            UNROLLED (c, 8) {
                vec4 other = met_tile[met_row(c) * MET_PITCH + q];
                UNROLLED (r, ROWS)
                    dots[r][c / 4][c % 4] = add_dot(dots[r][c / 4][c % 4], quads[r], other);
            }
        }
    }
}

bool is_hidden(const uint query, const uint key)
{
    return query >= QUERY_COUNT || key >= KEY_COUNT || args.is_causal != 0 && key > query;
}

float score_of(const float product, const uint query, const uint key)
{
    float addend = 0;
    if (MASK != 0) {
        int at = int(min(query, QUERY_COUNT - 1)) * mask.row_stride +
                 int(min(key, KEY_COUNT - 1)) * args.operands[SCORE_MASK].column_stride;
        if (MASK - 1 == WK_BOOL)
            addend = load_bits(mask.data, at, 1) != 0 ? 0 : -INFINITY;
        else
            addend = load(mask.data, at, MASK - 1);
    }
    precise float score = product * args.scale + addend;
    return is_hidden(query, key) ? -INFINITY : score;
}

/* Adds the tile's rows of `met`, with these weights, to the sums of the own rows. */
void add_weighted(const mat2x4 weights[ROWS], const matrix met, const uint own_count,
                  inout vec4 sums[CHUNKS][ROWS])
{
    UNROLLED (chunk, CHUNKS) {
        uint start = first_column + chunk * CHUNK_COLUMNS;
        if (start < met.columns) {
            stage_met(met, start);
            UNROLLED (i, (chunk == 0 ? 2 * ROWS : 0))
                own_tile[(team + i / 2 * TEAMS) * OWN_PITCH + 2 * lane + i % 2] =
                    weights[i / 2][i % 2];
            barrier();
            for (uint q = 0; q < (own_row(0) < own_count ? TILE_ROWS / 4 : 0); q++) {
                mat4 rows;
                UNROLLED (i, 4)
                    rows[i] = met_tile[(q / 2 + (q % 2 * 4 + i) * TEAM_LANES) * MET_PITCH + lane];
                UNROLLED (r, ROWS) {
                    vec4 four = own_tile[(team + r * TEAMS) * OWN_PITCH + q];
                    UNROLLED (i, 4)
                        sums[chunk][r] = fma(vec4(four[i]), rows[i], sums[chunk][r]);
                }
            }
        }
    }
}

void clear_sums(out vec4 sums[CHUNKS][ROWS])
{
    UNROLLED (chunk, CHUNKS)
        UNROLLED (r, ROWS)
            sums[chunk][r] = vec4(0);
}

void store_sums(const uint which, const vec4 sums[CHUNKS][ROWS])
{
    bool is_split = args.parts[which] != 0;
    matrix m =
        is_split ? part_of(which, split, head) : matrix_of(FIRST_OUTPUT + which, head, DTYPE);
    UNROLLED (chunk, CHUNKS)
        UNROLLED (r, ROWS) {
            uint column = first_column + chunk * CHUNK_COLUMNS + 4 * lane;
            uint end = own_row(r) < m.rows ? min(column + 4, m.columns) : 0;
            for (vec4 quad = sums[chunk][r]; column < end; column++, quad = quad.yzwx)
                store(m.data, int(own_row(r)) * m.row_stride + int(column),
                      is_split ? WK_FLOAT32 : DTYPE, quad.x);
        }
}
