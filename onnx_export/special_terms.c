#include <math.h>
#include <wick/creation.h>

#include "onnx_export/term.h"

enum {
    ERF_POINTS = 24
};

static bool lacks_kernels(term x)
{
    return x.dtype == WK_FLOAT64;
}

/* Halving and doubling are exact, so unlike sin(x + pi / 2) these keep their digits for large x.
 * 1 - 2 sin^2(x / 2) cancels near the zeros of cos, where sin 2x / (2 sin x) does not. */
term term_cos(term x)
{
    if (!lacks_kernels(x))
        return term_unary("Cos", x);
    term half_sine = term_unary("Sin", term_times(x, 0.5));
    term by_halving = term_plus(term_times(term_mul(half_sine, half_sine), -2), 1);
    term by_doubling =
        term_div(term_unary("Sin", term_times(x, 2)), term_times(term_unary("Sin", x), 2));
    term cancels =
        term_and(term_below(term_abs(by_halving), 0.5), term_below(term_abs(x), 0x1p1022));
    return term_where(cancels, by_doubling, by_halving);
}

term term_tan(term x)
{
    return lacks_kernels(x) ? term_div(term_unary("Sin", x), term_cos(x)) : term_unary("Tan", x);
}

/* The float32 angle is off by an error whose tangent can be computed, and equals it to 20 digits.
 */
term term_atan(term x)
{
    if (!lacks_kernels(x))
        return term_unary("Atan", x);
    term finite = term_clamp(x, term_number(x, -1e300), term_number(x, 1e300));
    term angle = term_cast(term_unary("Atan", term_cast(x, WK_FLOAT32)), WK_FLOAT64);
    term sine = term_unary("Sin", angle), cosine = term_cos(angle);
    return term_sub(angle, term_div(term_sub(sine, term_mul(finite, cosine)),
                                    term_add(cosine, term_mul(finite, sine))));
}

static term one_minus(term x)
{
    return term_sub(term_number(x, 1), x);
}

term term_asin(term x)
{
    if (!lacks_kernels(x))
        return term_unary("Asin", x);
    return term_atan(term_div(x, term_unary("Sqrt", term_mul(one_minus(x), term_plus(x, 1)))));
}

term term_acos(term x)
{
    if (!lacks_kernels(x))
        return term_unary("Acos", x);
    return term_times(term_atan(term_unary("Sqrt", term_div(one_minus(x), term_plus(x, 1)))), 2);
}

/* The positive half of Gauss and Legendre's rule on -1..1, by Newton's method. */
static void find_quadrature(double *points, double *weights)
{
    const int degree = 2 * ERF_POINTS;
    for (int i = 0; i < ERF_POINTS; i++) {
        double t = cos(M_PI * (i + 0.75) / (degree + 0.5)), slope = 1;
        for (int step = 0; step < 6; step++) {
            double before = 1, value = t;
            for (int n = 2; n <= degree; n++) {
                double next = ((2 * n - 1) * t * value - (n - 1) * before) / n;
                before = value;
                value = next;
            }
            slope = degree * (t * value - before) / (t * t - 1);
            t -= value / slope;
        }
        points[i] = t;
        weights[i] = 2 / ((1 - t * t) * slope * slope);
    }
}

static term table_of(export_call *call, const double *numbers)
{
    return (term){
        call, onnx_constant(call, wk_from_array(numbers, WK_FLOAT64, WK_DIMS(ERF_POINTS), NULL)),
        WK_FLOAT64};
}

/* erf x is 2 / sqrt(pi) times x times the mean of exp(-(x t)^2) for t from 0 to 1, and is 1 from 6.
 */
static term erf_by_quadrature(term x)
{
    double points[ERF_POINTS], weights[ERF_POINTS];
    find_quadrature(points, weights);
    wk_dims last = WK_DIMS(x.call->inputs[0]->rank);
    term near = term_clamp(x, term_number(x, -6), term_number(x, 6));
    term places = term_mul(term_unsqueeze(near, last), table_of(x.call, points));
    term mean =
        term_mul(term_unary("Exp", term_neg(term_mul(places, places))), table_of(x.call, weights));
    mean.value = onnx_reduce(x.call, "ReduceSum", mean.value, last, false);
    term is_far = term_above(term_abs(x), 6);
    return term_where(is_far, term_div(near, term_number(x, 6)),
                      term_mul(term_times(near, M_2_SQRTPI), mean));
}

term term_erf(term x)
{
    if (lacks_kernels(x))
        return erf_by_quadrature(x);
    if (x.call->opset < 9)
        refuse(x.call, "it needs Erf");
    return term_unary("Erf", x);
}
