#ifndef ONNX_EXPORT_SYMBOLICS_PAD_NODES_H
#define ONNX_EXPORT_SYMBOLICS_PAD_NODES_H

#include "libtensor/ops/pad.h"
#include "onnx_export/term.h"

/* A Pad node with an amount for each dimension of `x`. The result may have a wider dtype. */
term term_pad(term x, const pad_attrs *attrs);

#endif
