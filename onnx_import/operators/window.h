/* The attributes of a window that slides over the spatial dimensions, as in Conv and MaxPool. */
#ifndef ONNX_IMPORT_OPERATORS_WINDOW_H
#define ONNX_IMPORT_OPERATORS_WINDOW_H

#include "libtensor/ops/conv.h"
#include "onnx_import/operators/tensors.h"

/* Each list has one number for each axis, none above INT32_MAX. */
typedef struct node_window {
    wk_dims kernel, stride, dilation, padding, padding_end;
    padding_rule auto_pad;
} node_window;

/* The number of spatial dimensions of `x`. Outside 1 to MAX_SPATIAL_AXES it fails, and gives 0. */
int spatial_axes(const import_call *call, const wk_tensor *x);

/* It is also false if an error is pending. */
bool check_list_length(int64_t length, int expected, const char *name);

/* A list attribute with a number for each of `axes`, from `lowest` on, which is also the default.
 */
wk_dims axis_list_attribute(const import_call *call, const char *name, int axes, int64_t lowest);

/* Reads the attributes for a `kernel` with a size for each of `axes`. Automatic padding is left 0.
 */
bool read_window(const import_call *call, wk_dims kernel, int axes, node_window *window);

/* The same for a window over `x`. The automatic padding is that of this call, and is for an op that
 * also gets the rule. */
bool read_window_over(const import_call *call, wk_dims kernel, const wk_tensor *x,
                      node_window *window);

/* From the first element of a window to its last, both included. */
int64_t window_reach(const node_window *window, int axis);

typedef struct axis_padding {
    extent before, after;
} axis_padding;

/* The padding of an axis of `size` elements, automatic or not. */
axis_padding padding_of(const node_window *window, int axis, extent size);

/* Shares `total` between the ends of an axis. An odd one goes first unless that is SAME_UPPER. */
void share_padding(node_window *window, int axis, int64_t total);

/* A Conv node's attributes, for these operands. */
bool read_conv_attributes(const import_call *call, const wk_tensor *x, const wk_tensor *weight,
                          conv_attrs *attrs);

/* A Conv node's result without its bias, as a matrix product, which ONNX Runtime has in float64. */
wk_tensor *convolve_by_columns(const import_call *call, wk_tensor *x, wk_tensor *weight);

#endif
