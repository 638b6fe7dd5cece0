/* All of libwick. Each header below is the reference for its topic. */
#ifndef WICK_WICK_H
#define WICK_WICK_H

#include <wick/activation.h>
#include <wick/arithmetic.h>
#include <wick/attention.h>
#include <wick/autograd.h>
#include <wick/base.h>
#include <wick/checkpoint.h>
#include <wick/compare.h>
#include <wick/conv.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/distribution.h>
#include <wick/dynamic.h>
#include <wick/error.h>
#include <wick/file.h>
#include <wick/index.h>
#include <wick/init.h>
#include <wick/layers.h>
#include <wick/interop.h>
#include <wick/loss.h>
#include <wick/math.h>
#include <wick/matmul.h>
#include <wick/module.h>
#include <wick/norm.h>
#include <wick/onnx_export.h>
#include <wick/optim.h>
#include <wick/pad.h>
#include <wick/pool.h>
#include <wick/random.h>
#include <wick/reduce.h>
#include <wick/resample.h>
#include <wick/runtime.h>
#include <wick/save.h>
#include <wick/scan.h>
#include <wick/schedule.h>
#include <wick/scope.h>
#include <wick/shape.h>
#include <wick/softmax.h>
#include <wick/sort.h>
#include <wick/tensor.h>
#include <wick/trace.h>
#include <wick/view.h>

#endif
