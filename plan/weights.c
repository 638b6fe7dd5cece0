/* A program's own copies of the constants: packed for their kernels, or as they are. */
#include <string.h>
#include <wick/copy.h>

#include "libtensor/base/list.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/os/pages.h"
#include "plan/measurer.h"
#include "plan/size_code.h"

typedef struct packing {
    char *data;
    size_t size;
} packing;

/* The weights of a large model lie side by side in large pages, from which they stream a fifth
 * faster. A slab grows with what is kept, so that little of the last is left over. */
static bool start_slab(measurer *self, size_t size)
{
    enum {
        SMALLEST_SLAB = 4 << 20
    };
    size_t share = self->kept_size / 4 < SMALLEST_SLAB ? 0 : self->kept_size / 4;
    size = align_size(size > share ? size : share);
    void *slab = object_allocate(DATA_ALIGNMENT + size, NULL);
    bool is_kept = arena_retain(self->program->memory, slab);
    release(slab);
    self->slab = is_kept ? align_pointer(slab) : NULL;
    self->slab_room = is_kept ? size : 0;
    prefer_large_pages(self->slab, self->slab_room);
    return is_kept;
}

/* Room at the end of the slab, which is still free until it is taken. */
static char *find_room(measurer *self, size_t size)
{
    return (self->slab && size <= self->slab_room) || start_slab(self, size) ? self->slab : NULL;
}

