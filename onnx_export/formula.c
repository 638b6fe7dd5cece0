#include "onnx_export/formula.h"

#include <math.h>

/* Limits on the search. The more freedom a formula has, the likelier it is to fit by chance. */
enum {
    SOURCES_IN_PAIRS = 24,
    SOURCES_IN_TRIPLES = 10,
    LARGEST_DIVISOR = 64,
    LARGEST_NUMERATOR = 9
};

typedef bool form_fitter(const formula_search *search, size_formula *formula);

static double term_value(const size_term *term, int which)
{
    double value = term->sources[0]->sizes[which];
    for (int i = 1; i < term->count; i++) {
        double size = term->sources[i]->sizes[which];
        if (term->kind == TERM_PRODUCT || term->kind == TERM_RATIO)
            value = term->kind == TERM_PRODUCT ? value * size : value / size;
        else
            value += term->kind == TERM_SUM ? size : -size;
    }
    return value;
}

/* The slope of the wanted number between the smallest term and the largest. */
static double slope(const formula_search *search, int *lowest)
{
    int highest = *lowest = 0;
    for (int i = 1; i < search->probe_count; i++) {
        *lowest = search->terms[i] < search->terms[*lowest] ? i : *lowest;
        highest = search->terms[i] > search->terms[highest] ? i : highest;
    }
    return (search->wanted[highest] - search->wanted[*lowest]) /
           (search->terms[highest] - search->terms[*lowest]);
}

/* Each probe allows a range of offsets; any that all of them allow will do. */
static bool fit_integer(const formula_search *search, double scale, double divisor,
                        size_formula *formula)
{
    double low = -INFINITY;
    double high = INFINITY;
    for (int i = 0; i < search->probe_count; i++) {
        double wanted = search->wanted[i];
        if (wanted != floor(wanted) || (divisor > 1 && wanted < 0))
            return false;
        low = fmax(low, divisor * wanted - scale * search->terms[i]);
        high = fmin(high, divisor * wanted - scale * search->terms[i] + divisor - 1);
    }
    *formula = (size_formula){
        FORMULA_INTEGER, formula->term, scale, low <= 0 && high >= 0 ? 0 : low, divisor, 1};
    return formula->term.kind != TERM_RATIO && scale != 0 && fabs(scale) < 0x1p52 &&
           fabs(low) < 0x1p52 && low <= high;
}

static bool fit_equal(const formula_search *search, size_formula *formula)
{
    return fit_integer(search, 1, 1, formula) && formula->offset == 0;
}

static bool fit_affine(const formula_search *search, size_formula *formula)
{
    int lowest;
    return fit_integer(search, round(slope(search, &lowest)), 1, formula);
}

static bool fit_quotient(const formula_search *search, size_formula *formula)
{
    int lowest;
    double estimate = slope(search, &lowest);
    for (int divisor = 2; divisor <= LARGEST_DIVISOR; divisor++) {
        double scale = round(estimate * divisor);
        bool plausible = fabs(scale) == 1 || divisor <= LARGEST_NUMERATOR + 1;
        if (plausible && fit_integer(search, scale, divisor, formula))
            return true;
    }
    return false;
}

static bool real_formula_holds(const formula_search *search, const size_formula *formula)
{
    for (int i = 0; i < search->probe_count; i++) {
        double value = formula->scale * pow(search->terms[i], formula->power) + formula->offset;
        if (value != search->wanted[i] &&
            !(fabs(value - search->wanted[i]) <= search->tolerance * fabs(search->wanted[i])))
            return false;
    }
    return isfinite(formula->scale) && isfinite(formula->offset);
}

static bool fit_real(const formula_search *search, size_formula *formula)
{
    static const double powers[] = {1, -1, 0.5, -0.5};
    for (int i = 0; i < COUNT_OF(powers) && search->tolerance > 0; i++) {
        double scale = search->wanted[0] / pow(search->terms[0], powers[i]);
        *formula = (size_formula){FORMULA_REAL, formula->term, scale, 0, 1, powers[i]};
        if (real_formula_holds(search, formula))
            return true;
    }
    int lowest;
    double scale = slope(search, &lowest);
    *formula = (size_formula){FORMULA_REAL,
                              formula->term,
                              scale,
                              search->wanted[lowest] - scale * search->terms[lowest],
                              1,
                              1};
    return search->tolerance > 0 && real_formula_holds(search, formula);
}

