/* From a graph to a program. Each op's infer runs again, on hollow tensors, to find the layouts. An
 * op that gives a view leaves no step: its result is another layout of the same region. */
#include "plan/program.h"

#include <string.h>
#include <wick/copy.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert_row.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/copy.h"

typedef struct builder {
    plan_program *program;
    wk_tensor **tensors; /* by the index of their values */
    map regions;         /* by storage */
    map packings;        /* by the address of the first weight: its latest packed region */
    const char *module_path;
} builder;

static plan_region *new_region(builder *self, plan_region region)
{
    return arena_copy(self->program->memory, &region, 1, sizeof region);
}

static plan_region *region_of(builder *self, const wk_tensor *x)
{
    plan_region *region = map_get(&self->regions, (uintptr_t)x->storage);
    if (region)
        return region;
    region = new_region(self, (plan_region){is_hollow(x) ? REGION_BLOCK : REGION_CONSTANT,
                                            x->storage->size, .data = x->storage->data});
    return region && map_put(&self->regions, (uintptr_t)x->storage, region) ? region : NULL;
}

static wk_tensor *new_hollow(wk_dtype dtype, wk_dims shape, const wk_tensor *order)
{
    wk_tensor *x = tensor_describe(dtype, shape.items, shape.count);
    if (x && order)
        tensor_order_like(x, order);
    return x && tensor_allocate(x, true) ? x : NULL;
}

/* Zeroed and aligned memory that lasts as long as the program. */
static char *keep_memory(builder *self, size_t size)
{
    void *memory = arena_allocate(self->program->memory, size + DATA_ALIGNMENT, 1);
    return memory ? align_pointer(memory) : NULL;
}

static void copy_constant(builder *self, plan_region *region)
{
    char *copy = keep_memory(self, region->size);
    if (copy)
        region->data = memcpy(copy, region->data, region->size);
    region->is_placed = true;
}

static bool has_bit(unsigned bits, int index)
{
    return index < 32 && bits >> index & 1;
}

/* The first of the inputs that a kernel packs, or NULL if one of them is not constant. */
static const wk_tensor *first_constant_weight(const op_call *call)
{
    const wk_tensor *first = NULL;
    for (int i = call->input_count - 1; i >= 0; i--) {
        if (!call->inputs[i] || !has_bit(call->kernel->packed_inputs, i))
            continue;
        if (is_hollow(call->inputs[i]))
            return NULL;
        first = call->inputs[i];
    }
    return first;
}

/* Leaves the packed floats in the half type that they came from, and returns their new size. */
static size_t narrow_packed(op_call *call)
{
    size_t count = call->packed_size / sizeof(float);
    uint16_t *halves = scope_allocate(count, sizeof *halves);
    if (!halves)
        return 0;
    find_half_conversions()->narrow(halves, call->packed, (int64_t)count, call->packed_dtype);
    call->packed = halves;
    return count * sizeof *halves;
}

/* A weight that many steps use, as in an unrolled loop, is kept once. */
static plan_region *pack_once(builder *self, op_call call, const wk_tensor *weight)
{
    wk_scope *scope = wk_scope_open();
    size_t size = align_size(call.packed_size);
    char *memory = scope_allocate(DATA_ALIGNMENT + size + call.scratch_size, 1);
    plan_region *region = NULL;
    if (memory) {
        call.packed = align_pointer(memory);
        call.scratch = (char *)call.packed + size;
        pack_kernel(&call);
        if (is_half(call.packed_dtype))
            size = narrow_packed(&call);
        region = map_get(&self->packings, (uintptr_t)weight->data);
    }
    if (memory &&
        (!region || region->size != size || memcmp(region->data, call.packed, size) != 0)) {
        region = new_region(self, (plan_region){REGION_CONSTANT, size, .data = call.packed});
        if (region && map_put(&self->packings, (uintptr_t)weight->data, region))
            copy_constant(self, region);
    }
    wk_scope_close(scope);
    return failed() ? NULL : region;
}

/* An input that packing replaced is given the packed region, so that the program keeps no copy. */
static void set_operands(builder *self, plan_step *step, const op_call *call, plan_region *packed)
{
    for (int i = 0; i < step_operand_count(step) && !failed(); i++) {
        const wk_tensor *x =
            i < call->input_count ? call->inputs[i] : call->outputs[i - call->input_count];
        if (!x)
            continue;
        bool replaced = packed && packed->size > 0 && has_bit(call->kernel->replaced_inputs, i);
        plan_operand *operand = &step->operands[i];
        operand->region = replaced ? packed : region_of(self, x);
        operand->layout = (wk_tensor){.dtype = x->dtype,
                                      .rank = x->rank,
                                      .numel = x->numel,
                                      .contiguous = x->contiguous,
                                      .offset = replaced ? 0 : x->offset};
        memcpy(operand->layout.sizes, x->sizes, (size_t)x->rank * sizeof *x->sizes);
        memcpy(operand->layout.strides, x->strides, (size_t)x->rank * sizeof *x->strides);
        if (!operand->region)
            return;
        operand->region->last_step = self->program->steps.count;
        if (operand->region->kind == REGION_CONSTANT && !operand->region->is_placed)
            copy_constant(self, operand->region);
    }
}

