/* Fills in the structs of shaders/args.h. */
#include <string.h>

#include "libtensor/cpu/iterator.h"
#include "libtensor/vulkan/launch.h"

_Static_assert(MAX_DIMS == WK_MAX_DIMS && (int)WALK_OPERANDS == MAX_OPERANDS, "as on the CPU");

/* Granlund and Montgomery's division by a product and a shift, which is exact below 2^31. */
divisor divisor_of(int64_t size)
{
    uint64_t positive = size > 1 ? (uint64_t)size : 1;
    uint32_t shift = positive > 1 ? 64 - (uint32_t)__builtin_clzll(positive - 1) : 0;
    uint64_t multiplier = ((((uint64_t)1 << shift) - positive) << 32) / positive + 1;
    return (divisor){(uint32_t)positive, (uint32_t)multiplier, shift};
}

host_number host_number_of(double value)
{
    host_number forms = {.float32 = (float)value};
    memcpy(&forms.float64_bits, &value, sizeof value);
    store_real(WK_INT64, &forms.int64, value);
    return forms;
}

walk walk_over(const gpu *device, const wk_tensor *const *operands, int count)
{
    const wk_tensor *present[WALK_OPERANDS] = {operands[0]};
    for (int i = 1; i < count; i++)
        present[i] = operands[i] ? operands[i] : operands[0];
    iterator merged;
    iterator_init(&merged, present, count);
    walk made = {.count = (uint32_t)merged.count, .rank = (uint32_t)merged.rank};
    for (int d = 0; d < merged.rank; d++)
        made.sizes[d] = divisor_of(merged.sizes[d]);
    for (int i = 0; i < count; i++) {
        made.data[i] = address_of(device, operands[i]);
        for (int d = 0; d < merged.rank; d++)
            made.strides[d][i] = (int32_t)(merged.strides[d][i] / element_size(present[i]));
    }
    return made;
}
