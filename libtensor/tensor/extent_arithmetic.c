/* Arithmetic on extents, and the few simplifications that keep formulas short and comparable. */
#include "libtensor/tensor/formula.h"

enum {
    DEEPEST_PROOF = 5
};

static bool both_fixed(extent a, extent b)
{
    return !(a.formula | b.formula);
}

static bool either_unknown(extent a, extent b)
{
    return a.formula == UNKNOWN_FORMULA || b.formula == UNKNOWN_FORMULA;
}

static extent grouped(extent size)
{
    return new_operation(FORMULA_GROUP, size, fixed_extent(0), size.concrete);
}

static int64_t saturated(bool is_positive)
{
    return is_positive ? INT64_MAX : -INT64_MAX;
}

extent extent_add(extent a, extent b)
{
    int64_t concrete;
    if (__builtin_add_overflow(a.concrete, b.concrete, &concrete))
        concrete = saturated(a.concrete > 0);
    if (both_fixed(a, b) || either_unknown(a, b) || failed())
        return (extent){concrete, either_unknown(a, b) ? UNKNOWN_FORMULA : 0};
    polynomial sum = polynomial_of(a), added = polynomial_of(b);
    for (int i = 0; i < added.count; i++)
        add_monomial(&sum, added.items[i]);
    return sum.overflowed ? extent_add(grouped(a), grouped(b))
                          : extent_of_polynomial(&sum, concrete);
}

extent extent_mul(extent a, extent b)
{
    int64_t concrete;
    if (__builtin_mul_overflow(a.concrete, b.concrete, &concrete))
        concrete = saturated((a.concrete > 0) == (b.concrete > 0));
    if (both_fixed(a, b) || either_unknown(a, b) || failed())
        return (extent){concrete, either_unknown(a, b) ? UNKNOWN_FORMULA : 0};
    polynomial left = polynomial_of(a), right = polynomial_of(b), product = {.count = 0};
    for (int i = 0; i < left.count; i++) {
        for (int j = 0; j < right.count; j++)
            add_monomial(&product,
                         monomial_product(left.items[i], &right.items[j], &product.overflowed));
    }
    return product.overflowed ? extent_mul(grouped(a), grouped(b))
                              : extent_of_polynomial(&product, concrete);
}

extent extent_sub(extent a, extent b)
{
    return extent_add(a, extent_times(b, -1));
}

extent extent_plus(extent size, int64_t number)
{
    return extent_add(size, fixed_extent(number));
}

extent extent_times(extent size, int64_t number)
{
    return extent_mul(size, fixed_extent(number));
}

/* ---- Order ---- */

/* Of the monomials that are one atom with bounds in its operands, that with the deepest atom. */
static const monomial *monomial_to_eliminate(const polynomial *sum)
{
    const monomial *chosen = NULL;
    for (const monomial *part = sum->items; part < sum->items + sum->count; part++) {
        const formula *atom = part->degree == 1 ? part->atoms[0] : NULL;
        bool suits = atom && (atom->kind == FORMULA_MINIMUM || atom->kind == FORMULA_MAXIMUM ||
                              (atom->kind == FORMULA_QUOTIENT && is_fixed(atom->b)));
        if (suits && (!chosen || atom->depth > chosen->atoms[0]->depth))
            chosen = part;
    }
    return chosen;
}

static bool is_never_negative(extent size, int depth)
{
    if (lowest_of(size) >= 0 || size.concrete < 0 || depth == 0 || !formula_of(size))
        return lowest_of(size) >= 0;
    polynomial sum = polynomial_of(size);
    const monomial *part = monomial_to_eliminate(&sum);
    if (!part)
        return false;
    const formula *atom = part->atoms[0];
    extent rest = extent_sub(size, extent_times(atom->size, part->factor));
    if (atom->kind == FORMULA_QUOTIENT) {
        /* d * (a / d) lies from a - (d - 1) to a, and a multiple of d above -d is not negative. */
        int64_t slack = atom->b.concrete - 1;
        extent bound =
            extent_times(extent_plus(atom->a, part->factor > 0 ? -slack : 0), part->factor);
        return is_never_negative(extent_plus(extent_add(extent_mul(rest, atom->b), bound), slack),
                                 depth - 1);
    }
    bool one_suffices = (atom->kind == FORMULA_MAXIMUM) == (part->factor > 0);
    bool first =
        is_never_negative(extent_add(rest, extent_times(atom->a, part->factor)), depth - 1);
    if (first == one_suffices)
        return first;
    return is_never_negative(extent_add(rest, extent_times(atom->b, part->factor)), depth - 1);
}

