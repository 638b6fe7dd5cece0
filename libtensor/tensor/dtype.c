#include "libtensor/tensor/dtype.h"

#include <string.h>

#include "libtensor/base/error.h"
#include "libtensor/cpu/convert_row.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/tensor/half.h"

/* C leaves a conversion out of range undefined. This one gives what x86 gives, on every CPU. */
static int64_t truncate_real(double x)
{
    return x >= -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN;
}

static uint64_t truncate_unsigned(double x)
{
    return x >= 0x1p63 && x < 0x1p64 ? (uint64_t)x : (uint64_t)truncate_real(x);
}

/* The first elements of a dense row, of which it returns the count. */
static __attribute__((noinline)) int64_t
convert_start(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype, int64_t count)
{
    if (to_dtype != from_dtype)
        return find_dense_loops()->convert(to, to_dtype, from, from_dtype, count);
    memcpy(to, from, (size_t)(count * dtypes[to_dtype].size));
    return count;
}

#define IS_LONG_AND_DENSE(type) (stride == sizeof(type) && count >= 8)

#define LOAD_ROW(function, wide, wide_dtype, type, dtype, expression)                        \
    static void function(wide to[], const char *from, int64_t stride, int64_t count)         \
    {                                                                                        \
        int64_t i =                                                                          \
            IS_LONG_AND_DENSE(type) ? convert_start(to, wide_dtype, from, dtype, count) : 0; \
        for (; i < count; i++) {                                                             \
            KEEP_SCALAR;                                                                     \
            type x = *(const type *)(from + i * stride);                                     \
            to[i] = (wide)(expression);                                                      \
        }                                                                                    \
    }

#define STORE_ROW(function, wide, wide_dtype, type, dtype, expression)                       \
    static void function(char *to, int64_t stride, const wide from[], int64_t count)         \
    {                                                                                        \
        int64_t i =                                                                          \
            IS_LONG_AND_DENSE(type) ? convert_start(to, dtype, from, wide_dtype, count) : 0; \
        for (; i < count; i++) {                                                             \
            KEEP_SCALAR;                                                                     \
            wide x = from[i];                                                                \
            *(type *)(to + i * stride) = (type)(expression);                                 \
        }                                                                                    \
    }

