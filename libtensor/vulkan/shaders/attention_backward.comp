#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

/* The gradients of attention, from the queries' statistics. The first groups own keys, and the
 * others queries. Both compute the weights again, so that no two groups add to one sum. */
#include "attention_tiles.glsl"

/* Turns an own row's dot products into its weights, and into the gradients of those products. */
void differentiate(const uint own, const bool owns_keys, inout mat2x4 weights, inout mat2x4 grads)
{
    mat2x4 scores = scores_of(weights, own, owns_keys);
    UNROLLED (c, 8) {
        uvec2 pair = query_and_key(own, c, owns_keys);
        vec4 statistics =
            load4(statistics_at(0, head) + min(pair.x, QUERY_COUNT - 1) * 16ul, 0, WK_FLOAT32);
        float weight = weight_of(scores[c / 4][c % 4], statistics.x) * statistics.z;
        float grad = weight * args.scale * (grads[c / 4][c % 4] - statistics.w);
        weights[c / 4][c % 4] = is_hidden(pair) ? 0 : weight;
        grads[c / 4][c % 4] = is_hidden(pair) ? 0 : grad;
    }
}

void run()
{
    uint key_groups = args.sides[KEYS].groups;
    bool owns_keys = group_index() < key_groups;
    find_work(group_index() - (owns_keys ? 0 : key_groups), owns_keys);
    matrix own = matrix_of(owns_keys ? KEYS : QUERIES, head);
    matrix met = matrix_of(owns_keys ? QUERIES : KEYS, head);
    matrix own_wide = matrix_of(owns_keys ? VALUES : RESULT_GRAD, head);
    matrix met_wide = matrix_of(owns_keys ? RESULT_GRAD : VALUES, head);
    vec4 own_grad[CHUNKS][ROWS], value_grad[CHUNKS][ROWS];
    clear_sums(own_grad);
    clear_sums(value_grad);
    for (; first_met < met_end; first_met += TILE_ROWS) {
        mat2x4 weights[ROWS], grads[ROWS];
        multiply_rows(own, met, weights);
        multiply_rows(own_wide, met_wide, grads);
        UNROLLED (r, ROWS)
            differentiate(own_row(r), owns_keys, weights[r], grads[r]);
        add_weighted(grads, met, own.rows, own_grad);
        if (owns_keys)
            add_weighted(weights, met_wide, own.rows, value_grad);
    }
    store_sums(owns_keys ? KEYS : QUERIES, own_grad);
    if (owns_keys)
        store_sums(VALUES, value_grad);
}
