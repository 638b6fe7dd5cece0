/* Computing extents in the file. A size that some value already has is read from that value's
 * shape, and any other is computed from its formula. Each is made once in a graph and those within
 * it. */
#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"

typedef enum size_fact_kind {
    AS_SCALAR, /* a formula's value */
    AS_VECTOR, /* the same as a vector of one element */
    HAD_BY,    /* a value that has a dimension of that formula */
    SHAPE_OF,  /* the Shape of a value */
} size_fact_kind;

typedef struct size_fact {
    onnx_value *value;
    int dim;
    const graph_scope *scope;
} size_fact;

static uint64_t key_of(size_fact_kind kind, uint64_t subject)
{
    return hash_bytes(kind, &subject, sizeof subject);
}

static const size_fact *recall(const lowering *graph, size_fact_kind kind, uint64_t subject)
{
    const size_fact *fact = map_get(&graph->sizes, key_of(kind, subject));
    return fact && !fact->scope->is_closed ? fact : NULL;
}

static onnx_value *remember(lowering *graph, size_fact_kind kind, uint64_t subject,
                            onnx_value *value, int dim)
{
    size_fact fact = {value, dim, graph->scope};
    if (value && !failed())
        map_put(&graph->sizes, key_of(kind, subject),
                arena_copy(graph->memory, &fact, 1, sizeof fact));
    return value;
}

void offer_sizes(lowering *graph, onnx_value *value)
{
    for (int d = 0; d < value->rank; d++) {
        uint64_t number = value->shape.items[d].formula;
        if (number && !recall(graph, HAD_BY, number))
            remember(graph, HAD_BY, number, value, d);
    }
}

static onnx_value *shape_node(export_call *call, onnx_value *x)
{
    const size_fact *known = recall(call->lowering, SHAPE_OF, (uintptr_t)x);
    return known ? known->value
                 : remember(call->lowering, SHAPE_OF, (uintptr_t)x,
                            emit(call, "Shape", VALUES(x), NULL), 0);
}

static term number_term(export_call *call, int64_t number, bool is_vector)
{
    return (term){call,
                  is_vector ? onnx_ints(call, WK_DIMS(number)) : onnx_int_scalar(call, number),
                  WK_INT64};
}

static term dimension_term(export_call *call, onnx_value *x, int dim, bool is_vector)
{
    term shape = {call, shape_node(call, x), WK_INT64};
    return is_vector && x && x->rank == 1
               ? shape
               : term_gather(shape, 0, number_term(call, dim, is_vector));
}

static term element_term(export_call *call, const formula *leaf, bool is_vector)
{
    onnx_value *x = lowered_value(call->lowering, leaf->source);
    term all = term_cast((term){call, x, x ? x->dtype : WK_INT64}, WK_INT64);
    if (!x || x->rank == 0)
        return is_vector ? term_unsqueeze(all, WK_DIMS(0)) : all;
    if (x->rank > 1)
        all.value = onnx_reshape(call, all.value, EXTENTS(fixed_extent(-1)));
    bool is_alone = x->rank > 1 || is_fixed_at(x->shape.items[0], 1);
    return is_vector && is_alone ? all
                                 : term_gather(all, 0, number_term(call, leaf->place, is_vector));
}

static term extent_term(export_call *call, extent size, bool is_vector);

static term monomial_term(export_call *call, const monomial *part, bool keeps_sign, bool is_vector)
{
    int64_t factor = keeps_sign ? part->factor : -part->factor;
    if (part->degree == 0)
        return number_term(call, factor, is_vector);
    term product = extent_term(call, part->atoms[0]->size, is_vector);
    for (int i = 1; i < part->degree; i++)
        product = term_mul(product, extent_term(call, part->atoms[i]->size, is_vector));
    return factor == 1 ? product : term_mul(product, number_term(call, factor, false));
}

static term polynomial_term(export_call *call, const formula *sum, bool is_vector)
{
    int first = 0;
    while (first + 1 < sum->monomial_count && sum->monomials[first].factor < 0)
        first++;
    term total = monomial_term(call, &sum->monomials[first], true, is_vector);
    for (int i = 0; i < sum->monomial_count; i++) {
        const monomial *part = &sum->monomials[i];
        bool adds = part->factor > 0 || part->factor == INT64_MIN;
        if (i != first)
            total = (adds ? term_add : term_sub)(total, monomial_term(call, part, adds, is_vector));
    }
    return total;
}

/* Div rounds towards 0, and some runtimes trap on a divisor of 0. */
static term quotient_term(export_call *call, const formula *quotient, bool is_vector)
{
    term a = extent_term(call, quotient->a, is_vector);
    term b = extent_term(call, extent_max(quotient->b, fixed_extent(1)), is_vector);
    return term_div(surely_at_least(quotient->a, 0) ? a : term_sub(a, term_modulo(a, b)), b);
}