/* The four conversions of one dtype, each an expression in x. */
#define CONVERSIONS(name, type, dtype, to_real, from_real, to_integer, from_integer) \
    LOAD_ROW(name##_load_reals, double, WK_FLOAT64, type, dtype, to_real)            \
    STORE_ROW(name##_store_reals, double, WK_FLOAT64, type, dtype, from_real)        \
    LOAD_ROW(name##_load_integers, int64_t, WK_INT64, type, dtype, to_integer)       \
    STORE_ROW(name##_store_integers, int64_t, WK_INT64, type, dtype, from_integer)

/* One element of a half type is converted here, and a row by the CPU's vector conversions. */
static void load_halves(strided_row to, strided_row from, int64_t count)
{
    if (count != 1) {
        convert_row(to, from, count);
        return;
    }
    uint16_t bits = *(const uint16_t *)from.data;
    double value = from.dtype == WK_FLOAT16 ? float_from_float16(bits) : float_from_bfloat16(bits);
    store_real(to.dtype, to.data, value);
}

static void store_halves(strided_row to, strided_row from, int64_t count)
{
    if (count != 1) {
        convert_row(to, from, count);
        return;
    }
    float value =
        from.dtype == WK_INT64 ? (float)*(int64_t *)from.data : (float)*(double *)from.data;
    *(uint16_t *)to.data =
        to.dtype == WK_FLOAT16 ? float16_from_float(value) : bfloat16_from_float(value);
}

#define HALF_ROWS(load, store, dtype, wide, wide_dtype)                             \
    static void load(wide to[], const char *from, int64_t stride, int64_t count)    \
    {                                                                               \
        load_halves((strided_row){(char *)to, sizeof(wide), wide_dtype},            \
                    (strided_row){(char *)from, stride, dtype}, count);             \
    }                                                                               \
    static void store(char *to, int64_t stride, const wide from[], int64_t count)   \
    {                                                                               \
        store_halves((strided_row){to, stride, dtype},                              \
                     (strided_row){(char *)from, sizeof(wide), wide_dtype}, count); \
    }

#define HALF_CONVERSIONS(name, dtype)                                           \
    HALF_ROWS(name##_load_reals, name##_store_reals, dtype, double, WK_FLOAT64) \
    HALF_ROWS(name##_load_integers, name##_store_integers, dtype, int64_t, WK_INT64)

// clang-format off
CONVERSIONS(boolean, uint8_t, WK_BOOL, x != 0, x != 0, x != 0, x != 0)
CONVERSIONS(uint8, uint8_t, WK_UINT8, x, truncate_real(x), x, x)
CONVERSIONS(int8, int8_t, WK_INT8, x, truncate_real(x), x, x)
CONVERSIONS(uint16, uint16_t, WK_UINT16, x, truncate_real(x), x, x)
CONVERSIONS(int16, int16_t, WK_INT16, x, truncate_real(x), x, x)
CONVERSIONS(uint32, uint32_t, WK_UINT32, x, truncate_real(x), x, x)
CONVERSIONS(int32, int32_t, WK_INT32, x, truncate_real(x), x, x)
CONVERSIONS(uint64, uint64_t, WK_UINT64, x, truncate_unsigned(x), x, x)
CONVERSIONS(int64, int64_t, WK_INT64, x, truncate_real(x), x, x)
HALF_CONVERSIONS(float16, WK_FLOAT16)
HALF_CONVERSIONS(bfloat16, WK_BFLOAT16)
CONVERSIONS(float32, float, WK_FLOAT32, x, x, truncate_real(x), x)
CONVERSIONS(float64, double, WK_FLOAT64, x, x, truncate_real(x), x)

#define ROWS(name) name##_load_reals, name##_store_reals, name##_load_integers, name##_store_integers
// clang-format on

const dtype_info dtypes[DTYPE_COUNT] = {
    [WK_BOOL] = {"bool", 1, KIND_BOOL, false, ROWS(boolean)},
    [WK_UINT8] = {"uint8", 1, KIND_INTEGER, false, ROWS(uint8)},
    [WK_INT8] = {"int8", 1, KIND_INTEGER, true, ROWS(int8)},
    [WK_UINT16] = {"uint16", 2, KIND_INTEGER, false, ROWS(uint16)},
    [WK_INT16] = {"int16", 2, KIND_INTEGER, true, ROWS(int16)},
    [WK_UINT32] = {"uint32", 4, KIND_INTEGER, false, ROWS(uint32)},
    [WK_INT32] = {"int32", 4, KIND_INTEGER, true, ROWS(int32)},
    [WK_UINT64] = {"uint64", 8, KIND_INTEGER, false, ROWS(uint64)},
    [WK_INT64] = {"int64", 8, KIND_INTEGER, true, ROWS(int64)},
    [WK_FLOAT16] = {"float16", 2, KIND_FLOATING, true, ROWS(float16)},
    [WK_BFLOAT16] = {"bfloat16", 2, KIND_FLOATING, true, ROWS(bfloat16)},
    [WK_FLOAT32] = {"float32", 4, KIND_FLOATING, true, ROWS(float32)},
    [WK_FLOAT64] = {"float64", 8, KIND_FLOATING, true, ROWS(float64)},
};

static bool is_valid(wk_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT;
}

bool check_dtype(wk_dtype dtype)
{
    return is_valid(dtype) || fail(WK_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
}

wk_dtype promote_dtypes(wk_dtype a, wk_dtype b)
{
    wk_dtype low = a < b ? a : b;
    wk_dtype high = a < b ? b : a;
    if (low == high || low == WK_BOOL)
        return high;
    if (is_floating(high))
        return is_half(low) && is_half(high) ? WK_FLOAT32 : high;
    if (low == WK_UINT8 && high == WK_INT8)
        return WK_INT16;
    if ((dtypes[low].is_signed || low == WK_UINT8) && dtypes[high].is_signed)
        return high;
    record_error(WK_ERROR_DTYPE, "%s and %s have no common dtype; convert one with wk_to",
                 dtypes[a].name, dtypes[b].name);
    return WK_INFER_DTYPE;
}

double load_real(wk_dtype dtype, const void *element)
{
    double value;
    dtypes[dtype].load_reals(&value, element, 0, 1);
    return value;
}

int64_t load_integer(wk_dtype dtype, const void *element)
{
    int64_t value;
    dtypes[dtype].load_integers(&value, element, 0, 1);
    return value;
}

void store_real(wk_dtype dtype, void *element, double value)
{
    dtypes[dtype].store_reals(element, 0, &value, 1);
}

void store_integer(wk_dtype dtype, void *element, int64_t value)
{
    dtypes[dtype].store_integers(element, 0, &value, 1);
}

const char *wk_dtype_name(wk_dtype dtype)
{
    return is_valid(dtype) ? dtypes[dtype].name : "invalid";
}

size_t wk_dtype_size(wk_dtype dtype)
{
    return is_valid(dtype) ? (size_t)dtypes[dtype].size : 0;
}

bool wk_dtype_is_floating_point(wk_dtype dtype)
{
    return is_valid(dtype) && is_floating(dtype);
}
