/* The product of one step of a layer of any size. It has few results, so a team of threads shares
 * the depth of four rows of the weight, for SAMPLES sequences. The rows are the gates of one unit,
 * or else four units. Then one thread has all the results of a unit and a sequence. */
#include "recurrent_cell.glsl"

CONSTANT(3, PHASE);
CONSTANT(4, UNIT_ROWS);
CONSTANT(5, SAMPLES);
CONSTANT(6, IS_ALIGNED); /* rows and operands can be read four elements at a time */

const uint TEAM_UNITS = UNIT_ROWS == 1 ? 4 : 1, TEAM_RESULTS = 4 * SAMPLES;
const uint SEGMENTS = GROUP_SIZE / SEGMENT_LANES, PITCH = GROUP_SIZE + 1;

shared float thread_sums[TEAM_RESULTS * PITCH], segment_sums[SEGMENTS * TEAM_RESULTS];

uint first_unit, first_sequence;

/* Whether the thread has a unit and a sequence. */
bool enter_step()
{
    uint in_group = GROUP_SIZE / args.product.lanes * TEAM_UNITS;
    uint unit_blocks = (args.product.units + in_group - 1) / in_group;
    uint sample_blocks = (args.batch + SAMPLES - 1) / SAMPLES, rest = group_index() / unit_blocks;
    first_unit = group_index() % unit_blocks * in_group;
    first_sequence = rest % sample_blocks * SAMPLES;
    direction = rest / sample_blocks;
    unit = first_unit + local_index() % in_group;
    sequence = first_sequence + local_index() / in_group;
    if (unit >= args.product.units || sequence >= min(first_sequence + SAMPLES, args.batch))
        return false;
    enter_sequence();
    return true;
}

vec4 load_part(const address data, const uint at)
{
    return IS_ALIGNED != 0 ? load4(data, int(at), WK_FLOAT32)
                           : vec4(load(data, int(at), WK_FLOAT32));
}

float add_products(const float sum, const vec4 a, const vec4 b)
{
    float first = fma(a.x, b.x, sum);
    return IS_ALIGNED != 0 ? fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, first))) : first;
}

/* Rows and sequences past the last repeat it. */
void sum_in_thread()
{
    const uint rows = UNIT_ROWS * TEAM_UNITS, width = IS_ALIGNED != 0 ? 4 : 1;
    uint lanes = args.product.lanes, team_unit = first_unit + local_index() / lanes * TEAM_UNITS;
    vec4 sums[SAMPLES];
    UNROLLED (s, SAMPLES)
        sums[s] = vec4(0);
    for (uint k = local_index() % lanes * width; k < args.product.depth; k += lanes * width) {
        mat4 weights;
        UNROLLED (i, rows) {
            uint row = min(team_unit + i / UNIT_ROWS, args.product.units - 1) +
                       i % UNIT_ROWS * args.hidden;
            weights[i] =
                load_part(args.product.weights[direction], row * args.product.weight_stride + k);
        }
        UNROLLED (s, SAMPLES) {
            uint start = min(first_sequence + s, args.batch - 1) * args.product.operand_stride;
            vec4 operand = load_part(args.product.operands[direction], start + k);
            UNROLLED (i, rows)
                sums[s][i] = add_products(sums[s][i], weights[i], operand);
        }
    }
    UNROLLED (s, SAMPLES)
        UNROLLED (i, 4)
            thread_sums[(4 * s + i) * PITCH + local_index()] = sums[s][i];
}

void sum_in_segments()
{
    if (local_index() >= SEGMENTS * TEAM_RESULTS)
        return;
    uint start =
        local_index() % TEAM_RESULTS * PITCH + local_index() / TEAM_RESULTS * SEGMENT_LANES;
    vec4 sums = vec4(0);
    UNROLLED (i, SEGMENT_LANES)
        sums[i % 4] += thread_sums[start + i];
    segment_sums[local_index()] = (sums.x + sums.y) + (sums.z + sums.w);
}

/* All threads call it. Those that have a unit get its results. */
vec4 multiply_step(const bool has_unit)
{
    sum_in_thread();
    barrier();
    sum_in_segments();
    barrier();
    uint count = args.product.lanes / SEGMENT_LANES, own = unit - first_unit;
    uint result = 4 * (sequence - first_sequence) + own % TEAM_UNITS;
    vec4 totals = vec4(0);
    for (uint i = 0; has_unit && i < count; i++) {
        UNROLLED (g, UNIT_ROWS)
            totals[g] += segment_sums[(own / TEAM_UNITS * count + i) * TEAM_RESULTS + result + g];
    }
    return totals;
}