bool surely_at_most(extent a, extent b)
{
    if (both_fixed(a, b))
        return a.concrete <= b.concrete;
    return is_fixed_at(b, INT64_MAX) || highest_of(a) < lowest_of(b) ||
           is_never_negative(extent_sub(b, a), DEEPEST_PROOF);
}

bool surely_at_least(extent size, int64_t number)
{
    return surely_at_most(fixed_extent(number), size);
}

bool surely_not(extent size, int64_t number)
{
    if (is_fixed(size))
        return size.concrete != number;
    return surely_at_least(size, number + 1) || surely_at_most(size, fixed_extent(number - 1));
}

extent extent_min(extent a, extent b)
{
    if (surely_at_most(a, b))
        return a;
    return surely_at_most(b, a)
               ? b
               : new_operation(FORMULA_MINIMUM, a, b, min_int64(a.concrete, b.concrete));
}

extent extent_max(extent a, extent b)
{
    if (surely_at_most(a, b))
        return b;
    return surely_at_most(b, a)
               ? a
               : new_operation(FORMULA_MAXIMUM, a, b, max_int64(a.concrete, b.concrete));
}

extent extent_is_below(extent a, extent b)
{
    return extent_min(extent_max(extent_sub(b, a), fixed_extent(0)), fixed_extent(1));
}

extent extent_is_equal(extent a, extent b)
{
    extent distance = extent_max(extent_sub(a, b), extent_sub(b, a));
    return extent_sub(fixed_extent(1), extent_min(distance, fixed_extent(1)));
}

extent extent_choose(extent flag, extent if_set, extent if_clear)
{
    if (is_fixed(flag))
        return flag.concrete ? if_set : if_clear;
    return extent_add(if_clear, extent_mul(flag, extent_sub(if_set, if_clear)));
}

/* ---- Division ---- */

static int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static extent extent_of_monomial(const monomial *part)
{
    extent product = fixed_extent(part->factor);
    for (int i = 0; i < part->degree; i++)
        product = extent_mul(product, part->atoms[i]->size);
    return product;
}

/* Whole multiples of the divisor leave the quotient, and what stays is reduced. */
static extent divide_by_number(extent a, int64_t divisor)
{
    if (divisor > INT32_MAX) /* remainders that large could overflow in the file */
        return new_operation(FORMULA_QUOTIENT, a, fixed_extent(divisor),
                             floor_div(a.concrete, divisor));
    polynomial rest = polynomial_of(a);
    extent whole = fixed_extent(0), numerator = fixed_extent(0);
    int64_t common = divisor;
    for (monomial *part = rest.items; part < rest.items + rest.count; part++) {
        monomial taken = *part;
        taken.factor = floor_div(part->factor, divisor);
        whole = extent_add(whole, extent_of_monomial(&taken));
        part->factor = part->factor % divisor + (part->factor % divisor < 0 ? divisor : 0);
        common = part->degree > 0 ? common_divisor(common, part->factor) : common;
    }
    for (monomial *part = rest.items; part < rest.items + rest.count; part++) {
        part->factor /= common;
        numerator = extent_add(numerator, extent_of_monomial(part));
    }
    divisor /= common;
    if (divisor == 1)
        return extent_add(whole, numerator);
    if (lowest_of(numerator) >= 0 && highest_of(numerator) < (double)divisor)
        return whole;
    return extent_add(whole, new_operation(FORMULA_QUOTIENT, numerator, fixed_extent(divisor),
                                           floor_div(numerator.concrete, divisor)));
}

