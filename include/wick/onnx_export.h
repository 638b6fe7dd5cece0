/* Writing a model as ONNX. See docs/export.md, and docs/sizes.md for dynamic axes. */
#ifndef WICK_ONNX_EXPORT_H
#define WICK_ONNX_EXPORT_H

#include <wick/trace.h>

WK_BEGIN_API

enum {
    WK_LOWEST_OPSET = 7,
    WK_HIGHEST_OPSET = 27
};

typedef struct wk_export_opts {
    size_t struct_size;

    /* 0: opset 17, or the later one that a quantized model is made for. Otherwise one from
     * WK_LOWEST_OPSET to WK_HIGHEST_OPSET. */
    int opset;

    /* NULL: the module's signature, or else "input", or "input_0", "input_1" and so on.
     *
     * The inputs' names, each with its axes if any is dynamic: "tokens[batch, time], mask[batch,
     * time]". An axis is a name, or `_` or its size if it is fixed. A name may be followed by a
     * range, and by what the size is a multiple of: "image[batch, 3, height=32..512%16, width%16]".
     * A range matters only if the model reads that axis as a plain integer, as with wk_size; the
     * file then fails outside it. It always fails for a size that is no such multiple. A name that
     * holds spaces or any of []=%," goes in double quotes, in which a backslash escapes the next
     * character. */
    const char *inputs;

    /* NULL: likewise "output". Axes need no naming: one that follows an input's gets its name. */
    const char *outputs;

    wk_trace_mode mode;    /* WK_TRACE_EVAL */
    bool allow_host_reads; /* false: see wk_trace_module */

    /* false: put the large tensors in a second file, "<path>.<hash>.data", as happens anyway above
     * 2 GB. Those of earlier exports to the path are removed once no model beside them uses them.
     */
    bool external_data;

    /* NULL: all. Otherwise the only operators that the file may use, as in "Conv, Relu, Gemm". */
    const char *allowed_operators;

    /* None: entries to write after the module's own, which they replace where keys are equal. */
    wk_metadata metadata;

    /* false: fold each float32 or float64 batch norm that uses its running statistics into the
     * convolution or linear layer that feeds it alone. The new weight and bias take the layer's
     * names. */
    bool fold_batch_norm;

    /* NULL: none. Otherwise the operators of an imported module that are written through wick's
     * ops instead of being copied, as in "Attention, FusedConv", or "*" for all. */
    const char *rewritten_operators;
} wk_export_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_export_opts_init(wk_export_opts *opts, size_t size);

/* Traces `module` on the example `inputs`, and writes it to `path`. The file computes what the
 * module does, or else the export fails with WK_ERROR_TRACE, naming the op, its module and the
 * lowest opset that works. A module that reads a dynamic size as a plain integer is called at every
 * size of the declared ranges, on tensors that have shapes but no values. The module and an
 * existing file are unchanged on failure, and the same model always gives the same bytes.
 *
 * A module that an import returned needs no `inputs`: pass (wk_tensors){0}. Its nodes are copied
 * with the present weights, and it is traced only where docs/import.md says so. */
wk_status wk_export_onnx(wk_module *module, wk_tensors inputs, const char *path,
                         const wk_export_opts *opts);

/* The same for any function, which is called with `user`, and may compute gradients. */
wk_status wk_export_onnx_function(wk_function function, void *user, wk_tensors inputs,
                                  const char *path, const wk_export_opts *opts);

/* wk_export_onnx into memory of the current scope, whose length it stores in `size`. The model must
 * be under 2 GB. The result is a handle, so wk_keep makes it last. */
void *wk_export_onnx_to_memory(wk_module *module, wk_tensors inputs, size_t *size,
                               const wk_export_opts *opts);

WK_END_API

#endif
