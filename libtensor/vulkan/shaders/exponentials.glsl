/* The denominator of a softmax, for the shaders that include teams.glsl. */
#include "elementary.glsl"

DEFINE_TEAM_REDUCTION(team_sum, number, ADD)
DEFINE_TEAM_REDUCTION(team_largest, number, larger)

number4 exp_of_four(number4 x)
{
    return number4(exp_of(x.x), exp_of(x.y), exp_of(x.z), exp_of(x.w));
}

/* The sum of exp(x - largest) over some elements. */
struct exponentials {
    number largest, sum;
};

#define NO_EXPONENTIALS exponentials(-INFINITY, 0)

/* Where all elements so far are minus infinity, their sum stays 0. */
number base_for(number largest)
{
    return largest == -INFINITY ? 0 : largest;
}

/* Adds the exponentials of four values, each `counts` times. */
void add_exponentials(inout exponentials own, number4 values, number4 counts)
{
    number top =
        larger(larger(larger(values.x, values.y), larger(values.z, values.w)), own.largest);
    own.sum = own.sum * exp_of(own.largest - base_for(top)) +
              sum_of(counts * exp_of_four(values - base_for(top)));
    own.largest = top;
}

exponentials team_exponentials(exponentials own)
{
    number largest = OVER_TEAM(team_largest, own.largest);
    return exponentials(largest,
                        OVER_TEAM(team_sum, own.sum * exp_of(own.largest - base_for(largest))));
}

/* Over the team's part of a line, which is read once. */
exponentials sum_exponentials(strided_line x, uint dtype)
{
    exponentials own = NO_EXPONENTIALS;
    FOR_EACH_FOUR (at)
        add_exponentials(own, read_four(x, at, dtype, -INFINITY), number4(1));
    return team_exponentials(own);
}
