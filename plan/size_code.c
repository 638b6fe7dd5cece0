#include "plan/size_code.h"

#include <string.h>

#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/view.h"
#include "plan/runner.h"
#include "plan/steps.h"

typedef struct size_compiler {
    step_builder *builder;
    bool is_check;
    LIST_OF(size_operation) operations;
    map slots; /* by formula: one more than its slot */
} size_compiler;

static int emit(size_compiler *self, size_operation operation)
{
    return LIST_PUSH(&self->operations, operation) ? (int)self->operations.count - 1 : 0;
}

static int emit_number(size_compiler *self, int64_t number)
{
    return emit(self, (size_operation){SIZE_NUMBER, .number = number});
}

static int emit_combined(size_compiler *self, extent (*combine)(extent, extent), int a, int b)
{
    return emit(self, (size_operation){SIZE_COMBINED, a, b, .combine = combine});
}

/* All steps that read an element share its guess. No memory follows a check, so that needs none. */
static int guess_for(step_builder *builder, const formula *leaf, bool is_check)
{
    const trace_value *source = leaf->source;
    bool is_from_data = source->from_input || source->causes.data;
    builder->program->follows_data |= is_from_data;
    if (!is_from_data || is_check)
        return NO_GUESS;
    intptr_t known = (intptr_t)map_get(&builder->guesses, (uintptr_t)leaf);
    if (known)
        return (int)known - 1;
    int guess = add_open_guess(builder, leaf->size.concrete, INT64_MAX, source->producer);
    if (!failed())
        builder->program->guesses.items[guess].may_be_negative = leaf->low < 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    map_put(&builder->guesses, (uintptr_t)leaf, (void *)((intptr_t)guess + 1));
    return guess;
}

static int emit_leaf(size_compiler *self, const formula *leaf)
{
    size_operation read = {SIZE_DIMENSION, .number = leaf->place,
                           .source = planned_value(self->builder, leaf->source)};
    if (leaf->kind == FORMULA_ELEMENT) {
        read.kind = SIZE_ELEMENT;
        read.guess = guess_for(self->builder, leaf, self->is_check);
    }
    return emit(self, read);
}

static int emit_extent(size_compiler *self, extent size);

static int emit_polynomial(size_compiler *self, const formula *sum)
{
    int total = 0;
    for (int i = 0; i < sum->monomial_count; i++) {
        const monomial *part = &sum->monomials[i];
        int product = emit_number(self, part->factor);
        for (int j = 0; j < part->degree; j++)
            product =
                emit_combined(self, extent_mul, product, emit_extent(self, part->atoms[j]->size));
        total = i > 0 ? emit_combined(self, extent_add, total, product) : product;
    }
    return total;
}

static int emit_formula(size_compiler *self, const formula *known)
{
    if (known->kind <= FORMULA_ELEMENT)
        return emit_leaf(self, known);
    if (known->kind == FORMULA_POLYNOMIAL)
        return emit_polynomial(self, known);
    int a = emit_extent(self, known->a);
    return emit_combined(self, formula_operations[known->kind], a, emit_extent(self, known->b));
}

static int emit_extent(size_compiler *self, extent size)
{
    const formula *known = formula_of(size);
    if (!known || failed())
        return emit_number(self, size.concrete);
    intptr_t slot = (intptr_t)map_get(&self->slots, size.formula) - 1;
    if (slot < 0) {
        slot = emit_formula(self, known);
        map_put(&self->slots, size.formula,
                (void *)(slot + 1)); // NOLINT(performance-no-int-to-ptr)
    }
    return (int)slot;
}

static size_code *new_code(arena *memory, const size_operation *items, size_t count)
{
    size_code code = {arena_copy(memory, items, count, sizeof *items), (int)count};
    return arena_copy(memory, &code, 1, sizeof code);
}

void compile_sizes(step_builder *builder, plan_step *step, const varying_attr *reals)
{
    size_compiler self = {builder, .is_check = step->kind == STEP_CHECK};
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(step->call.op, step->call.attrs, sizes); i-- > 0;) {
        if (is_fixed(*sizes[i]))
            continue;
        emit(&self, (size_operation){STORE_EXTENT, emit_extent(&self, *sizes[i]),
                                     .number = (char *)sizes[i] - (const char *)step->call.attrs});
        sizes[i]->formula = 0;
    }
    for (; reals; reals = reals->next)
        emit(&self, (size_operation){STORE_REAL, .number = (int64_t)reals->offset,
                                     .source = planned_value(builder, reals->value)});
    if (self.operations.count > 0)
        step->sizes =
            new_code(builder->program->memory, self.operations.items, self.operations.count);
    memory_free(self.operations.items);
    map_free(&self.slots);
}

size_code *trip_code(arena *memory)
{
    const size_operation items[] = {{.kind = SIZE_TRIP},
                                    {STORE_EXTENT, .number = offsetof(select_attrs, index)}};
    return new_code(memory, items, COUNT_OF(items));
}

static int64_t read_element(const plan_runner *runner, const size_operation *operation)
{
    const wk_tensor *x = runner_tensor(runner, operation->source);
    if (is_hollow(x))
        return operation->guess == NO_GUESS ? 1 : runner->guesses[operation->guess];
    int64_t place = operation->number > 0 ? operation->number * x->strides[0] : 0;
    return read_integer(x, place);
}

static bool store(void *attrs, int64_t offset, const void *number)
{
    char *field = (char *)attrs + offset;
    bool changes = memcmp(field, number, sizeof(int64_t)) != 0;
    memcpy(field, number, sizeof(int64_t));
    return changes;
}

bool update_sizes(const plan_runner *runner, const size_code *code, void *attrs)
{
    _Static_assert(offsetof(extent, concrete) == 0, "an extent is stored as its concrete size");
    int64_t *slots = runner->slots;
    bool changed = false;
    for (int i = 0; i < code->count; i++) {
        const size_operation *operation = &code->items[i];
        switch (operation->kind) {
        case SIZE_NUMBER:
            slots[i] = operation->number;
            break;
        case SIZE_DIMENSION:
            slots[i] = runner_tensor(runner, operation->source)->sizes[operation->number];
            break;
        case SIZE_ELEMENT:
            slots[i] = read_element(runner, operation);
            break;
        case SIZE_TRIP:
            slots[i] = runner->trip.place;
            break;
        case SIZE_COMBINED:
            slots[i] =
                operation
                    ->combine(fixed_extent(slots[operation->a]), fixed_extent(slots[operation->b]))
                    .concrete;
            break;
        case STORE_EXTENT:
            changed |= store(attrs, operation->number, &slots[operation->a]);
            break;
        case STORE_REAL:
            if (!is_hollow(runner_tensor(runner, operation->source)))
                changed |= store(attrs, operation->number,
                                 &(double){read_real(runner_tensor(runner, operation->source), 0)});
        }
    }
    return changed;
}