/* The call has its kernel. */
static bool add_step(builder *self, op_call call)
{
    plan_program *program = self->program;
    const wk_tensor *weight = call.kernel->pack ? first_constant_weight(&call) : NULL;
    call.packs_once = weight != NULL;
    prepare_kernel(&call);
    plan_region *packed = weight ? pack_once(self, call, weight) : NULL;

    plan_step step = {.call = call};
    size_t scratch_size = (weight ? 0 : align_size(call.packed_size)) + call.scratch_size;
    step.call.inputs = step.call.outputs = NULL;
    step.call.packed = packed ? packed->data : NULL;
    step.call.attrs = arena_copy(program->memory, call.attrs, 1, call.op->attrs_size);
    step.operands =
        arena_allocate(program->memory, (size_t)step_operand_count(&step), sizeof *step.operands);
    step.scratch = new_region(
        self, (plan_region){REGION_BLOCK, scratch_size, .last_step = program->steps.count});
    step.module_path = arena_format(program->memory, "%s", self->module_path);
    set_operands(self, &step, &call, packed);
    return !failed() && LIST_PUSH(&program->steps, step);
}

static bool add_conversion(builder *self, wk_tensor *to, wk_tensor *from)
{
    if (!to)
        return false;
    op_call call = {&convert_op, &(convert_attrs){to->dtype}, &from, &to, 1, .output_count = 1};
    return choose_kernel(&call) && add_step(self, call);
}

/* `inputs` are the call's. A constant that its kernel wants widened is so once, not in each run. */
static bool add_computation(builder *self, op_call *call, wk_tensor **inputs)
{
    if (!call->outputs[0] && call->input_count <= 0)
        __builtin_unreachable(); /* an op with no inputs has a first output */
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i] && !tensor_allocate(call->outputs[i], true))
            return false;
    }
    if (!choose_kernel(call))
        return false;
    for (int i = 0; call->widened && i < call->input_count; i++) {
        if (call->widened & INPUT_BIT(i) && !is_hollow(inputs[i])) {
            inputs[i] = wk_to(inputs[i], WK_FLOAT32);
            call->widened &= ~INPUT_BIT(i);
        }
    }
    return !failed() && add_step(self, *call);
}

static wk_tensor *tensor_of_value(const builder *self, const trace_value *value)
{
    if (!value)
        return NULL;
    return value->constant ? value->constant : self->tensors[value->index];
}

static bool check_plannable(const trace_node *node)
{
    if (node->op->owner)
        return fail(WK_ERROR_TRACE, "the custom op %s has no kernel that a plan could run",
                    node_description(node));
    return true;
}

static bool add_node(builder *self, const trace_node *node)
{
    wk_tensor **tensors =
        scope_allocate((size_t)node->input_count + (size_t)node->output_count, sizeof(wk_tensor *));
    if (!tensors || !check_plannable(node))
        return false;
    for (int i = 0; i < node->input_count; i++)
        tensors[i] = tensor_of_value(self, node->inputs[i]);
    op_call call = {node->op,          node->attrs,
                    tensors,           tensors + node->input_count,
                    node->input_count, .output_count = node->output_count};
    if (!infer_call(&call))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        if (!check_traced_shape(node->outputs[i], call.outputs[i]))
            return false;
        self->tensors[node->outputs[i]->index] = call.outputs[i];
    }
    self->module_path = node->module_path;
    bool is_view = call.output_count == 1 && call.outputs[0] && call.outputs[0]->storage;
    return is_view || add_computation(self, &call, tensors);
}

static bool make_port(builder *self, const wk_tensor *x, int port)
{
    plan_region *region = x ? region_of(self, x) : NULL;
    if (!region)
        return false;
    region->kind = REGION_PORT;
    region->port = port;
    return true;
}

/* Where it can be, an output is computed in the caller's buffer. */
static bool add_output(builder *self, wk_tensor *x, int port)
{
    const plan_region *region = region_of(self, x);
    if (!region)
        return false;
    if (region->kind == REGION_BLOCK && x->contiguous &&
        region->size == (size_t)(x->numel * element_size(x)))
        return make_port(self, x, port);
    wk_tensor *copy = new_hollow(x->dtype, shape_of(x), NULL);
    self->module_path = "";
    return make_port(self, copy, port) && add_conversion(self, copy, x);
}

static void add_graph(builder *self, const wk_trace *trace)
{
    for (int i = 0; i < trace->input_count && !failed(); i++) {
        self->tensors[i] =
            new_hollow(trace->values.items[i]->dtype, trace->values.items[i]->shape, NULL);
        make_port(self, self->tensors[i], i);
    }
    for (size_t i = 0; i < trace->nodes.count && !failed(); i++)
        add_node(self, trace->nodes.items[i]);
    for (size_t i = 0; i < trace->outputs.count && !failed(); i++)
        add_output(self, tensor_of_value(self, trace->outputs.items[i]),
                   trace->input_count + (int)i);
}

static void destroy_program(void *self)
{
    plan_program *program = self;
    memory_free(program->steps.items);
    release(program->memory);
}

plan_program *program_of_trace(const wk_trace *trace, int threads)
{
    wk_scope *scope = wk_scope_open();
    builder self = {wk_handle_new(sizeof(plan_program), destroy_program),
                    .tensors = scope_allocate(trace->values.count, sizeof(wk_tensor *))};
    if (self.program && self.tensors) {
        self.program->memory = retain(arena_new());
        self.program->threads = threads;
        kernel_settings outer = swap_kernel_settings((kernel_settings){threads, true});
        add_graph(&self, trace);
        swap_kernel_settings(outer);
    }
    map_free(&self.regions);
    map_free(&self.packings);
    bool built = self.program && !failed() && program_place_regions(self.program);
    return wk_scope_return(scope, built ? self.program : NULL);
}
