/* What an op is. Its kernel, derivative and symbolic are rows in other tables, found by its
 * address. docs/adding-an-op.md walks through an example. */
#ifndef LIBTENSOR_DISPATCH_OP_H
#define LIBTENSOR_DISPATCH_OP_H

#include "libtensor/tensor/extent.h"

typedef struct op_call op_call;

typedef enum attr_kind {
    ATTR_BOOL,
    ATTR_INT,
    ATTR_INT64,
    ATTR_REAL,
    ATTR_DIMS,
    ATTR_EXTENT,
    ATTR_EXTENTS
} attr_kind;

/* A field of an op's attribute struct, so that a trace can compare and print it. Attributes are
 * plain values: bool, int or an enum, int64_t, double, wk_dims, extent, extents. A size is an
 * extent, so that it can be dynamic. */
typedef struct attr_field {
    const char *name;
    size_t offset;
    attr_kind kind;
} attr_field;

// clang-format off
#define ATTR(type, field)                                                                          \
    {#field, offsetof(type, field),                                                                \
     _Generic(((type *)0)->field, bool: ATTR_BOOL, int: ATTR_INT, unsigned: ATTR_INT,              \
              int64_t: ATTR_INT64, double: ATTR_REAL, wk_dims: ATTR_DIMS,                          \
              extent: ATTR_EXTENT, extents: ATTR_EXTENTS)}

/* In an op_def: ATTRS(slice_attrs, ATTR(slice_attrs, dim), ...), with every field listed. */
#define ATTRS(type, ...) .attrs_size = sizeof(type), .fields = (const attr_field[]){__VA_ARGS__, {0}}
// clang-format on

enum {
    OP_RANDOM = 1 << 0,          /* equal inputs give different outputs, so it is never folded */
    OP_SHAPE_FROM_DATA = 1 << 1, /* the shape of an output depends on an input's values */
    OP_SHAPES_ONLY = 1 << 2,     /* it reads its inputs' shapes, and none of their values */
    OP_UNOBSERVED = 1 << 3,    /* a fused backward or update, which only a plan's trace may hold */
    OP_TO_FLOATING = 1 << 4,   /* elementwise: integer and bool operands become float32 */
    OP_GIVES_BOOL = 1 << 5,    /* elementwise: the result is bool */
    OP_WIDE_NUMBERS = 1 << 6,  /* binary: a float32 scalar can meet halves unrounded */
    OP_VIEW_OR_COPY = 1 << 7,  /* strides decide whether the result is a view */
    OP_AUTOCAST_HALF = 1 << 8, /* autocast gives it inputs of the half type */
    OP_AUTOCAST_FLOAT32 = 1 << 9, /* or of float32: see dispatch/casting.h */
    OP_TRANSFERS = 1 << 10,       /* it copies its last input, which may be on another device */
};

typedef struct op_def {
    const char *name;
    unsigned flags;
    unsigned dtypes;         /* those that its first input may have; 0 allows all */
    unsigned updated_inputs; /* bits for the inputs that an OP_UNOBSERVED kernel changes */
    unsigned carried_inputs; /* bits for inputs that no result depends on, and that export names */
    unsigned spent_inputs;   /* bits for those that a plan may write the first output over */
    size_t attrs_size;
    const attr_field *fields;

    /* Checks inputs and attributes, and describes each output with the functions below. A plan
     * calls it again at other sizes, so it has every check that those could fail, and allocates
     * nothing. */
    bool (*infer)(op_call *call);

    /* Under a trace, after infer: says which extents the outputs have, from those of the inputs and
     * attributes. What it leaves as it is, or all if there is no rule, is taken to be a dynamic
     * size of its own. That is always safe, but it equals no other size and has no axis's name. */
    void (*size_rule)(const op_call *call, extents *outputs);

    /* For an op that can make a view: the value of inputs[0] once the view holds `value`, written
     * in ops. The call has no outputs. */
    wk_tensor *(*write_back)(const op_call *call, wk_tensor *value);

    /* For an op that the user defines, which has no infer and no kernel: the handle that keeps this
     * struct alive, and its rows for the exporter, without which a trace sees the ops inside it. */
    void *owner;
    void *symbolics;
} op_def;

struct op_call {
    const op_def *op;
    const void *attrs;
    wk_tensor *const *inputs; /* an optional one may be NULL */
    wk_tensor **outputs;      /* infer may leave an unwanted one NULL */
    int input_count, output_count;
    const wk_tensor *overwritten; /* the result is about to be written into this, or NULL */
    const wk_tensor *spent;       /* see apply_over */
    wk_device device;             /* of the outputs */
    bool has_device;              /* the caller chose that, and not the inputs */
    bool skips_kernel;            /* the outputs are to be hollow */
    void *traced;                 /* the tracer's, between its two looks at the call */
    wk_tensor *room;              /* a plan's: the outputs are described here, and are no handles */

    /* For the kernel: see libtensor/dispatch/kernel.h. */
    const struct kernel *kernel;
    size_t packed_size, scratch_size;
    void *packed, *scratch;
    bool packs_once; /* a plan has filled `packed` already, for all its runs */
    bool sizes_vary; /* between those runs, so the packed form must follow the weights alone */
    wk_dtype packed_dtype; /* if `prepare` sets a half type, the plan narrows `packed` to it */
    uint64_t widened;      /* the half operands that the kernel sees as float32 */
};

/* Output `index` is a new contiguous tensor. The tensor_order functions can then reorder it. */
wk_tensor *describe_output(op_call *call, int index, wk_dtype dtype, wk_dims shape);

/* The same with the shape of `model`, and its order in memory. */
wk_tensor *describe_output_like(op_call *call, int index, wk_dtype dtype, const wk_tensor *model);

/* Output 0 is `x` with `source` written into it. It has x's order in memory, or source's where x
 * is one repeated value and so has none, as the zeros of a gradient are. */
wk_tensor *describe_written(op_call *call, const wk_tensor *x, const wk_tensor *source);

/* The only output is a view that starts `offset` elements after inputs[0]. No kernel runs. */
bool describe_view(op_call *call, wk_dims shape, const int64_t *strides, int64_t offset);

/* The size rule of an op whose outputs all have the shape of its first input. */
void sizes_like_input(const op_call *call, extents *outputs);

/* For the infer of an op whose shape comes from the values of `x`. While is_speculating, it passes
 * a hollow tensor too, and the op then takes any shape that it could have. */
bool check_has_values(const wk_tensor *x);

/* Checks that name a tensor by its role, as in "the weight". Those of NULL tensors pass. */
bool check_dtype_in(const wk_tensor *x, unsigned allowed, const char *role);
bool check_same_dtype(const wk_tensor *x, const wk_tensor *input, const char *role);
bool check_rank(const wk_tensor *x, int lowest, int highest, const char *role);
bool check_shape(const wk_tensor *x, wk_dims shape, const char *role);
bool check_same_shape(const wk_tensor *x, const wk_tensor *model, const char *role);

#endif
