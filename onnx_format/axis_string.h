/* The names and axes of a graph's inputs or outputs, as wk_export_opts spells them. */
#ifndef ONNX_FORMAT_AXIS_STRING_H
#define ONNX_FORMAT_AXIS_STRING_H

#include "libtensor/base/arena.h"
#include "libtensor/base/text.h"

enum {
    UNSTATED = -1
};

typedef struct axis_spec {
    const char *name;                  /* NULL for a fixed axis */
    int64_t size, low, high, multiple; /* each may be UNSTATED */
} axis_spec;

typedef struct tensor_spec {
    const char *name;
    int rank; /* UNSTATED if there are no brackets */
    axis_spec axes[WK_MAX_DIMS];
} tensor_spec;

/* One spec for each of `count` tensors, in `memory`. `role` is "input" or "output", and names those
 * that `text`, which may be NULL, leaves out. */
tensor_spec *parse_signature(arena *memory, const char *text, const char *role, int count);

/* The specs that `text` holds, however many, whose number it stores in `count`. */
tensor_spec *parse_name_list(arena *memory, const char *text, const char *role, int *count);

/* Axes outside any brackets, as in "batch=1..8, time=1..512". */
axis_spec *parse_bounds(arena *memory, const char *text, int *count);

typedef struct name_pair {
    const char *left, *right;
} name_pair;

/* Names of inputs and outputs, as in "h=next_h, c=next_c". */
name_pair *parse_state_pairs(arena *memory, const char *text, int *count);

/* Appends a name so that it is read back as it is. */
void append_quoted_name(text_builder *text, const char *name);

/* Checks the rank and the fixed sizes that `spec` states. */
bool check_spec_fits(const tensor_spec *spec, wk_dims shape);

#endif
