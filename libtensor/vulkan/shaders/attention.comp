#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

/* Attention with a running softmax: what has been summed is scaled down whenever a higher score
 * turns up. For the backward pass, it averages the gradients of the weights and not the values. */
#include "attention_tiles.glsl"

CONSTANT(2, FOR_BACKWARD);

float highest[ROWS];
vec2 totals[ROWS]; /* the thread's share of the weights, and of those times their gradients */
vec4 sums[CHUNKS][ROWS];

/* Turns an own row's dot products into weights. */
void weigh(const uint r, inout mat2x4 row)
{
    row = scores_of(row, own_row(r), false);
    float high = highest[r];
    UNROLLED (c, 8)
        high = max(high, row[c / 4][c % 4]);
    high = team_max(high, TEAM_LANES);
    float decay = weight_of(highest[r], high);
    highest[r] = high;
    totals[r] *= decay;
    UNROLLED (chunk, CHUNKS)
        sums[chunk][r] *= decay;
    UNROLLED (c, 8) {
        row[c / 4][c % 4] = weight_of(row[c / 4][c % 4], high);
        totals[r].x += row[c / 4][c % 4];
    }
}

void finish_row(const uint r)
{
    vec2 total = team_sum(totals[r], TEAM_LANES);
    float factor = inverse_or_zero(total.x);
    UNROLLED (chunk, CHUNKS)
        sums[chunk][r] *= factor;
    if (args.statistics != 0 && own_row(r) < QUERY_COUNT && first_column + lane == 0)
        store4(statistics_at(split, head) + own_row(r) * 16ul, 0, WK_FLOAT32,
               vec4(highest[r], total.x, factor, total.y * factor));
}

void run()
{
    find_work(group_index(), false);
    matrix queries = matrix_of(QUERIES, head), keys = matrix_of(KEYS, head);
    matrix values = matrix_of(VALUES, head), grad = matrix_of(RESULT_GRAD, head);
    clear_sums(sums);
    UNROLLED (r, ROWS) {
        highest[r] = -INFINITY;
        totals[r] = vec2(0);
    }
    for (; first_met < met_end; first_met += TILE_ROWS) {
        mat2x4 weights[ROWS], grads[ROWS];
        multiply_rows(queries, keys, weights);
        UNROLLED (r, ROWS)
            weigh(r, weights[r]);
        if (FOR_BACKWARD == 0) {
            add_weighted(weights, values, QUERY_COUNT, sums);
        } else {
            multiply_rows(grad, values, grads);
            UNROLLED (r, ROWS)
                totals[r].y += dot(weights[r][0], grads[r][0]) + dot(weights[r][1], grads[r][1]);
        }
    }
    UNROLLED (r, ROWS)
        finish_row(r);
    if (FOR_BACKWARD == 0)
        store_sums(0, sums);
}
