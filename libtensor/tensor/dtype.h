/* The table of element types, and PyTorch's rules for promoting them. */
#ifndef LIBTENSOR_TENSOR_DTYPE_H
#define LIBTENSOR_TENSOR_DTYPE_H

#include <wick/tensor.h>

enum {
    DTYPE_COUNT = WK_FLOAT64 + 1
};

typedef enum dtype_kind {
    KIND_BOOL,
    KIND_INTEGER,
    KIND_FLOATING
} dtype_kind;

/* Every dtype moves to and from double and int64_t a row at a time, with a stride in bytes. So a
 * kernel for all dtypes is written at most twice. A uint64 keeps its bits in an int64_t. */
typedef struct dtype_info {
    const char *name;
    int size;
    dtype_kind kind;
    bool is_signed;
    void (*load_reals)(double *to, const char *from, int64_t stride, int64_t count);
    void (*store_reals)(char *to, int64_t stride, const double *from, int64_t count);
    void (*load_integers)(int64_t *to, const char *from, int64_t stride, int64_t count);
    void (*store_integers)(char *to, int64_t stride, const int64_t *from, int64_t count);
} dtype_info;

extern const dtype_info dtypes[DTYPE_COUNT];

/* Sets of dtypes, as bits. */
#define DTYPE_BIT(dtype) (1U << (dtype))
enum {
    DTYPES_BOOL = DTYPE_BIT(WK_BOOL),
    DTYPES_INTEGER = DTYPE_BIT(WK_INT64 + 1) - DTYPE_BIT(WK_UINT8),
    DTYPES_FLOATING = DTYPE_BIT(WK_FLOAT64 + 1) - DTYPE_BIT(WK_FLOAT16),
    DTYPES_NUMERIC = DTYPES_INTEGER | DTYPES_FLOATING,
    DTYPES_ALL = DTYPES_BOOL | DTYPES_NUMERIC,
};

static inline bool is_floating(wk_dtype dtype)
{
    return dtype >= WK_FLOAT16;
}

static inline bool is_half(wk_dtype dtype)
{
    return dtype == WK_FLOAT16 || dtype == WK_BFLOAT16;
}

/* The dtype that values are computed in: float32 for the half types. */
static inline wk_dtype widened_dtype(wk_dtype dtype)
{
    return is_half(dtype) ? WK_FLOAT32 : dtype;
}

/* Whether `dtype` is in the table; an error if not. */
bool check_dtype(wk_dtype dtype);

/* The smallest dtype that holds both, or WK_INFER_DTYPE with an error if there is none. */
wk_dtype promote_dtypes(wk_dtype a, wk_dtype b);

/* One element. */
double load_real(wk_dtype dtype, const void *element);
int64_t load_integer(wk_dtype dtype, const void *element);
void store_real(wk_dtype dtype, void *element, double value);
void store_integer(wk_dtype dtype, void *element, int64_t value);

#endif
