/* A program's own copies of the constants: packed for their kernels, or as they are. */
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/dispatch/kernel.h"
#include "plan/measurer.h"
#include "plan/size_code.h"

typedef struct packing {
    char *data;
    size_t size;
} packing;

static char *keep_bytes(const plan_program *program, const void *bytes, size_t size)
{
    void *memory = arena_allocate(program->memory, size + DATA_ALIGNMENT, 1);
    return memory ? memcpy(align_pointer(memory), bytes, size) : NULL;
}

static bool has_bit(unsigned bits, int index)
{
    return index < 32 && bits >> index & 1;
}

/* The first of the inputs that a kernel packs, or NULL if one of them is not constant. */
static const plan_value *first_constant_weight(const plan_step *step)
{
    const plan_value *first = NULL;
    for (int i = step->call.input_count - 1; i >= 0; i--) {
        if (!step->operands[i] || !has_bit(step->call.kernel->packed_inputs, i))
            continue;
        if (step->operands[i]->kind != IN_PROGRAM)
            return NULL;
        first = step->operands[i];
    }
    return first;
}

/* A kernel that keeps its weights beside their packed form chooses that by the sizes. */
bool can_pack_once(const plan_step *step)
{
    const kernel *chosen = step->call.kernel;
    return chosen->pack && (chosen->replaced_inputs || !step->call.sizes_vary) &&
           first_constant_weight(step);
}

/* Leaves the packed floats in the half type that they came from. */
static packing narrowed(packing floats, wk_dtype dtype)
{
    size_t count = floats.size / sizeof(float);
    uint16_t *halves = scope_allocate(count, sizeof *halves);
    if (halves)
        find_dense_loops()->narrow(halves, (const float *)floats.data, (int64_t)count, dtype);
    return (packing){(char *)halves, count * sizeof *halves};
}

static packing pack_in_scope(op_call call)
{
    size_t size = align_size(call.packed_size);
    char *memory = scope_allocate(DATA_ALIGNMENT + size + call.scratch_size, 1);
    if (!memory)
        return (packing){0};
    call.packed = align_pointer(memory);
    call.scratch = (char *)call.packed + size;
    pack_kernel(&call);
    packing packed = {call.packed, size};
    return is_half(call.packed_dtype) ? narrowed(packed, call.packed_dtype) : packed;
}

/* A weight that many steps use, as in an unrolled loop, is kept once. */
static const packing *keep_packing(measurer *self, packing fresh, const wk_tensor *weight)
{
    const packing *known = map_get(&self->packings, (uintptr_t)weight->data);
    if (known && known->size == fresh.size && memcmp(known->data, fresh.data, fresh.size) == 0)
        return known;
    fresh.data = keep_bytes(self->program, fresh.data, fresh.size);
    packing *kept = arena_copy(self->program->memory, &fresh, 1, sizeof fresh);
    return kept && map_put(&self->packings, (uintptr_t)weight->data, kept) ? kept : NULL;
}

/* A kernel packs nothing for an empty result. */
void pack_once(measurer *self, plan_step *step, op_call call)
{
    bool is_empty = call.outputs[0] && call.outputs[0]->numel == 0;
    if (step->call.packed && (is_empty || !step->was_packed_empty))
        return;
    wk_scope *scope = wk_scope_open();
    packing fresh = pack_in_scope(call);
    const packing *kept =
        fresh.data ? keep_packing(self, fresh, first_constant_weight(step)->borrowed) : NULL;
    wk_scope_close(scope);
    step->call.packed = kept ? kept->data : NULL;
    step->call.packed_size = call.packed_size;
    step->was_packed_empty = is_empty;
}

/* Constants that are views of one tensor share its copy. */
static void keep_constant(const plan_program *program, map *copies, plan_value *value)
{
    if (!value || !value->borrowed || failed())
        return;
    const storage *memory = value->borrowed->storage;
    value->data = map_get(copies, (uintptr_t)memory);
    if (!value->data) {
        value->data = keep_bytes(program, memory->data, memory->size);
        map_put(copies, (uintptr_t)memory, value->data);
    }
    value->borrowed = NULL;
}

void keep_constants(plan_program *program)
{
    map copies = {0};
    for (size_t i = 0; i < program->steps.count; i++) {
        const plan_step *step = &program->steps.items[i];
        const op_call *call = &step->call;
        unsigned replaced =
            call->packs_once && call->packed_size > 0 ? call->kernel->replaced_inputs : 0;
        for (int j = 0; j < call->input_count; j++) {
            if (!has_bit(replaced, j))
                keep_constant(program, &copies, step->operands[j]);
        }
        for (int j = 0; step->sizes && j < step->sizes->count; j++)
            keep_constant(program, &copies, step->sizes->items[j].source);
    }
    map_free(&copies);
    for (size_t i = 0; i < program->values.count; i++) {
        plan_value *value = program->values.items[i];
        if (!value->borrowed)
            continue;
        value->data = (char *)program; /* only its layout is read, but it must not look hollow */
        value->first_element = 0;
        value->borrowed = NULL;
    }
}
