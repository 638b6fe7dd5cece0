#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "norm_columns.glsl"

DEFINE_TEAM_REDUCTION(team_sum, number4, ADD)

void store_sums(number4 first, number4 second)
{
    write_channels(args.sums[0], own_set * args.parts + seat.part, NUMBER_DTYPE, first);
    write_channels(args.sums[1], own_set * args.parts + seat.part, NUMBER_DTYPE, second);
}

/* Each thread sums around its own first row, so that the squares hardly cancel however large the
 * mean is. */
void find_moments()
{
    uint top = own_set * args.rows;
    number4 origin = read_channels(args.x, top, DTYPE), sum = number4(0), squares = number4(0);
    number4 center = read_channels(args.x, top + (seat.first < seat.end ? seat.first : 0), DTYPE);
    number own_count = 0, count = min(args.part_rows, args.rows - seat.part * args.part_rows);
    FOR_EACH_FOUR (at) {
        [[unroll]] for (int i = 0; i < 4; i++)
        {
            precise number4 deviation =
                read_channels(args.x, top + safe_positions(at)[i], DTYPE) - center;
            deviation = are_in_part(at)[i] ? deviation : number4(0);
            sum += deviation;
            squares += deviation * deviation;
            own_count += number(are_in_part(at)[i]);
        }
    }
    number4 beyond_center = sum / max(own_count, 1);
    precise number4 own_mean = (center - origin) + beyond_center;
    number4 mean = OVER_TEAM(team_sum, own_count * own_mean) / count, gap = own_mean - mean;
    number4 spread = OVER_TEAM(team_sum, squares - sum * beyond_center + own_count * gap * gap);
    spread = mix(spread, number4(0), lessThan(spread, number4(0)));
    if (leads_team() && args.sums[0] != 0)
        store_sums(mean, spread);
    if (leads_team() && args.sums[0] == 0) {
        [[unroll]] for (int i = 0; i < 4; i++)
            store_statistics(own_channels[i], origin[i] + mean[i], spread[i], count);
    }
}

void sum_gradients()
{
    channel_factors of;
    if (SHARING != BY_ROW)
        of = read_factors();
    number4 sum = number4(0), products = number4(0);
    FOR_EACH_FOUR (at) {
        [[unroll]] for (int i = 0; i < 4; i++)
        {
            uint row = own_set * args.rows + safe_positions(at)[i];
            number4 x = read_channels(args.x, row, DTYPE);
            number4 grad = gradient_through_clamp(read_channels(args.second, row, DTYPE), x, of);
            if (SHARING == BY_ROW) {
                of.mean = number4(load(args.mean, int(row), NUMBER_DTYPE));
                of.inverse_std = number4(load(args.inverse_std, int(row), NUMBER_DTYPE));
            }
            precise number4 normal = (x - of.mean) * of.inverse_std;
            sum += are_in_part(at)[i] ? grad : number4(0);
            products += are_in_part(at)[i] ? grad * normal : number4(0);
        }
    }
    sum = OVER_TEAM(team_sum, sum);
    products = OVER_TEAM(team_sum, products);
    if (leads_team())
        store_sums(sum, products);
}

void run()
{
    take_channels();
    if (IS_BACKWARD != 0)
        sum_gradients();
    else
        find_moments();
}
