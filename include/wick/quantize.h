/* Making a model smaller and faster with integer weights. See docs/quantization.md. */
#ifndef WICK_QUANTIZE_H
#define WICK_QUANTIZE_H

#include <wick/module.h>

WK_BEGIN_API

typedef enum wk_quantize_format {
    /* Weights and the data between layers in 8 bits, as QuantizeLinear and DequantizeLinear nodes.
     * It needs calibration data, and opset 13. */
    WK_QUANTIZE_INT8,

    /* Weights in 8 bits. Each call quantizes its data by its own range. It needs opset 11. */
    WK_QUANTIZE_INT8_DYNAMIC,

    /* The weights of linear layers and embeddings in blocks of 4 bits, as ONNX Runtime's
     * MatMulNBits and GatherBlockQuantized. It needs opset 11. */
    WK_QUANTIZE_INT4,

    /* The same weights behind DequantizeLinear nodes, which the standard has from opset 21. */
    WK_QUANTIZE_INT4_STANDARD
} wk_quantize_format;

typedef struct wk_quantize_opts {
    size_t struct_size;
    wk_quantize_format format; /* WK_QUANTIZE_INT8 */

    /* 0: that of an imported module's file, or else 17, raised as far as the format needs. */
    int opset;

    /* NULL. Layers to leave as they are, as in "conv1, *.attention". The items are as for `freeze`
     * in wk_import_opts, and one that matches no layer is an error. */
    const char *skip;

    /* NULL. Gives the inputs of one call, in the place of `data`. Static int8 calls it
     * `batch_count` times, and the other formats once. To fail, it records an error. */
    wk_tensors (*next_batch)(void *user);
    int64_t batch_count;

    /* 0: all at once, unless an imported module fixes its first axis. Otherwise the data is cut
     * along the first axis into calls of so many samples. An input that has the one shape that an
     * imported module takes for it goes whole to each call. */
    int64_t batch_size;

    /* 100, and above 50: a value's range covers what calibration saw from the percentile 100 minus
     * this up to this one. What lies outside is clamped. */
    double percentile;

    int block_size;     /* 32: how many 4-bit weights share a scale; 16, 32, 64, 128 or 256 */
    int accuracy_level; /* 4: MatMulNBits may round its data to 8 bits; 1 asks for float32 */

    /* NULL. Told of the start, with none done, and of each step of the stages "calibrating" and
     * "quantizing". */
    void (*progress)(void *user, const char *stage, int64_t done, int64_t total);
    void *user; /* for both callbacks */

    /* false. If true, the weights and biases of WK_QUANTIZE_INT8 are floating parameters that each
     * call rounds, so the result can be trained. An export writes them as integers. */
    bool trainable;
} wk_quantize_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_quantize_opts_init(wk_quantize_opts *opts, size_t size);

/* A new module that computes what `module` does in evaluation mode, with quantized layers. It is an
 * imported module, so wk_export_onnx needs no inputs for it. `module` is unchanged. Quantizing
 * computes on the CPU, and the result then moves to the module's device.
 *
 * `data` has a tensor for each input of the model. WK_QUANTIZE_INT8 calibrates on it, so it should
 * be a few hundred typical samples. The other formats need it only as wk_export_onnx needs inputs:
 * for an imported module, pass (wk_tensors){0}. The result has the module's signature. If there is
 * none, each input's first axis is dynamic where the model allows that.
 *
 * Data that is empty or not finite is an error, as are weights that are not finite and a model with
 * no layer to quantize. So is calibration data in which every input is one constant. */
wk_module *wk_quantize(wk_module *module, wk_tensors data, const wk_quantize_opts *opts);

/* An error is the norm of a difference over that of the exact values, and NaN if not measured. */
typedef struct wk_quantized_layer {
    const char *name; /* as `skip` takes it, after wk_onnx_quote_name */
    const char *type; /* of its node before, such as "Conv" */
    int64_t weight_count;
    const char *left_because; /* NULL if it was quantized; else as in "its weight is float64" */
    double weight_error;

    /* For WK_QUANTIZE_INT8, the error in its result on the first batch, with its own input and
     * weights rounded and all else exact. */
    double error;
} wk_quantized_layer;

/* Later versions may add fields at its end. */
typedef struct wk_quantize_report {
    const wk_quantized_layer *layers; /* in the order in which they run */
    int64_t layer_count;
    int64_t bytes_before, bytes_after; /* of the tensors that a file stores */
    double output_error;               /* the largest among the outputs, on the first batch */
} wk_quantize_report;

/* What wk_quantize did to make a module. It lives as long as the module, and any other module is an
 * error. */
const wk_quantize_report *wk_quantize_report_of(wk_module *module);

WK_END_API

#endif
