#include "libtensor/dispatch/widening.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/lines.h"

enum {
    FIRST_OUTPUT = 32, /* as in an operand_set, which holds all operands of any float32 kernel */
    OPERAND_COUNT = 64
};

typedef struct wide_call {
    op_call call;
    size_t own_size; /* of the scratch memory that comes before the kernel's */
    wk_tensor *operands[OPERAND_COUNT];
    wk_tensor tensors[OPERAND_COUNT];
} wide_call;

static wk_tensor *operand_at(const op_call *call, int index)
{
    return index < FIRST_OUTPUT ? call->inputs[index] : call->outputs[index - FIRST_OUTPUT];
}

operand_set operands_to_widen(const op_call *call)
{
    const kernel *chosen = call->kernel;
    if (chosen->row)
        return 0;
    operand_set halves = 0;
    for (int i = 0; i < call->input_count; i++)
        halves |= call->inputs[i] && is_half(call->inputs[i]->dtype) ? INPUT_BIT(i) : 0;
    for (int i = 0; i < call->output_count; i++)
        halves |= call->outputs[i] && is_half(call->outputs[i]->dtype) ? OUTPUT_BIT(i) : 0;
    return chosen->takes_halves ? halves & ~chosen->takes_halves(call) : halves;
}

/* It has the order of `x` in memory, and repeats itself where that does. */
static void place_wide_tensor(wk_tensor *wide, const wk_tensor *x, workspace *space)
{
    *wide = distinct_part(x);
    wide->dtype = WK_FLOAT32;
    wide->data = workspace_take(space, wide->numel, sizeof(float));
    tensor_order_like(wide, x);
    wide->contiguous &= wide->numel == x->numel;
    wide->numel = x->numel;
    for (int d = 0; d < x->rank; d++) {
        wide->strides[d] *= wide->sizes[d] == x->sizes[d];
        wide->sizes[d] = x->sizes[d];
    }
}

/* A plan keeps no elements of the inputs that it has packed, so those need no room and no copy. */
static operand_set replaced_operands(const op_call *call)
{
    return call->packs_once ? call->kernel->replaced_inputs : 0;
}

static void describe_wide_call(wide_call *wide, const op_call *call)
{
    for (int i = 0; i < call->input_count; i++)
        wide->operands[i] = call->inputs[i];
    for (int i = 0; i < call->output_count; i++)
        wide->operands[FIRST_OUTPUT + i] = call->outputs[i];
    workspace space = {call->scratch, 0};
    for (operand_set left = call->widened; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        place_wide_tensor(&wide->tensors[i], operand_at(call, i),
                          replaced_operands(call) & INPUT_BIT(i) ? &(workspace){call->scratch, 0}
                                                                 : &space);
        wide->operands[i] = &wide->tensors[i];
    }
    wide->own_size = space.size;
    wide->call = *call;
    wide->call.inputs = wide->operands;
    wide->call.outputs = wide->operands + FIRST_OUTPUT;
    wide->call.scratch = workspace_take(&space, 0, 1);
}

void prepare_widened(op_call *call)
{
    wide_call wide;
    describe_wide_call(&wide, call);
    if (call->kernel->prepare)
        call->kernel->prepare(&wide.call);
    call->packed_size = wide.call.packed_size;
    call->packed_dtype = wide.call.packed_dtype;
    call->scratch_size = wide.own_size + wide.call.scratch_size;
}

void pack_widened(const op_call *call)
{
    op_call hollow = *call;
    hollow.scratch = NULL;
    wide_call wide;
    describe_wide_call(&wide, &hollow);
    call->kernel->pack(&wide.call);
}

static void copy_operands(const op_call *to, const op_call *from, operand_set operands)
{
    for (; operands; operands &= operands - 1) {
        int i = __builtin_ctzll(operands);
        wk_tensor target = distinct_part(operand_at(to, i));
        wk_tensor source = distinct_part(operand_at(from, i));
        copy_elements(&target, &source);
    }
}

void run_widened(const op_call *call)
{
    const operand_set inputs = OUTPUT_BIT(0) - 1;
    wide_call wide;
    describe_wide_call(&wide, call);
    copy_operands(&wide.call, call, call->widened & inputs & ~replaced_operands(call));
    if (call->kernel->pack && !call->packs_once)
        call->kernel->pack(&wide.call);
    call->kernel->run(&wide.call);
    if (!failed())
        copy_operands(call, &wide.call, call->widened & (~inputs | call->op->updated_inputs));
}
