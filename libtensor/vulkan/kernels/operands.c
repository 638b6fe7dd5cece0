#include "libtensor/vulkan/kernels/operands.h"

#include <string.h>

const void *host_number_in(const gpu *device, const wk_tensor *x)
{
    const void *elements = x->numel > 0 ? host_view_of(device, x) : NULL;
    return elements && span_of(x) == 1 ? elements : NULL;
}

wk_tensor as_bits(const wk_tensor *x)
{
    static const wk_dtype by_size[] = {
        [1] = WK_UINT8, [2] = WK_UINT16, [4] = WK_UINT32, [8] = WK_UINT64};
    wk_tensor bits = *x;
    bits.dtype = by_size[element_size(x)];
    return bits;
}

static bool lies_in_runs(const walk *elements, int operand, int64_t size)
{
    bool is_aligned = elements->data[operand] % (uint64_t)(RUN_LENGTH * size) == 0;
    for (uint32_t d = 1; d < elements->rank; d++)
        is_aligned &= elements->strides[d][operand] % RUN_LENGTH == 0;
    return is_aligned && elements->strides[0][operand] == 1;
}

int64_t describe_operands(const gpu *device, const wk_tensor *const *operands, int count,
                          walked_operands *args, launch *work)
{
    *args = (walked_operands){.elements = walk_over(device, operands, count)};
    const walk *elements = &args->elements;
    bool is_wide = elements->rank == 1 || elements->sizes[0].size % RUN_LENGTH == 0;
    for (int i = 0; i < count; i++) {
        const wk_tensor *x = operands[i];
        const void *number = x && i > 0 ? host_number_in(device, x) : NULL;
        if (number)
            memcpy(&args->numbers[i], number, (size_t)element_size(x));
        else if (x && (i == 0 || elements->strides[0][i] != 0))
            is_wide &= lies_in_runs(elements, i, element_size(x));
        work->constants[i] = !x ? ABSENT : x->dtype | (number ? AS_NUMBER : ONE_BY_ONE);
    }
    for (int i = 0; is_wide && i < count; i++) {
        if (work->constants[i] & ONE_BY_ONE && elements->strides[0][i] != 0)
            work->constants[i] ^= ONE_BY_ONE | IN_RUNS;
    }
    if (is_wide && elements->rank == 1)
        work->constants[0] |= IN_ONE_ROW;
    return groups_for(elements->count, is_wide ? RUN_LENGTH : 1);
}
