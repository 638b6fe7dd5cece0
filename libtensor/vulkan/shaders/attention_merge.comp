#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32
#include "kernel.glsl"

/* Merges the parts of a split output, with a team for each element. Gradients are added up.
 * Anything else is an average, in which a split counts by its share of the weights. Statistics are
 * merged into those of the first split. */
#include "attention_operands.glsl"

CONSTANT(0, MERGES);

void run()
{
    uint which = args.merged_output, splits = args.sides[min(which, KEYS)].splits;
    uint rows = args.operands[FIRST_OUTPUT + which].rows;
    uint columns = MERGES == MERGES_STATISTICS ? 1 : args.operands[FIRST_OUTPUT + which].columns;
    uint element = group_index() * (GROUP_SIZE / TEAM_LANES) + local_index() / TEAM_LANES;
    uint lane = local_index() % TEAM_LANES;
    uint column = element % columns, row = element / columns % rows,
         head = element / columns / rows;
    uint end = head < args.heads ? splits : 0;

    float highest = -INFINITY;
    if (MERGES != MERGES_GRADS) {
        for (uint split = lane; split < end; split += TEAM_LANES)
            highest = max(highest, load(statistics_at(split, head) + row * 16ul, 0, WK_FLOAT32));
        highest = team_max(highest, TEAM_LANES);
    }
    vec2 total = vec2(0);
    for (uint split = lane; split < end; split += TEAM_LANES) {
        vec4 statistics = vec4(0);
        if (MERGES != MERGES_GRADS)
            statistics = load4(statistics_at(split, head) + row * 16ul, 0, WK_FLOAT32);
        float share = MERGES == MERGES_GRADS ? 1 : statistics.y * weight_of(statistics.x, highest);
        float part = statistics.w;
        if (MERGES != MERGES_STATISTICS)
            part = load(part_of(which, split, head).data, int(row * columns + column), WK_FLOAT32);
        total += share * vec2(1, part);
    }
    total = team_sum(total, TEAM_LANES);
    if (lane != 0 || head >= args.heads)
        return;
    float factor = MERGES == MERGES_GRADS ? 1 : inverse_or_zero(total.x);
    if (MERGES == MERGES_STATISTICS) {
        store4(statistics_at(0, head) + row * 16ul, 0, WK_FLOAT32,
               vec4(highest, total.x, factor, total.y * factor));
    } else {
        matrix m = matrix_of(FIRST_OUTPUT + which, head);
        store(m.data, int(row) * m.row_stride + int(column), args.dtype, total.y * factor);
    }
}
