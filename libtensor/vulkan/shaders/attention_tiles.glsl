/* The two products of attention, on tiles in shared memory. A team has ROWS own rows. Of a tile's
 * scores for each, a thread has eight, and of a chunk of sums four columns. */
#include "attention_operands.glsl"

CONSTANT(0, ROWS);
CONSTANT(1, CHUNKS); /* of each row of sums that a group keeps in registers */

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
    mask = matrix_of(SCORE_MASK, head);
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

/* The bits of a thread's four elements of a chunk. Rows are padded to whole quads, with anything.
 */
uvec4 fetch_quad(const matrix m, const uint row, const uint row_end, const uint chunk_start)
{
    uint column = chunk_start + 4 * lane;
    int at = int(row) * m.row_stride + int(column);
    if (row >= row_end || column >= m.columns)
        return uvec4(0);
    if (args.dtype == WK_FLOAT32)
        return Bits4x32(element_at(m.data, at, 4)).value;
    return uvec4(Bits2x32(element_at(m.data, at, 2)).value, 0, 0);
}

/* Their values, with zeros for the padding. */
vec4 unpack_quad(const uvec4 bits, const matrix m, const uint chunk_start)
{
    vec4 quad = uintBitsToFloat(bits);
    if (args.dtype == WK_FLOAT16)
        quad = vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y));
    else if (args.dtype == WK_BFLOAT16)
        quad = uintBitsToFloat(bits.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000u);
    uvec4 columns = chunk_start + 4 * lane + uvec4(0, 1, 2, 3);
    return mix(vec4(0), quad, lessThan(columns, uvec4(m.columns)));
}

/* The loads start before the barrier, which waits for the readers of both tiles. */
void stage_met(const matrix m, const uint chunk_start)
{
    uvec4 fetched[MET_ROWS];
    UNROLLED (i, MET_ROWS)
        fetched[i] = fetch_quad(m, first_met + team + i * TEAMS, met_end, chunk_start);
    barrier();
    UNROLLED (i, MET_ROWS)
        met_tile[(team + i * TEAMS) * MET_PITCH + lane] = unpack_quad(fetched[i], m, chunk_start);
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
        uvec4 fetched[ROWS];
        UNROLLED (r, ROWS)
            fetched[r] = fetch_quad(own, own_row(r), own.rows, start);
        stage_met(met, start);
        UNROLLED (r, ROWS)
            own_tile[(team + r * TEAMS) * OWN_PITCH + lane] = unpack_quad(fetched[r], own, start);
        barrier();
        uint count = own_row(0) < own.rows ? min(own.columns - start + 3, CHUNK_COLUMNS) / 4 : 0;
        for (uint q = 0; q < count; q++) {
            vec4 quads[ROWS];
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

uvec2 query_and_key(const uint own, const uint c, const bool owns_keys)
{
    uint met = first_met + met_row(c);
    return owns_keys ? uvec2(met, own) : uvec2(own, met);
}

bool is_hidden(const uvec2 pair)
{
    return pair.x >= QUERY_COUNT || pair.y >= KEY_COUNT || args.is_causal != 0 && pair.y > pair.x;
}

/* One load serves every dtype: that of the aligned word in which the element lies. */
float mask_at(const uvec2 pair)
{
    int at = int(min(pair.x, QUERY_COUNT - 1)) * mask.row_stride +
             int(min(pair.y, KEY_COUNT - 1)) * args.operands[SCORE_MASK].column_stride;
    address place = element_at(mask.data, at, size_of(args.mask_dtype));
    uint bits = Bits32(place & ~3ul).value >> 8 * (uint(place) & 3);
    float addend =
        args.mask_dtype == WK_FLOAT32 ? uintBitsToFloat(bits) : widen_half(bits, args.mask_dtype);
    return args.mask_dtype != WK_BOOL ? addend : (bits & 0xff) != 0 ? 0 : -INFINITY;
}

/* A thread's scores for an own row, from their dot products. */
mat2x4 scores_of(const mat2x4 dots, const uint own, const bool owns_keys)
{
    mat2x4 scores = mat2x4(0);
    if (mask.data != 0) {
        UNROLLED (c, 8)
            scores[c / 4][c % 4] = mask_at(query_and_key(own, c, owns_keys));
    }
    UNROLLED (c, 8) {
        precise float score = dots[c / 4][c % 4] * args.scale + scores[c / 4][c % 4];
        scores[c / 4][c % 4] = is_hidden(query_and_key(own, c, owns_keys)) ? -INFINITY : score;
    }
    return scores;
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
    matrix m = is_split ? part_of(which, split, head) : matrix_of(FIRST_OUTPUT + which, head);
    UNROLLED (chunk, CHUNKS)
        UNROLLED (r, ROWS) {
            uint column = first_column + chunk * CHUNK_COLUMNS + 4 * lane;
            uint end = own_row(r) < m.rows ? min(column + 4, m.columns) : 0;
            for (vec4 quad = sums[chunk][r]; column < end; column++, quad = quad.yzwx)
                store(m.data, int(own_row(r)) * m.row_stride + int(column),
                      is_split ? WK_FLOAT32 : args.dtype, quad.x);
        }
}
