/* The denominator of a softmax, for the shaders that include teams.glsl. */
#include "elementary.glsl"

DEFINE_TEAM_REDUCTION(team_sum, number, ADD)
DEFINE_TEAM_REDUCTION(team_largest, number, larger)

number4 exp_of_four(number4 x)
{
    return number4(exp_of(x.x), exp_of(x.y), exp_of(x.z), exp_of(x.w));
}

/* The sum of exp(x - largest) over a line, which is read once. */
number sum_exponentials(strided_line x, uint dtype, out number largest)
{
    number own_largest = -INFINITY, sum = 0;
    FOR_EACH_FOUR (at) {
        number4 values = read_four(x, at, dtype, -INFINITY);
        number top =
            larger(larger(larger(values.x, values.y), larger(values.z, values.w)), own_largest);
        number base = top == -INFINITY ? 0 : top;
        sum = sum * exp_of(own_largest - base) + sum_of(exp_of_four(values - base));
        own_largest = top;
    }
    largest = OVER_TEAM(team_largest, own_largest);
    return OVER_TEAM(team_sum, sum * exp_of(own_largest - largest));
}
