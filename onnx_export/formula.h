/* Finding how a number follows from the sizes of values in the graph, given both in every probe. */
#ifndef ONNX_EXPORT_FORMULA_H
#define ONNX_EXPORT_FORMULA_H

#include "onnx_export/symbolic.h"

/* A dimension of a value. No two sources have the same sizes in all probes. */
typedef struct size_source {
    onnx_value *value;
    int dim;
    const double *sizes; /* by probe */
    bool from_data;      /* it depends on the inputs' values */
    onnx_value *emitted; /* an int64 vector of one element, once a formula has needed it */
} size_source;

typedef enum term_kind {
    TERM_PRODUCT,
    TERM_SUM,
    TERM_DIFFERENCE,
    TERM_RATIO
} term_kind;

/* One size, or a few combined. */
typedef struct size_term {
    term_kind kind;
    int count;
    size_source *sources[3];
} size_term;

typedef enum formula_kind {
    FORMULA_INTEGER, /* (scale * term + offset) / divisor, rounded down, and never negative first */
    FORMULA_REAL,    /* scale * term ^ power + offset, where the power is 1, -1, 1/2 or -1/2 */
} formula_kind;

typedef struct size_formula {
    formula_kind kind;
    size_term term;
    double scale, offset, divisor, power;
} size_formula;

typedef struct formula_search {
    size_source *sources;
    int source_count, probe_count;
    const double *wanted; /* by probe */
    double tolerance;     /* relative; 0 if the number is an integer */
    double *terms;        /* scratch, by probe */
} formula_search;

/* The simplest formula that gives the wanted number in every probe. It records no error. */
bool find_formula(const formula_search *search, size_formula *formula);

/* Nodes that compute a formula as a vector of one element of `dtype`. */
onnx_value *emit_formula(export_call *call, const size_formula *formula, wk_dtype dtype);

#endif
