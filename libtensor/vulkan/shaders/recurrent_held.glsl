/* A small layer, of which one group takes a sequence through many steps. It holds weight_hh in its
 * registers, so a step reads memory only for what was fetched during the step before. Each unit has
 * a team of threads, whose first does the gates' arithmetic. */
#include "group.glsl"
#include "recurrent_cell.glsl"

CONSTANT(3, UNITS); /* the hidden size, rounded up. The rest is zeros */

const uint LANES = GROUP_SIZE / UNITS, QUADS = UNITS / 4 / LANES;

DEFINE_TEAM_REDUCTION(team_sum, vec4, ADD)

/* Vectors of a value for each unit. Steps take turns with them, so one barrier a step is enough. */
shared float vectors[2 * 4 * UNITS];

vec4 held[GATES][QUADS];
uint lane;
bool leads;

/* The unit's weight for `other`, in a gate's square block. */
float weight_between(const uint gate, const uint other, const bool transposes)
{
    uint last = args.hidden - 1, own = min(unit, last), met = min(other, last);
    uint row = gate * args.hidden + (transposes ? met : own);
    float weight =
        load(way.weight_hh, int(row * args.hidden + (transposes ? own : met)), WK_FLOAT32);
    return other <= last ? weight : 0;
}

void enter_layer(const bool transposes)
{
    direction = group_index() / args.batch;
    sequence = group_index() % args.batch;
    unit = local_index() / LANES;
    lane = local_index() % LANES;
    leads = lane == 0 && unit < args.hidden;
    enter_sequence();
    UNROLLED (g, GATES)
        UNROLLED (q, QUADS)
            UNROLLED (i, 4)
                held[g][q][i] = weight_between(g, 4 * (q * LANES + lane) + i, transposes);
    if (leads)
        enter_cell();
}

uint first_vector_of(const int step)
{
    return uint(step & 1) * 4;
}

void publish(const uint vector, const float value)
{
    if (lane == 0)
        vectors[vector * UNITS + unit] = leads ? value : 0;
}

/* The thread's share of each gate's product, with the vector `first` + gate * `spacing`. */
vec4 multiply_held(const uint first, const uint spacing)
{
    vec4 shares = vec4(0);
    UNROLLED (g, GATES) {
        vec4 sums = vec4(0);
        UNROLLED (q, QUADS) {
            uint at = (first + g * spacing) * UNITS + 4 * (q * LANES + lane);
            vec4 operand = vec4(vectors[at], vectors[at + 1], vectors[at + 2], vectors[at + 3]);
            sums = fma(held[g][q], operand, sums);
        }
        shares[g] = (sums.x + sums.y) + (sums.z + sums.w);
    }
    return shares;
}
