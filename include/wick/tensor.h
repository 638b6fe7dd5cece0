/* Tensors: their element types, their shapes, and reading and writing their values. */
#ifndef WICK_TENSOR_H
#define WICK_TENSOR_H

#include <wick/error.h>
#include <wick/scope.h>

WK_BEGIN_API

typedef struct wk_tensor wk_tensor;

typedef enum wk_dtype {
    WK_INFER_DTYPE = -1, /* where a dtype is optional: the one that PyTorch would choose */
    WK_BOOL = 0,
    WK_UINT8 = 1,
    WK_INT8 = 2,
    WK_UINT16 = 3,
    WK_INT16 = 4,
    WK_UINT32 = 5,
    WK_INT32 = 6,
    WK_UINT64 = 7,
    WK_INT64 = 8,
    WK_FLOAT16 = 9,
    WK_BFLOAT16 = 10,
    WK_FLOAT32 = 11,
    WK_FLOAT64 = 12,
} wk_dtype;

/* Where a tensor's elements lie, and its ops compute: WK_CPU, or a result of wk_device_open. */
typedef int wk_device;

enum {
    WK_INFER_DEVICE = -1, /* where a device is optional, and the result of a failed call */
    WK_CPU = 0
};

/* A counted list of tensors. One that a failed call returns is {NULL, 0}. */
typedef struct wk_tensors {
    wk_tensor *const *items;
    int64_t count;
} wk_tensors;

typedef struct wk_named_tensor {
    const char *name;
    wk_tensor *tensor;
} wk_named_tensor;

/* A counted list of named tensors, such as a state dict. */
typedef struct wk_named_tensors {
    const wk_named_tensor *items;
    int64_t count;
} wk_named_tensors;

/* A function of the caller's from tensors to tensors, for wick to trace or differentiate. */
typedef wk_tensors (*wk_function)(wk_tensors inputs, void *user);

/* WK_TENSORS(a, b) is a list that belongs to the current scope, so a function may return it. */
#define WK_TENSORS(...) WK_LIST(wk_tensor_list, wk_tensor *, __VA_ARGS__)

/* Copies `count` pointers into a list of the current scope. It takes no references. */
wk_tensors wk_tensor_list(wk_tensor *const *items, int64_t count);

/* Item `index` of a list, as a new reference. Unlike items[index], it is safe after a failure. */
wk_tensor *wk_tensor_at(wk_tensors list, int64_t index);

/* wk_scope_return for a list and its items. While an error is pending it gives {NULL, 0}. */
wk_tensors wk_scope_return_tensors(wk_scope *scope, wk_tensors list);

/* A dtype's name as PyTorch spells it, such as "float32", or "invalid". */
const char *wk_dtype_name(wk_dtype dtype);

/* The bytes in one element, or 0 for an invalid dtype. */
size_t wk_dtype_size(wk_dtype dtype);

/* Whether `dtype` is one of the four floating types. */
bool wk_dtype_is_floating_point(wk_dtype dtype);

/* The dtype of `x`, or WK_INFER_DTYPE on failure. */
wk_dtype wk_dtype_of(const wk_tensor *x);

/* The number of dimensions, or -1 on failure. */
int wk_dim(const wk_tensor *x);

/* The size of one dimension, or -1 on failure. */
int64_t wk_size(const wk_tensor *x, int dim);

/* The number of elements, or -1 on failure. */
int64_t wk_numel(const wk_tensor *x);

/* All the sizes. The count is -1 on failure. */
wk_dims wk_shape(const wk_tensor *x);

/* The strides, in elements. They need not be PyTorch's. The count is -1 on failure. */
wk_dims wk_strides(const wk_tensor *x);

/* Whether the elements lie in row-major order with no gaps. */
bool wk_is_contiguous(const wk_tensor *x);

/* The value of a tensor of one element, or NaN on failure. */
double wk_item(const wk_tensor *x);

/* The same as an exact integer, truncated if it is floating, or -1 on failure. */
int64_t wk_item_int(const wk_tensor *x);

/* Copies the elements in row-major order, whatever their strides, converted to `dtype`. `count` is
 * the length of `array` in elements, and must equal wk_numel(x). */
wk_status wk_to_array(const wk_tensor *x, void *array, wk_dtype dtype, int64_t count);

/* The reverse: overwrites `x` from `count` elements of `dtype`, as wk_copy_ does. */
wk_status wk_copy_from_array(wk_tensor *x, const void *array, wk_dtype dtype, int64_t count);

/* A writable pointer to the elements, valid while `x` lives. It fails unless `x` is contiguous,
 * and on the CPU. Taking it counts as a change in place: a backward pass that needs the old values
 * will fail. */
void *wk_data(wk_tensor *x);

/* The same for any layout, whose strides it stores in `strides`. */
void *wk_strided_data(wk_tensor *x, wk_dims *strides);

/* A pointer for reading alone, which counts as no change. It fails where wk_data does. */
const void *wk_const_data(const wk_tensor *x);

/* The values, shape and dtype as text that belongs to the current scope. Of a tensor with more than
 * 1000 elements it shows the first and last three in each dimension. */
const char *wk_to_string(const wk_tensor *x);

/* Prints wk_to_string(x) and a newline on stdout. */
wk_status wk_print(const wk_tensor *x);

WK_END_API

#endif
