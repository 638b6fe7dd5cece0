#include "libtensor/cpu/order.h"

#include <math.h>
#include <string.h>

#include "libtensor/tensor/dims.h"

enum {
    BUFFER_LENGTH = 256
};

static const uint64_t sign_bit = UINT64_C(1) << 63;

/* Negating the magnitude keeps its low bits zero, which lets a radix sort skip them. */
static uint64_t real_key(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t negative =
        -(bits >> 63); /* a mask, since a branch on the sign would be mispredicted */
    uint64_t key = sign_bit + (((bits & ~sign_bit) ^ negative) - negative);
    return isnan(value) ? UINT64_MAX : key;
}

void load_order_keys(uint64_t *keys, strided_row from, int64_t count, bool descending)
{
    const dtype_info *type = &dtypes[from.dtype];
    uint64_t flip = descending ? UINT64_MAX : 0;
    if (!is_floating(from.dtype)) {
        type->load_integers((int64_t *)keys, from.data, from.stride, count);
        flip ^= type->is_signed ? sign_bit : 0;
        for (int64_t i = 0; i < count; i++)
            keys[i] ^= flip;
        return;
    }
    for (int64_t first = 0; first < count; first += BUFFER_LENGTH) {
        double values[BUFFER_LENGTH];
        int64_t length = min_int64(count - first, BUFFER_LENGTH);
        type->load_reals(values, from.data + first * from.stride, from.stride, length);
        for (int64_t i = 0; i < length; i++)
            keys[first + i] = real_key(values[i]) ^ flip;
    }
}
