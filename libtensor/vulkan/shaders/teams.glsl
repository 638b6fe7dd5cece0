/* A thread's share of the team_plan `args.teams`. It takes four elements at a time: neighbours if
 * the constant WIDE is set, and else ones that are a team's width apart. */
#include "group.glsl"

/* An idle thread has no elements, and some other team's line. It still joins in the reductions. */
struct team_seat {
    uint line, part, member;
    uint first, end; /* its own first position, and the end of its part */
    bool is_idle;
};

team_seat seat;

void take_seat()
{
    uint spacing = args.teams.spacing, width = args.teams.width;
    seat.part = group_index();
    uint group = take_coordinate(seat.part, args.teams.groups_per_part);
    uint line = group * (GROUP_SIZE >> findLSB(width)) +
                ((local_index() & ~(width * spacing - 1)) >> findLSB(width)) +
                (local_index() & (spacing - 1));
    uint start = seat.part * args.teams.part_length;
    seat.is_idle = line >= args.teams.lines;
    seat.line = min(line, args.teams.lines - 1);
    seat.member = local_index() >> findLSB(spacing) & (width - 1);
    seat.first = start + (WIDE != 0 ? 4 : 1) * seat.member;
    seat.end = seat.is_idle ? 0 : min(start + args.teams.part_length, args.teams.line_length);
}

#define leads_team() (seat.member == 0 && !seat.is_idle)
#define OVER_TEAM(reduction, value) reduction(value, args.teams.width, args.teams.spacing)
#define FOR_EACH_FOUR(at) for (uint at = seat.first; at < seat.end; at += 4 * args.teams.width)

uvec4 four_positions(uint at)
{
    return at + uvec4(0, 1, 2, 3) * (WIDE != 0 ? 1 : args.teams.width);
}

bvec4 are_in_part(uint at)
{
    return WIDE != 0 ? bvec4(true) : lessThan(four_positions(at), uvec4(seat.end));
}

/* Those past the end become the first again, so that loads need no branch. */
uvec4 safe_positions(uint at)
{
    return mix(uvec4(at), four_positions(at), are_in_part(at));
}

number4 load_at(address data, ivec4 offsets, uint dtype)
{
#ifndef INT64
    if (WIDE != 0)
        return load4(data, offsets.x, dtype);
#endif
    return number4(load(data, offsets.x, dtype), load(data, offsets.y, dtype),
                   load(data, offsets.z, dtype), load(data, offsets.w, dtype));
}

struct strided_line {
    address data;
    int start, step;
};

number4 read_four(strided_line from, uint at, uint dtype, number past_end)
{
    ivec4 offsets = from.start + ivec4(safe_positions(at)) * from.step;
    return mix(number4(past_end), load_at(from.data, offsets, dtype), are_in_part(at));
}

void write_four(strided_line to, uint at, uint dtype, number4 values)
{
    ivec4 offsets = to.start + ivec4(safe_positions(at)) * to.step;
#ifndef INT64
    if (WIDE != 0) {
        store4(to.data, offsets.x, dtype, values);
        return;
    }
#endif
    [[unroll]] for (int i = 0; i < 4; i++)
    {
        if (are_in_part(at)[i])
            store(to.data, offsets[i], dtype, values[i]);
    }
}

/* The line of an operand of a line_set, from the offsets that DEFINE_LOCATE's function found. */
#define LINE_OF(set, offsets, operand) \
    strided_line(set.starts.data[operand], offsets[operand], set.steps[operand])

number sum_of(number4 values)
{
    return (values.x + values.y) + (values.z + values.w);
}
