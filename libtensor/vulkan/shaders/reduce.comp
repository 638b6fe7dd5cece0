#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "reduce_args.h"

ARGS(reduce_args);
CONSTANT(0, FOLD);
CONSTANT(1, DTYPE);
CONSTANT(2, RESULT_DTYPE);
CONSTANT(3, WIDE);
CONSTANT(4, READS_TOTALS); /* of the parts, in the second launch */

#include "folds.glsl"
#include "teams.glsl"

POINTER(Total, number4, 16);
DEFINE_LOCATE(locate_result, args.results, 2)
DEFINE_TEAM_REDUCTION(team_total, number4, combine)

Total total_at(uint index)
{
#ifdef FLOAT32
    return Total(element_at(args.totals, int(index), 16));
#else
    return Total(element_at(args.totals, int(index), 32));
#endif
}

/* The outermost dimension, which is mostly the only one, needs no division. */
ivec4 locate_terms(uvec4 positions)
{
    ivec4 offsets = ivec4(0);
    uint last = args.terms.rank - 1;
    for (uint d = 0; d < last; d++) {
        [[unroll]] for (int i = 0; i < 4; i++) offsets[i] +=
            int(take_coordinate(positions[i], args.terms.sizes[d])) * args.terms.strides[d][0];
    }
    return offsets + ivec4(positions) * args.terms.strides[last][0];
}

number4 fold_four(int start, uint at)
{
    uvec4 positions = safe_positions(at);
    number4 terms, totals[4];
    if (READS_TOTALS == 0)
        terms = load_at(args.results.data[0], start + locate_terms(positions), DTYPE);
    [[unroll]] for (int i = 0; i < 4; i++)
    {
        totals[i] = READS_TOTALS != 0
                        ? total_at(seat.line * args.teams.line_length + positions[i]).value
                        : total_of(terms[i], positions[i]);
        totals[i] = are_in_part(at)[i] ? totals[i] : total_of_nothing();
    }
    return combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

void run()
{
    take_seat();
    int offsets[2];
    locate_result(seat.line, offsets);
    number4 total = total_of_nothing();
    FOR_EACH_FOUR (at)
        total = combine(total, fold_four(offsets[0], at));
    total = OVER_TEAM(team_total, total);
    if (!leads_team())
        return;
    if (args.teams.parts > 1) {
        total_at(seat.line * args.teams.parts + seat.part).value = total;
        return;
    }
    store(args.results.data[1], offsets[1], RESULT_DTYPE, result_of(total));
    if (FINDS_EXTREME && args.indices != 0)
        store_integer(args.indices, offsets[1], WK_INT64, position_in(total));
}