static void take_room(measurer *self, size_t size)
{
    self->slab += align_size(size);
    self->slab_room -= align_size(size);
    self->kept_size += align_size(size);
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

/* Weights that were trained in bfloat16 and stored in float32 lose nothing in half the bytes. That
 * pays where a layer meets so few rows that it waits for memory. */
static bool pays_as_bfloat16(const op_call *call, const wk_tensor *weight)
{
    enum {
        MOST_ROWS = 8,
        FEWEST_WEIGHTS = 1 << 16
    };
    if (call->op != &fused_linear_op || !call->kernel->takes_halves ||
        weight->dtype != WK_FLOAT32 || weight->numel < FEWEST_WEIGHTS || !is_dense(weight) ||
        call->outputs[0]->numel > MOST_ROWS * weight->sizes[0])
        return false;
    const uint32_t *bits = weight->data;
    for (int64_t i = 0; i < weight->numel; i++) {
        uint32_t exponent = bits[i] >> 23 & 0xff;
        if (bits[i] & 0xffff || exponent == 0xff || (exponent == 0 && bits[i] << 1))
            return false;
    }
    return true;
}

/* Packs into the slab's free room. A kernel packs floats, also where it is to read halves. */
static packing pack_into_room(measurer *self, op_call call)
{
    size_t size = align_size(call.packed_size), count = size / sizeof(float);
    bool narrows = is_half(call.packed_dtype);
    packing packed = {.size = narrows ? count * sizeof(uint16_t) : size};
    packed.data = find_room(self, packed.size);
    char *memory = scope_allocate(DATA_ALIGNMENT + (narrows ? size : 0) + call.scratch_size, 1);
    if (!packed.data || !memory)
        return (packing){0};
    call.packed = narrows ? align_pointer(memory) : memset(packed.data, 0, size);
    call.scratch = (char *)align_pointer(memory) + (narrows ? size : 0);
    pack_kernel(&call);
    if (narrows)
        find_dense_loops()->narrow((uint16_t *)packed.data, call.packed, (int64_t)count,
                                   call.packed_dtype);
    return packed;
}

/* Gives the call float32 copies of the packed inputs that its kernel cannot take as halves. */
static bool widen_weights(const plan_step *step, op_call *call)
{
    wk_tensor **inputs = copy_list(call->inputs, (size_t)call->input_count, sizeof(wk_tensor *));
    for (int i = 0; inputs && i < call->input_count; i++) {
        if (has_bit(call->kernel->packed_inputs, i) && call->widened & INPUT_BIT(i)) {
            inputs[i] = wk_to((wk_tensor *)step->operands[i]->borrowed, WK_FLOAT32);
            call->widened &= ~INPUT_BIT(i);
        }
    }
    call->inputs = inputs;
    return !failed();
}

/* A weight that many steps use, as in an unrolled loop, is kept once. */
static const packing *keep_packing(measurer *self, packing fresh, const wk_tensor *weight)
{
    const packing *known = map_get(&self->packings, (uintptr_t)weight->data);
    if (known && known->size == fresh.size && memcmp(known->data, fresh.data, fresh.size) == 0)
        return known;
    take_room(self, fresh.size);
    packing *kept = arena_copy(self->program->memory, &fresh, 1, sizeof fresh);
    return kept && map_put(&self->packings, (uintptr_t)weight->data, kept) ? kept : NULL;
}

/* A kernel packs nothing for an empty result. */
void pack_once(measurer *self, plan_step *step, op_call call)
{
    bool is_empty = call.outputs[0] && call.outputs[0]->numel == 0;
    if (step->call.packed && (is_empty || !step->was_packed_empty))
        return;
    const wk_tensor *weight = first_constant_weight(step)->borrowed;
    if (call.outputs[0] && pays_as_bfloat16(&call, weight))
        call.packed_dtype = WK_BFLOAT16;
    wk_scope *scope = wk_scope_open();
    packing fresh = widen_weights(step, &call) ? pack_into_room(self, call) : (packing){0};
    const packing *kept = fresh.data ? keep_packing(self, fresh, weight) : NULL;
    wk_scope_close(scope);
    step->call.packed = kept ? kept->data : NULL;
    step->call.packed_size = call.packed_size;
    step->call.packed_dtype = call.packed_dtype;
    step->was_packed_empty = is_empty;
}

static char *copy_to_slab(measurer *self, const storage *memory)
{
    char *copy = find_room(self, memory->size);
    if (!copy)
        return NULL;
    take_room(self, memory->size);
    return memcpy(copy, memory->data, memory->size);
}

static wk_tensor bytes_in(storage *memory)
{
    wk_tensor bytes;
    tensor_describe_in(&bytes, WK_UINT8, (int64_t[]){(int64_t)memory->size}, 1);
    tensor_place(&bytes, memory, 0, bytes.strides);
    return bytes;
}

static char *copy_to_device(const plan_program *program, storage *memory)
{
    wk_tensor bytes = bytes_in(memory);
    const wk_tensor *copy = arena_retain(program->memory, twin_on(program->device, &bytes));
    return copy ? copy->data : NULL;
}

/* Constants that are views of one tensor share its copy. */
static void keep_constant(measurer *self, map *copies, plan_value *value)
{
    if (!value || !value->borrowed || failed())
        return;
    storage *memory = value->borrowed->storage;
    uintptr_t key = (uintptr_t)memory + (value->device != WK_CPU);
    value->data = map_get(copies, key);
    if (!value->data) {
        value->data =
            value->device ? copy_to_device(self->program, memory) : copy_to_slab(self, memory);
        map_put(copies, key, value->data);
    }
    value->borrowed = NULL;
}

void keep_constants(measurer *self)
{
    plan_program *program = self->program;
    map copies = {0};
    for (size_t i = 0; i < program->steps.count; i++) {
        const plan_step *step = &program->steps.items[i];
        const op_call *call = &step->call;
        unsigned replaced =
            call->packs_once && call->packed_size > 0 ? call->kernel->replaced_inputs : 0;
        for (int j = 0; j < call->input_count; j++) {
            if (!has_bit(replaced, j))
                keep_constant(self, &copies, step->operands[j]);
        }
        for (int j = 0; step->sizes && j < step->sizes->count; j++)
            keep_constant(self, &copies, step->sizes->items[j].source);
    }
    map_free(&copies);
    for (size_t i = 0; i < program->values.count; i++) {
        plan_value *value = program->values.items[i];
        if (!value->borrowed)
            continue;
        value->data = (char *)program; /* only its layout is read, but it must not look hollow */
        value->device = WK_CPU;
        value->first_element = 0;
        value->borrowed = NULL;
    }
}
