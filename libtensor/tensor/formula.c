/* The table of formulas, and polynomials in their normal form. */
#include "libtensor/tensor/formula.h"

#include <math.h>

formula_table *use_formulas(formula_table *table)
{
    formula_table *before = this_thread.formulas;
    this_thread.formulas = table;
    return before;
}

const formula *formula_of(extent size)
{
    const formula_table *table = size.formula ? this_thread.formulas : NULL;
    return table ? map_get(&table->by_number, size.formula) : NULL;
}

size_causes causes_of(extent size)
{
    const formula *known = formula_of(size);
    return known ? known->causes : (size_causes){0};
}

double lowest_of(extent size)
{
    const formula *known = formula_of(size);
    return known ? known->low : size.formula ? -LARGEST_INTEGER : (double)size.concrete;
}

double highest_of(extent size)
{
    const formula *known = formula_of(size);
    return known ? known->high : size.formula ? LARGEST_INTEGER : (double)size.concrete;
}

/* Each bit of either number reaches each bit of the result, since hashes stand for formulas. */
static uint64_t mixed(uint64_t hash, uint64_t number)
{
    for (int round = 0; round < 2; round++) {
        hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9U + number;
        hash = (hash ^ hash >> 29) * 0x94d049bb133111ebU + 1;
    }
    return hash ^ hash >> 32;
}

static uint64_t hash_of(extent size)
{
    const formula *known = formula_of(size);
    return known ? known->hash : mixed(1, (uint64_t)size.concrete);
}

/* The extent of the one formula that has this hash, which is added if it is new. */
static extent intern(const formula *wanted, int64_t concrete)
{
    formula_table *table = this_thread.formulas;
    if (!table || failed())
        return fixed_extent(concrete);
    extent size = {concrete, (mixed(table->salt, wanted->hash) >> 1) | 1};
    if (map_get(&table->by_number, size.formula))
        return size;
    formula *added = arena_copy(table->memory, wanted, 1, sizeof *wanted);
    const monomial *monomials = arena_copy(table->memory, wanted->monomials,
                                           (size_t)wanted->monomial_count, sizeof(monomial));
    if (failed() || !added || !map_put(&table->by_number, size.formula, added))
        return fixed_extent(concrete);
    added->size = size;
    added->monomials = monomials;
    return size;
}

extent new_leaf(formula leaf, int64_t concrete)
{
    leaf.hash = mixed(2, this_thread.formulas->leaf_count++);
    return intern(&leaf, concrete);
}

static void bound_operation(formula *made)
{
    double a_low = lowest_of(made->a), a_high = highest_of(made->a);
    double b_low = lowest_of(made->b), b_high = highest_of(made->b);
    switch (made->kind) {
    case FORMULA_QUOTIENT:
        made->low = floor(a_low / fmax(a_low < 0 ? b_low : b_high, 1));
        made->high = floor(a_high / fmax(a_high < 0 ? b_high : b_low, 1));
        break;
    case FORMULA_MINIMUM:
        made->low = fmin(a_low, b_low);
        made->high = fmin(a_high, b_high);
        break;
    case FORMULA_MAXIMUM:
        made->low = fmax(a_low, b_low);
        made->high = fmax(a_high, b_high);
        break;
    case FORMULA_BROADCAST:
        made->low = fmax(fmin(a_low, b_low), 0);
        made->high = fmax(a_high, b_high);
        break;
    default:
        made->low = a_low;
        made->high = a_high;
    }
}

static int depth_of(extent size)
{
    const formula *known = formula_of(size);
    return known ? known->depth : 0;
}

extent new_operation(formula_kind kind, extent a, extent b, int64_t concrete)
{
    if (a.formula == UNKNOWN_FORMULA || b.formula == UNKNOWN_FORMULA)
        return (extent){concrete, UNKNOWN_FORMULA};
    bool swaps = kind != FORMULA_QUOTIENT && kind != FORMULA_GROUP && hash_of(a) > hash_of(b);
    formula made = {kind, .a = swaps ? b : a, .b = swaps ? a : b,
                    .causes = joined_causes(causes_of(a), causes_of(b)),
                    .depth = 1 + (int)max_int64(depth_of(a), depth_of(b))};
    made.hash = mixed(mixed(kind, hash_of(made.a)), hash_of(made.b));
    bound_operation(&made);
    return intern(&made, concrete);
}

polynomial polynomial_of(extent size)
{
    const formula *known = formula_of(size);
    polynomial sum = {.count = 0};
    if (!known)
        add_monomial(&sum, (monomial){.factor = size.concrete});
    else if (known->kind != FORMULA_POLYNOMIAL)
        add_monomial(&sum, (monomial){1, 1, {known}});
    for (int i = 0; known && i < known->monomial_count; i++)
        sum.items[sum.count++] = known->monomials[i];
    return sum;
}

static int compare_atoms(const monomial *a, const monomial *b)
{
    if (a->degree != b->degree)
        return b->degree - a->degree;
    for (int i = 0; i < a->degree; i++) {
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->hash < b->atoms[i]->hash ? -1 : 1;
    }
    return 0;
}

