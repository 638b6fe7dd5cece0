/* Algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization, with PyTorch's safeguards.
 */
#include "optim/line_search.h"

#include <math.h>

static const double sufficient_decrease = 1e-4, sufficient_flatness = 0.9;

/* The minimum, from `low` to `high`, of the cubic that fits both points. */
static double cubic_minimum(line_point a, line_point b, double low, double high)
{
    line_point left = a.t <= b.t ? a : b, right = a.t <= b.t ? b : a;
    double d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
    double d2 = sqrt(d1 * d1 - a.slope * b.slope);
    double t = right.t -
               (right.t - left.t) * ((right.slope + d2 - d1) / (right.slope - left.slope + 2 * d2));
    return isnan(t) ? (low + high) / 2 : fmin(fmax(t, low), high);
}

/* A loss of NaN is too high as well. */
static bool is_too_high(const line_search *search, line_point p)
{
    return !(p.loss <= search->start.loss + sufficient_decrease * p.t * search->start.slope);
}

static bool is_flat(const line_search *search, line_point p)
{
    return fabs(p.slope) <= -sufficient_flatness * search->start.slope;
}

/* A length within a tenth of an end is tried once, and moved away from it the next time. */
static double next_in_bracket(line_point a, line_point b, bool *was_near_end)
{
    double low = fmin(a.t, b.t), high = fmax(a.t, b.t), margin = 0.1 * (high - low);
    double t = cubic_minimum(a, b, low, high);
    bool near_end = fmin(high - t, t - low) < margin;
    bool moves = near_end && (*was_near_end || t >= high || t <= low);
    *was_near_end = near_end && !moves;
    if (!moves)
        return t;
    return high - t < t - low ? high - margin : low + margin;
}

/* Narrows a bracket that holds an acceptable point. */
static line_point zoom(const line_search *search, line_point a, line_point b, int64_t trials)
{
    line_point best = b.loss < a.loss ? b : a, other = b.loss < a.loss ? a : b;
    bool was_near_end = false;
    for (; trials < search->max_trials && fabs(other.t - best.t) >= search->resolution; trials++) {
        line_point p =
            search->evaluate(search->context, next_in_bracket(best, other, &was_near_end));
        if (!p.grad)
            return p;
        if (is_too_high(search, p) || p.loss >= best.loss) {
            other = p.loss < best.loss ? best : p;
            best = p.loss < best.loss ? p : best;
            continue;
        }
        if (is_flat(search, p))
            return p;
        if (p.slope * (other.t - best.t) >= 0)
            other = best;
        best = p;
    }
    return best;
}

line_point search_strong_wolfe(const line_search *search, double t)
{
    line_point previous = search->start, p = search->evaluate(search->context, t);
    for (int64_t trials = 0; p.grad && trials < search->max_trials; trials++) {
        if (is_too_high(search, p) || (trials > 1 && p.loss >= previous.loss))
            return zoom(search, previous, p, trials);
        if (is_flat(search, p))
            return p;
        if (p.slope >= 0)
            return zoom(search, previous, p, trials);
        t = cubic_minimum(previous, p, p.t + 0.01 * (p.t - previous.t), 10 * p.t);
        previous = p;
        p = search->evaluate(search->context, t);
    }
    return !p.grad || p.loss < search->start.loss ? p : search->start;
}
