#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "scan_args.h"

ARGS(scan_args);
CONSTANT(0, DTYPE);
CONSTANT(1, RESULT_DTYPE);
CONSTANT(2, MULTIPLIES);

const uint WIDE = 0;
#include "teams.glsl"

#define IDENTITY number(MULTIPLIES)
#define combine(a, b) (MULTIPLIES != 0 ? (a) * (b) : (a) + (b))

DEFINE_LOCATE(locate, args.lines.starts, 2)

shared number4 subgroup_totals[GROUP_SIZE];

/* Four scans of a team at once. `values` become their totals, and the result is those of the
 * members before this one. */
number4 scan_team(inout number4 values)
{
    uint step = args.teams.spacing, span = args.teams.width * step;
    number4 before = number4(IDENTITY);
    for (; step < min(span, subgroup_lanes()); step *= 2) {
        number4 other = subgroupShuffleXor(values, step);
        before = (local_index() & step) != 0 ? combine(other, before) : before;
        values = combine(values, other);
    }
    if (step >= span)
        return before;
    barrier();
    subgroup_totals[local_index()] = values;
    barrier();
    uint first = local_index() & ~(span - step);
    values = number4(IDENTITY);
    for (uint other = first; other < first + span; other += step) {
        before = other == local_index() ? combine(values, before) : before;
        values = combine(values, subgroup_totals[other]);
    }
    return before;
}

number combine_team(number4 values)
{
    scan_team(values);
    return combine(combine(values.x, values.y), combine(values.z, values.w));
}

strided_line in_direction(strided_line line)
{
    int last = line.start + int(args.teams.line_length - 1) * line.step;
    return args.is_reversed != 0 ? strided_line(line.data, last, -line.step) : line;
}

void store_total(strided_line x)
{
    number4 own = number4(IDENTITY);
    FOR_EACH_FOUR (at)
        own = combine(own, read_four(x, at, DTYPE, IDENTITY));
    number total = combine_team(own);
    if (leads_team())
        store(args.totals, int(seat.line * args.teams.parts + seat.part), NUMBER_DTYPE, total);
}

number total_of_earlier_parts()
{
    number own = IDENTITY;
    for (uint part = seat.member; part < seat.part; part += args.teams.width)
        own =
            combine(own, load(args.totals, int(seat.line * args.teams.parts + part), NUMBER_DTYPE));
    return combine_team(number4(own, IDENTITY, IDENTITY, IDENTITY));
}

/* All threads make all rounds, for the barriers. */
void scan_part(strided_line x, strided_line result)
{
    number carry = seat.part > 0 ? total_of_earlier_parts() : IDENTITY;
    uint start = seat.part * args.teams.part_length;
    uint end = min(start + args.teams.part_length, args.teams.line_length);
    for (; start < end; start += 4 * args.teams.width) {
        uint at = start + seat.member;
        number4 own = at < seat.end ? read_four(x, at, DTYPE, IDENTITY) : number4(IDENTITY);
        number4 totals = own, before = scan_team(totals);
        [[unroll]] for (int i = 0; i < 4; i++)
        {
            own[i] = combine(combine(carry, before[i]), own[i]);
            carry = combine(carry, totals[i]);
        }
        write_four(result, at, RESULT_DTYPE, own);
    }
}

void run()
{
    take_seat();
    int starts[2];
    locate(seat.line, starts);
    strided_line x = in_direction(LINE_OF(args.lines, starts, 0));
    if (args.finds_totals != 0)
        store_total(x);
    else
        scan_part(x, in_direction(LINE_OF(args.lines, starts, 1)));
}