void add_monomial(polynomial *sum, monomial added)
{
    int place = 0;
    while (place < sum->count && compare_atoms(&sum->items[place], &added) < 0)
        place++;
    if (place < sum->count && compare_atoms(&sum->items[place], &added) == 0) {
        sum->overflowed |=
            __builtin_add_overflow(sum->items[place].factor, added.factor, &added.factor);
        sum->count--;
        for (int i = place; i < sum->count; i++)
            sum->items[i] = sum->items[i + 1];
    }
    if (added.factor == 0)
        return;
    if (sum->count == MAX_MONOMIALS) {
        sum->overflowed = true;
        return;
    }
    for (int i = sum->count++; i > place; i--)
        sum->items[i] = sum->items[i - 1];
    sum->items[place] = added;
}

monomial monomial_product(monomial a, const monomial *b, bool *overflowed)
{
    *overflowed |= __builtin_mul_overflow(a.factor, b->factor, &a.factor);
    *overflowed |= a.degree + b->degree > MAX_DEGREE;
    for (int i = 0; i < b->degree && a.degree < MAX_DEGREE; i++) {
        int place = a.degree++;
        for (; place > 0 && a.atoms[place - 1]->hash > b->atoms[i]->hash; place--)
            a.atoms[place] = a.atoms[place - 1];
        a.atoms[place] = b->atoms[i];
    }
    return a;
}

static void take_monomial(formula *made, const monomial *part)
{
    double low = (double)part->factor, high = low;
    made->hash = mixed(mixed(made->hash, (uint64_t)part->factor), (uint64_t)part->degree);
    for (int i = 0; i < part->degree; i++) {
        const formula *atom = part->atoms[i];
        double corners[] = {low * atom->low, low * atom->high, high * atom->low, high * atom->high};
        low = fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3]));
        high = fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3]));
        made->hash = mixed(made->hash, atom->hash);
        made->causes = joined_causes(made->causes, atom->causes);
        made->depth = (int)max_int64(made->depth, atom->depth + 1);
    }
    made->low += low;
    made->high += high;
}

extent extent_of_polynomial(const polynomial *sum, int64_t concrete)
{
    const monomial *first = &sum->items[0];
    if (sum->count == 0 || first->degree == 0)
        return fixed_extent(sum->count ? first->factor : 0);
    if (sum->count == 1 && first->degree == 1 && first->factor == 1)
        return (extent){concrete, first->atoms[0]->size.formula};
    formula made = {FORMULA_POLYNOMIAL, .hash = FORMULA_POLYNOMIAL, .monomials = sum->items,
                    .monomial_count = sum->count};
    for (int i = 0; i < sum->count; i++)
        take_monomial(&made, &sum->items[i]);
    made.low = fmax(made.low, -LARGEST_INTEGER);
    made.high = fmin(made.high, LARGEST_INTEGER);
    return intern(&made, concrete);
}

void visit_leaves(extent size, void (*visit)(const formula *leaf, void *context), void *context)
{
    formula *known = (formula *)formula_of(size);
    if (!known || known->visit == this_thread.formulas->visit)
        return;
    known->visit = this_thread.formulas->visit;
    if (known->kind <= FORMULA_ELEMENT)
        visit(known, context);
    visit_leaves(known->a, visit, context);
    visit_leaves(known->b, visit, context);
    for (int i = 0; i < known->monomial_count; i++) {
        for (int j = 0; j < known->monomials[i].degree; j++)
            visit_leaves(known->monomials[i].atoms[j]->size, visit, context);
    }
}

extent (*const formula_operations[])(extent, extent) = {[FORMULA_QUOTIENT] = extent_div,
                                                        [FORMULA_MINIMUM] = extent_min,
                                                        [FORMULA_MAXIMUM] = extent_max,
                                                        [FORMULA_BROADCAST] = extent_broadcast,
                                                        [FORMULA_GROUP] = extent_add};

static extent rebuilt(substitution *self, const formula *old)
{
    if (old->kind <= FORMULA_ELEMENT)
        return self->replace(self, old);
    if (old->kind != FORMULA_POLYNOMIAL) {
        extent a = substitute(self, old->a);
        return formula_operations[old->kind](a, substitute(self, old->b));
    }
    extent sum = fixed_extent(0);
    for (int i = 0; i < old->monomial_count; i++) {
        extent product = fixed_extent(old->monomials[i].factor);
        for (int j = 0; j < old->monomials[i].degree; j++)
            product = extent_mul(product, substitute(self, old->monomials[i].atoms[j]->size));
        sum = extent_add(sum, product);
    }
    return sum;
}

extent substitute(substitution *self, extent size)
{
    const formula *old = formula_of(size);
    const extent *done = old ? map_get(&self->done, size.formula) : &size;
    if (done)
        return *done;
    extent result = rebuilt(self, old);
    map_put(&self->done, size.formula,
            arena_copy(this_thread.formulas->memory, &result, 1, sizeof result));
    return result;
}