static bool try_term(const formula_search *search, form_fitter *fit, size_term term,
                     size_formula *formula)
{
    for (int i = 0; i < search->probe_count; i++)
        search->terms[i] = term_value(&term, i);
    formula->term = term;
    return fit(search, formula);
}

static bool try_pairs(const formula_search *search, form_fitter *fit, size_formula *formula)
{
    size_source *sources = search->sources;
    int count = (int)min_int64(search->source_count, SOURCES_IN_PAIRS);
    for (int pair = 0; pair < count * count; pair++) {
        for (term_kind kind = TERM_PRODUCT; kind <= TERM_RATIO; kind++) {
            if (try_term(search, fit,
                         (size_term){kind, 2, {&sources[pair / count], &sources[pair % count]}},
                         formula))
                return true;
        }
    }
    return false;
}

static bool try_triples(const formula_search *search, form_fitter *fit, size_formula *formula)
{
    size_source *sources = search->sources;
    int count = (int)min_int64(search->source_count, SOURCES_IN_TRIPLES);
    for (int triple = 0; triple < count * count * count; triple++) {
        size_term term = {TERM_PRODUCT,
                          3,
                          {&sources[triple / count / count], &sources[triple / count % count],
                           &sources[triple % count]}};
        if (try_term(search, fit, term, formula))
            return true;
        term.kind = TERM_SUM;
        if (try_term(search, fit, term, formula))
            return true;
    }
    return false;
}

bool find_formula(const formula_search *search, size_formula *formula)
{
    static form_fitter *const forms[] = {fit_equal, fit_affine, fit_quotient, fit_real};
    for (int form = 0; form < COUNT_OF(forms); form++) {
        for (int i = 0; i < search->source_count; i++) {
            if (try_term(search, forms[form], (size_term){TERM_PRODUCT, 1, {&search->sources[i]}},
                         formula))
                return true;
        }
        if (forms[form] != fit_equal &&
            (try_pairs(search, forms[form], formula) || try_triples(search, forms[form], formula)))
            return true;
    }
    return false;
}

static onnx_value *emit_size(export_call *call, size_source *source)
{
    if (!source->emitted) {
        onnx_value *shape = emit(call, "Shape", VALUES(source->value), NULL);
        source->emitted =
            emit(call, "Gather", VALUES(shape, onnx_ints(call, WK_DIMS(source->dim))), NULL);
    }
    return source->emitted;
}

static onnx_value *emit_term(export_call *call, const size_term *term, wk_dtype dtype)
{
    static const char *const operators[] = {[TERM_PRODUCT] = "Mul",
                                            [TERM_SUM] = "Add",
                                            [TERM_DIFFERENCE] = "Sub",
                                            [TERM_RATIO] = "Div"};
    onnx_value *value = onnx_cast(call, emit_size(call, term->sources[0]), WK_INT64, dtype);
    for (int i = 1; i < term->count; i++) {
        onnx_value *size = onnx_cast(call, emit_size(call, term->sources[i]), WK_INT64, dtype);
        value = emit(call, operators[term->kind], VALUES(value, size), NULL);
    }
    return value;
}

onnx_value *emit_formula(export_call *call, const size_formula *formula, wk_dtype dtype)
{
    wk_dtype real = dtype == WK_FLOAT64 ? WK_FLOAT64 : WK_FLOAT32;
    wk_dtype working = formula->kind == FORMULA_INTEGER ? WK_INT64 : real;
    onnx_value *value = emit_term(call, &formula->term, working);
    if (fabs(formula->power) != 1)
        value = emit(call, "Sqrt", VALUES(value), NULL);
    if (formula->power < 0)
        value = emit(call, "Div", VALUES(onnx_scalar(call, formula->scale, working), value), NULL);
    else if (formula->scale != 1)
        value = emit(call, "Mul", VALUES(value, onnx_scalar(call, formula->scale, working)), NULL);
    if (formula->offset != 0)
        value = emit(call, "Add", VALUES(value, onnx_scalar(call, formula->offset, working)), NULL);
    if (formula->divisor != 1)
        value =
            emit(call, "Div", VALUES(value, onnx_scalar(call, formula->divisor, working)), NULL);
    return onnx_cast(call, value, working, dtype);
}
