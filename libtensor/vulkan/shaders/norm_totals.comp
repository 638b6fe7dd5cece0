#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* Combines the sums of all parts. A team has a group of one set, or else a channel of all sets. */
#include "norm.glsl"

const uint WIDE = 0;
#include "teams.glsl"

DEFINE_TEAM_REDUCTION(team_sum, number, ADD)

uint own_set, first_channel;

struct part_sums {
    number first, second;
    uint part, channel;
};

part_sums read_sums(uint position)
{
    uint part = position, channel = first_channel;
    if (SHARING == BY_GROUP)
        channel += take_coordinate(part, args.group_size);
    int at = int((own_set * args.parts + part) * args.channels + channel);
    return part_sums(load(args.sums[0], at, NUMBER_DTYPE), load(args.sums[1], at, NUMBER_DTYPE),
                     part, channel);
}

number origin_of(uint channel)
{
    return load(args.x, int(own_set * args.rows * args.channels + channel), DTYPE);
}

/* The sums of the parts' distances from `center`, and of their squared deviations from it. */
void sum_around(number center, out number distances, out number squares)
{
    distances = squares = 0;
    FOR_EACH_FOUR (at) {
        [[unroll]] for (int i = 0; i < 4; i++)
        {
            part_sums own = read_sums(safe_positions(at)[i]);
            number rows = min(args.part_rows, args.rows - own.part * args.part_rows);
            precise number gap =
                origin_of(own.channel) - origin_of(first_channel) + own.first - center;
            distances += are_in_part(at)[i] ? rows * gap : 0;
            squares += are_in_part(at)[i] ? own.second + rows * gap * gap : 0;
        }
    }
}

void find_statistics()
{
    number count = number(args.rows * args.group_size.size), distances, squares;
    sum_around(0, distances, squares);
    number mean = OVER_TEAM(team_sum, distances) / count;
    sum_around(mean, distances, squares);
    squares = OVER_TEAM(team_sum, squares);
    if (leads_team())
        store_statistics(seat.line, origin_of(first_channel) + mean, squares, count);
}

void add_gradients()
{
    number first = 0, second = 0;
    FOR_EACH_FOUR (at) {
        [[unroll]] for (int i = 0; i < 4; i++)
        {
            part_sums own = read_sums(safe_positions(at)[i]);
            bool weighs = SHARING == BY_GROUP && args.weight != 0;
            number weight = weighs ? load(args.weight, int(own.channel), PARAMETER_DTYPE) : 1;
            first += are_in_part(at)[i] ? weight * own.first : 0;
            second += are_in_part(at)[i] ? weight * own.second : 0;
        }
    }
    first = OVER_TEAM(team_sum, first);
    second = OVER_TEAM(team_sum, second);
    if (leads_team()) {
        store(args.totals[0], int(seat.line), NUMBER_DTYPE, first);
        store(args.totals[1], int(seat.line), NUMBER_DTYPE, second);
    }
}

void run()
{
    take_seat();
    own_set = SHARING == BY_GROUP ? seat.line : 0;
    first_channel = SHARING == BY_GROUP
                        ? take_coordinate(own_set, args.groups) * args.group_size.size
                        : seat.line;
    if (IS_BACKWARD != 0)
        add_gradients();
    else
        find_statistics();
}
