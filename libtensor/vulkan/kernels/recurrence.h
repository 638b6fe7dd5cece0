/* What the forward and backward kernels of a recurrent layer share. Whatever does not depend on the
 * step before is one product over all steps. The recurrence itself is in float32: a small layer's
 * takes one launch for many steps, and any other's one for each product of each step. */
#ifndef LIBTENSOR_VULKAN_KERNELS_RECURRENCE_H
#define LIBTENSOR_VULKAN_KERNELS_RECURRENCE_H

#include "libtensor/ops/recurrent.h"
#include "libtensor/vulkan/kernels/product_launch.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/recurrent_args.h"

enum {
    HELD_STEPS = 512 /* the most in one launch, which bounds its loop */
};

typedef struct recurrence {
    gpu *device;
    const op_call *call;
    const recurrent_attrs *attrs;
    recurrent_sizes n;
    int64_t rows; /* one for each step of each sequence, in the input's order in memory */
    const wk_tensor *records;
    bool is_plain;
    recurrent_args args;
} recurrence;

/* `records` is dense float32. Its order is not the CPU's, so both kernels decline the same layers.
 */
recurrence describe_gpu_recurrence(gpu *device, const op_call *call, const wk_tensor *records);
const char *decline_recurrence(const gpu *device, const op_call *call);

/* A direction's matrix [rows, width] for the part of the records at `offset`. */
wk_tensor record_part(const recurrence *r, int direction, int64_t offset, int64_t width);

/* A tensor [time, batch, width] as a matrix [rows, width]: a view if it can be, and else a copy. */
wk_tensor rows_of_sequence(const recurrence *r, const wk_tensor *x);

/* Scratch memory in float32 for [time, batch, width], in the order of the rows. */
wk_tensor scratch_sequence(const recurrence *r, int64_t width);

/* Makes a float32 tensor the `y` of the launches. */
void use_as_y(recurrence *r, const wk_tensor *y);

/* Where launches write a state [directions, batch, width]: `output` itself, if that is float32.
 * finish_output then copies it there otherwise. The output may be NULL. */
wk_tensor state_for(const recurrence *r, const wk_tensor *output, int64_t width);
void finish_output(gpu *device, const wk_tensor *output, const wk_tensor *written);

/* Whether the layer is small enough for launch_held, which takes the steps up to `end`. */
bool holds_weights(const recurrence *r);
void launch_held(recurrence *r, const shader *code, int64_t first, int64_t end);

/* Makes one step's rows of these matrices [rows, width], from column `first`, the product's
 * operands. */
void use_step_rows(recurrence *r, const wk_tensor *matrices, int64_t step, int64_t first);

/* Launches a phase of a step with args.product, in which each unit has `unit_rows` rows. */
void launch_phase(recurrence *r, const shader *code, uint32_t phase, int64_t unit_rows);

/* Launches that need no product and no cell. */
void launch_over_sequences(const recurrence *r, const shader *code, int64_t threads);

#endif