/* Takes the factor and the atoms of `divisor` out of `part`, if it has them all. */
static bool cancel(monomial *part, const monomial *divisor)
{
    int kept = 0, found = 0;
    for (int i = 0; i < part->degree; i++) {
        if (found < divisor->degree && part->atoms[i] == divisor->atoms[found])
            found++;
        else
            part->atoms[kept++] = part->atoms[i];
    }
    part->degree = kept;
    if (found < divisor->degree || divisor->factor <= 0 || part->factor % divisor->factor != 0)
        return false;
    part->factor /= divisor->factor;
    return true;
}

/* Long division, for as long as the divisor's first monomial goes into one of the rest's. */
static bool divide_exactly(extent a, extent b, extent *quotient)
{
    polynomial divisor = polynomial_of(b);
    *quotient = fixed_extent(0);
    for (int step = 0; step < MAX_MONOMIALS && !is_fixed_at(a, 0); step++) {
        polynomial rest = polynomial_of(a);
        int i = 0;
        while (i < rest.count && !cancel(&rest.items[i], &divisor.items[0]))
            i++;
        if (i == rest.count)
            return false;
        extent part = extent_of_monomial(&rest.items[i]);
        *quotient = extent_add(*quotient, part);
        a = extent_sub(a, extent_mul(part, b));
    }
    return is_fixed_at(a, 0);
}

extent extent_div(extent a, extent b)
{
    int64_t concrete = floor_div(a.concrete, max_int64(b.concrete, 1));
    if (either_unknown(a, b))
        return (extent){concrete, UNKNOWN_FORMULA};
    if (!formula_of(b))
        return formula_of(a) ? divide_by_number(a, max_int64(b.concrete, 1))
                             : fixed_extent(concrete);
    extent quotient;
    return divide_exactly(a, b, &quotient) ? quotient
                                           : new_operation(FORMULA_QUOTIENT, a, b, concrete);
}

extent extent_ceil_div(extent a, extent b)
{
    return extent_plus(extent_div(extent_plus(a, -1), b), 1);
}

extent extent_mod(extent a, extent b)
{
    return extent_sub(a, extent_mul(extent_div(a, b), b));
}

/* ---- Broadcasting ---- */

typedef struct set_to_one {
    substitution base;
    extent leaf;
} set_to_one;

static extent replace_by_one(substitution *self, const formula *leaf)
{
    return extent_same(leaf->size, ((set_to_one *)self)->leaf) ? fixed_extent(1) : leaf->size;
}

/* Whether broadcasting with `other` leaves `size` as it is, because `other` is 1 if `size` is. */
static bool absorbs(extent size, extent other)
{
    const formula *known = formula_of(size);
    if (is_fixed_at(other, 1) || extent_same(size, other) || surely_not(size, 1))
        return true;
    if (known && known->kind == FORMULA_BROADCAST)
        return extent_same(known->a, other) || extent_same(known->b, other);
    if (!known || known->kind > FORMULA_ELEMENT)
        return false;
    set_to_one at_one = {{.replace = replace_by_one}, size};
    bool is_one = is_fixed_at(substitute(&at_one.base, other), 1);
    map_free(&at_one.base.done);
    return is_one;
}

extent extent_broadcast(extent a, extent b)
{
    if (is_fixed(a) || is_fixed(b))
        return is_fixed_at(a, 1) || (!is_fixed(a) && !is_fixed_at(b, 1)) ? b : a;
    if (absorbs(a, b))
        return absorbs(b, a) ? extent_of_equals(a, b) : a;
    if (absorbs(b, a))
        return b;
    return new_operation(FORMULA_BROADCAST, a, b, a.concrete == 1 ? b.concrete : a.concrete);
}

/* An axis is the simplest formula, and gives its name to what follows it. */
static int complexity_of(extent size)
{
    const formula *known = formula_of(size);
    if (!known)
        return is_fixed(size) ? 0 : INT32_MAX;
    return 1 + known->depth;
}

extent extent_of_equals(extent a, extent b)
{
    return complexity_of(b) < complexity_of(a) ? b : a;
}