static term formula_term(export_call *call, const formula *size, bool is_vector)
{
    if (size->kind == FORMULA_DIMENSION || size->kind == FORMULA_ELEMENT)
        check_not_opaque(size->source);
    if (size->kind == FORMULA_DIMENSION)
        return dimension_term(call, lowered_value(call->lowering, size->source), size->place,
                              is_vector);
    if (size->kind == FORMULA_ELEMENT)
        return element_term(call, size, is_vector);
    if (size->kind == FORMULA_POLYNOMIAL)
        return polynomial_term(call, size, is_vector);
    if (size->kind == FORMULA_QUOTIENT)
        return quotient_term(call, size, is_vector);
    term a = extent_term(call, size->a, is_vector), b = extent_term(call, size->b, is_vector);
    if (size->kind == FORMULA_BROADCAST)
        return term_where(term_is(a, 1), b, a);
    return size->kind == FORMULA_GROUP
               ? a
               : (size->kind == FORMULA_MINIMUM ? term_minimum : term_maximum)(a, b);
}

static term extent_term(export_call *call, extent size, bool is_vector)
{
    lowering *graph = call->lowering;
    const formula *known = formula_of(size);
    if (size.formula == UNKNOWN_FORMULA)
        refuse(call, "it needs a size that has no formula");
    if (!known || failed())
        return number_term(call, size.concrete, is_vector);
    const size_fact *made = recall(graph, is_vector ? AS_VECTOR : AS_SCALAR, size.formula);
    if (made)
        return (term){call, made->value, WK_INT64};
    const size_fact *other = recall(graph, is_vector ? AS_SCALAR : AS_VECTOR, size.formula);
    const size_fact *holder = recall(graph, HAD_BY, size.formula);
    term result = {call, NULL, WK_INT64};
    if (other)
        result.value = (is_vector ? onnx_unsqueeze : onnx_squeeze)(call, other->value, WK_DIMS(0));
    else
        result = holder ? dimension_term(call, holder->value, holder->dim, is_vector)
                        : formula_term(call, known, is_vector);
    remember(graph, is_vector ? AS_VECTOR : AS_SCALAR, size.formula, result.value, 0);
    return result;
}

onnx_value *onnx_extent(export_call *call, extent size)
{
    return extent_term(call, size, false).value;
}

onnx_value *onnx_extent_array(export_call *call, const extent *sizes, int count)
{
    onnx_value **parts = scope_allocate((size_t)count + 1, sizeof(onnx_value *));
    int64_t *numbers = scope_allocate((size_t)count, sizeof *numbers);
    int part_count = 0;
    for (int first = 0; (first < count || part_count == 0) && !failed();) {
        int run = 0;
        for (; first < count && is_fixed(sizes[first]); first++)
            numbers[run++] = sizes[first].concrete;
        parts[part_count++] =
            run > 0 || count == 0
                ? onnx_constant(call, wk_from_array(numbers, WK_INT64, WK_DIMS(run), NULL))
                : extent_term(call, sizes[first++], true).value;
    }
    return failed() ? NULL : onnx_concat(call, parts, part_count, 0);
}

onnx_value *onnx_extents(export_call *call, extents sizes)
{
    for (int d = 0; d < sizes.count; d++) {
        const size_fact *holder =
            sizes.items[d].formula ? recall(call->lowering, HAD_BY, sizes.items[d].formula) : NULL;
        if (holder && extents_same(holder->value->shape, sizes))
            return shape_node(call, holder->value);
    }
    for (int i = 0; i < call->input_count && !are_fixed(sizes); i++) {
        if (call->inputs[i] && extents_same(call->inputs[i]->shape, sizes))
            return shape_node(call, call->inputs[i]);
    }
    return onnx_extent_array(call, sizes.items, sizes.count);
}

int64_t fixed_size(export_call *call, extent size, const char *what)
{
    if (!is_fixed(size))
        refuse(call, "%s must be fixed", what);
    return size.concrete;
}

wk_dims fixed_sizes(export_call *call, extents sizes, const char *what)
{
    for (int d = 0; d < sizes.count; d++)
        fixed_size(call, sizes.items[d], what);
    return concrete_dims(sizes);
}

static extent with_axes_above_zero(substitution *self, const formula *leaf)
{
    (void)self;
    const trace_value *source = leaf->source;
    bool is_axis = leaf->kind == FORMULA_DIMENSION && !source->producer && !source->body;
    return extent_plus(leaf->size, is_axis);
}

bool may_vanish(extent size)
{
    substitution shifted = {.replace = with_axes_above_zero};
    bool is_positive = surely_at_least(substitute(&shifted, size), 1);
    map_free(&shifted.done);
    return !is_positive;
}
