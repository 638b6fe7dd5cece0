/* The formulas of dynamic extents. Equal formulas are one object, so sizes are known to be equal
 * where their formulas are.
 *
 * A formula is a polynomial with integer factors over atoms. An atom is a leaf, which a trace makes
 * for a size or an element of one of its values, or one of a few operations that polynomials lack.
 * That is enough to see that (n + 1) - 1 is n, and that b * t * 256 / (b * 32) is 8 * t. It is no
 * algebra system: what it cannot simplify stays as it is written, and is still right. */
#ifndef LIBTENSOR_TENSOR_FORMULA_H
#define LIBTENSOR_TENSOR_FORMULA_H

#include "libtensor/base/arena.h"
#include "libtensor/base/map.h"
#include "libtensor/tensor/extent.h"

enum {
    MAX_MONOMIALS = 12,
    MAX_DEGREE = 6
};

/* No size is larger, and no integer. */
#define LARGEST_SIZE 0x1p60
#define LARGEST_INTEGER 0x1p63

/* What something changes with. */
typedef struct size_causes {
    uint64_t axes; /* a bit for each dynamic axis */
    bool data;     /* the values of the inputs, or chance */
} size_causes;

static inline size_causes joined_causes(size_causes a, size_causes b)
{
    return (size_causes){a.axes | b.axes, a.data || b.data};
}

static inline bool has_causes(size_causes causes)
{
    return causes.axes || causes.data;
}

typedef enum formula_kind {
    FORMULA_DIMENSION, /* leaf: the size of dimension `place` of `source` */
    FORMULA_ELEMENT,   /* leaf: element `place` of `source` */
    FORMULA_QUOTIENT,  /* a / b rounded down, where a divisor below 1 counts as 1 */
    FORMULA_MINIMUM,
    FORMULA_MAXIMUM,
    FORMULA_BROADCAST, /* b if a is 1, and else a */
    FORMULA_GROUP,     /* a, in brackets, since multiplying it out would give too much */
    FORMULA_POLYNOMIAL,
} formula_kind;

/* The factor times the atoms, of which a constant has none. */
typedef struct monomial {
    int64_t factor;
    int degree;
    const struct formula *atoms[MAX_DEGREE];
} monomial;

typedef struct formula {
    formula_kind kind;
    extent size;      /* itself */
    uint64_t hash;    /* of its form, and so equal in two traces of one model */
    double low, high; /* bounds at every size */
    size_causes causes;
    int depth;
    uint64_t visit; /* the walk that last met it */

    void *source;
    int place;
    extent a, b;
    const monomial *monomials; /* in a fixed order, with any constant last */
    int monomial_count;
} formula;

/* Start it with its memory and a salt from next_serial, and free its map. */
typedef struct formula_table {
    arena *memory;
    uint64_t salt; /* so that an extent that outlives its table means nothing in another */
    map by_number;
    uint64_t leaf_count, visit;
} formula_table;

/* Makes `table`, or NULL, the one that this thread's extents are in, and returns the one before. */
formula_table *use_formulas(formula_table *table);

/* NULL if the extent is fixed, unknown, or from another table. */
const formula *formula_of(extent size);

size_causes causes_of(extent size);

/* A new leaf with the kind, source, place, bounds and causes of `leaf`. */
extent new_leaf(formula leaf, int64_t concrete);

/* Calls `visit` with each leaf of `size` that was not met since the table's `visit` was raised. */
void visit_leaves(extent size, void (*visit)(const formula *leaf, void *context), void *context);

/* Rewrites formulas with each leaf replaced by what `replace` gives for it. Start it zeroed but for
 * that, and free its map. */
typedef struct substitution {
    extent (*replace)(struct substitution *self, const formula *leaf);
    map done;
} substitution;

extent substitute(substitution *self, extent size);

/* By kind, for those with operands: the function that computes it. */
extern extent (*const formula_operations[])(extent a, extent b);

/* For extent_arithmetic.c ------------------------------------------------------------------- */

typedef struct polynomial {
    monomial items[MAX_MONOMIALS];
    int count;
    bool overflowed; /* in its factors, its degree or its length */
} polynomial;

polynomial polynomial_of(extent size);
void add_monomial(polynomial *sum, monomial added);
monomial monomial_product(monomial a, const monomial *b, bool *overflowed);
extent extent_of_polynomial(const polynomial *sum, int64_t concrete);

/* An atom of one of the kinds that have operands. */
extent new_operation(formula_kind kind, extent a, extent b, int64_t concrete);

double lowest_of(extent size);
double highest_of(extent size);

#endif
