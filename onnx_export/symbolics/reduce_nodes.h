/* What the symbolics of reductions, scans, sorts and losses share. */
#ifndef ONNX_EXPORT_SYMBOLICS_REDUCE_NODES_H
#define ONNX_EXPORT_SYMBOLICS_REDUCE_NODES_H

#include "onnx_export/term.h"

/* The first input, widened for a node that orders its values. It refuses where none can. */
term comparable_input(export_call *call);

/* ReduceSum or one of its kin. With no axes it gives `x`. */
term term_reduce(const char *type, term x, wk_dims axes, bool keepdims);

/* Softmax or LogSoftmax along one axis alone. */
term term_softmax(const char *type, term x, int rank, int axis);

#endif
