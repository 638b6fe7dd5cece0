/* The polynomials of elementary.glsl and angles.glsl, with their lowest term first. The fits are
 * those of libtensor/cpu/simd. */

#define RETURN_SUM_OF(terms, x)                                                           \
    number sum = terms[terms.length() - 1];                                               \
    [[unroll]] for (int i = terms.length() - 2; i >= 0; i--) sum = fma(sum, x, terms[i]); \
    return sum

// clang-format off
/* (exp(x) - 1 - x) / x^2, up to ln 2 / 2. */
number exp_curve(const number x)
{
#ifdef FLOAT64
    const double terms[] = {0.5000000000000006LF, 0.16666666666666677LF, 0.041666666666573364LF,
        0.008333333333321428LF, 0.001388888893250904LF, 0.00019841269886631242LF,
        2.4801504252362964e-05LF, 2.7557243702649166e-06LF, 2.76264147580722e-07LF,
        2.510921428216453e-08LF};
#else
    const float terms[] = {0.49999997, 0.16666545, 0.041667435, 0.008366447, 0.001387087};
#endif
    RETURN_SUM_OF(terms, x);
}

/* (2 atanh(s) - 2 s) / s^3, where x is s^2, and s is at most 0.172. */
number log_series(const number x)
{
#ifdef FLOAT64
    const double terms[] = {0.6666666666666737LF, 0.3999999999939863LF, 0.28571428745551214LF,
        0.22222198273544116LF, 0.1818357906686337LF, 0.1531368752092411LF, 0.14799487338447104LF};
#else
    const float terms[] = {0.66666667, 0.4, 0.28571429, 0.22222222};
#endif
    RETURN_SUM_OF(terms, x);
}

/* What follows 2 / 3 in that, divided by x. */
number long_log_series(const number x)
{
#ifdef FLOAT64
    const double terms[] = {0.4000000000000239LF, 0.28571428570044294LF, 0.22222222528754548LF,
        0.18181783660315645LF, 0.15386787573987357LF, 0.132561560535871LF, 0.13202150523111494LF};
#else
    const float terms[] = {0.4, 0.28571429, 0.22222222, 0.18181818, 0.15384615};
#endif
    RETURN_SUM_OF(terms, x);
}

/* erf(a) / a - 1, where x is a^2, below 1. */
number erf_near_zero(const number x)
{
#ifdef FLOAT64
    const double terms[] = {0.12837916709551256LF, -0.3761263890318347LF, 0.11283791670943219LF,
        -0.026866170643026575LF, 0.005223977605729029LF, -0.000854832591965114LF,
        0.0001205529346521502LF, -1.4924712509522804e-05LF, 1.6447154868122808e-06LF,
        -1.6206608356867929e-07LF, 1.3712628814674872e-08LF, -7.783072047256754e-10LF};
#else
    const float terms[] = {0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162,
        -0.0007997853, 7.806903e-05};
#endif
    RETURN_SUM_OF(terms, x);
}

/* log(1 - erf(1 + x)), until that vanishes beside 1. */
number log_erfc(const number x)
{
#ifdef FLOAT64
    const double terms[] = {-1.8496055099332491LF, -2.6389675142345284LF, -0.8431072563718397LF,
        -0.041561097783580254LF, 0.010033822774580418LF, -0.001977887084001456LF,
        0.00023726314118463883LF, 2.6432329314993515e-05LF, -2.7442142471471265e-05LF,
        9.982835623806368e-06LF, -2.421302898633347e-06LF, 4.005831877451547e-07LF,
        -3.79769930765311e-08LF, 1.943051264993178e-10LF, 3.8560839474618817e-10LF,
        -3.08861896658951e-11LF};
#else
    const float terms[] = {-1.8496056, -2.638963, -0.8431687, -0.041279297, 0.009484545,
        -0.0015061472, 9.697717e-05};
#endif
    RETURN_SUM_OF(terms, x);
}

/* See normal_tail. */
number tail_ratio(const number x)
{
#ifdef FLOAT64
    const double terms[] = {0.18882128260393788LF, 0.3039483209859453LF, 0.3871374007422154LF,
        0.3730437159196141LF, 0.24158629956326896LF, 0.0603215116979038LF, -0.0556750778250034LF,
        -0.05218618867402899LF, 0.008534033108299494LF, 0.029580092505471976LF,
        -0.0004884235215222921LF, -0.01799301353987908LF, 0.0007320989580543247LF,
        0.012112594112830024LF, -0.0025572901019749687LF, -0.008286098029851165LF,
        0.004279995073797069LF, 0.004746403925896623LF, -0.004757272367081283LF,
        -0.0011236274427551746LF, 0.0028646577398589237LF, -0.0009046967232683506LF};
#else
    const float terms[] = {0.1396213, 0.1398636, 0.11982069, 0.10555487, -0.023217874, 0.15932746,
        -0.2558455, 0.14403388, -0.029158458};
#endif
    RETURN_SUM_OF(terms, x);
}

/* (sin(a) - a) / a^3, where x is a^2, up to an eighth of a turn. */
number sine_curve(const number x)
{
#ifdef FLOAT64
    const double terms[] = {-0.1666666666666663LF, 0.008333333333321945LF,
        -0.00019841269829484602LF, 2.755731359108751e-06LF, -2.5050743528454354e-08LF,
        1.5896000046150026e-10LF};
#else
    const float terms[] = {-0.16666655, 0.008332183, -0.00019516832};
#endif
    RETURN_SUM_OF(terms, x);
}

/* (cos(a) - 1) / a^2, likewise. */
number cosine_curve(const number x)
{
#ifdef FLOAT64
    const double terms[] = {-0.5LF, 0.041666666666666595LF, -0.0013888888888873433LF,
        2.4801587289088995e-05LF, -2.7557314246727625e-07LF, 2.087570973642429e-09LF,
        -1.1358979878585515e-11LF};
#else
    const float terms[] = {-0.5, 0.041666646, -0.0013887301, 2.4430663e-05};
#endif
    RETURN_SUM_OF(terms, x);
}

/* (atan(a) - a) / a^3, where x is a^2, up to 1. */
number atan_curve(const number x)
{
#ifdef FLOAT64
    const double terms[] = {-0.3333333333333305LF, 0.19999999999948692LF, -0.14285714282430603LF,
        0.11111111003070195LF, -0.09090906936789253LF, 0.07692279100140803LF,
        -0.06666398235336478LF, 0.05880494215121533LF, -0.05253372740204917LF,
        0.047218377827638054LF, -0.042179326019381215LF, 0.036616927426597876LF,
        -0.029864802868332926LF, 0.02193745271999353LF, -0.013856385748353765LF,
        0.007165514589975707LF, -0.0028690958167492484LF, 0.00082577409857579LF,
        -0.0001509669088532969LF, 1.3106194468563715e-05LF};
#else
    const float terms[] = {-0.33333167, 0.19994147, -0.14214285, 0.10679223, -0.07581154,
        0.04356009, -0.016585084, 0.002975537};
#endif
    RETURN_SUM_OF(terms, x);
}
// clang-format on
