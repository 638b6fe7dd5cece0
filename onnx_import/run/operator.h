/* Operators: how each ONNX node is computed with wick's ops, at each version.
 *
 * An operator runs at every call of the model, in a scope of its own, and may be traced. It never
 * writes to an input, other than a running statistic. A failure records an error, to which the
 * importer adds the node's name. After it the getters here give their fallbacks and wick's ops do
 * nothing, so an operator needs to check only what it dereferences or uses as an index.
 *
 * The file cannot be trusted: an input may have any rank and dtype, and an attribute any value.
 *
 * Any size may be dynamic, so operators compute with extents, also where a size comes as an input.
 * What they read as a plain number, by wk_size or int_input, an export refuses unless it is fixed.
 */
#ifndef ONNX_IMPORT_RUN_OPERATOR_H
#define ONNX_IMPORT_RUN_OPERATOR_H

#include <wick/activation.h>
#include <wick/arithmetic.h>
#include <wick/attention.h>
#include <wick/autograd.h>
#include <wick/compare.h>
#include <wick/control.h>
#include <wick/conv.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/distribution.h>
#include <wick/dynamic.h>
#include <wick/index.h>
#include <wick/loss.h>
#include <wick/math.h>
#include <wick/matmul.h>
#include <wick/norm.h>
#include <wick/onnx_import.h>
#include <wick/pad.h>
#include <wick/pool.h>
#include <wick/random.h>
#include <wick/recurrent.h>
#include <wick/reduce.h>
#include <wick/resample.h>
#include <wick/scan.h>
#include <wick/shape.h>
#include <wick/softmax.h>
#include <wick/sort.h>
#include <wick/text.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/op.h"
#include "libtensor/ops/creation.h"

enum {
    OPERATOR_SLOTS = 12
};

typedef enum import_mode {
    MODE_AS_WRITTEN, /* neither wk_train nor wk_eval was called: the node itself says */
    MODE_TRAINING,
    MODE_EVAL
} import_mode;

typedef struct import_call {
    const struct onnx_operator *row;
    const struct import_node *node;
    const struct graph_run *run;
    int opset;        /* of the node's domain, in the graph or function that the node is in */
    import_mode mode; /* for a row that `follows_mode` */

    /* Both have at least OPERATOR_SLOTS entries, whatever the counts are. An absent input is NULL.
     * The operator sets each output that wants_output, and may set others. One may be an input as
     * it is, but not a wk_scalar: see typed_scalar. */
    wk_tensor *const *inputs;
    wk_tensor **outputs;
    int input_count, output_count;
} import_call;

/* Sets of inputs. Bit 31 stands for all from there on. */
#define INPUT(index) (1U << (index))
#define INPUTS_FROM(index) (~0U << (index))
#define ALL_INPUTS (~0U)

static inline bool is_in_set(unsigned inputs, int index)
{
    return inputs >> (index < 31 ? index : 31) & 1;
}

enum {
    VARIADIC = -1
};

/* A table ends with {0}, and is listed in operators/tables.def. Of a type's rows, the newest at or
 * below the node's opset is used: {"Gemm", 1, import_gemm, 2, .weights = ALL_INPUTS}. */
typedef struct onnx_operator {
    const char *type;
    int since_opset;
    void (*run)(import_call *call); /* NULL: it is unsupported from this opset on */

    /* The first so many inputs are never NULL. With VARIADIC none is, and there is at least one. */
    int required_inputs;

    /* What becomes of a floating constant that reaches an input. */
    unsigned weights;    /* a parameter, as for Conv, MatMul, Gather's table and PRelu's slope */
    unsigned operands;   /* the same unless it is one number or a mask, as for Add and Mul */
    unsigned passes_on;  /* what the outputs' readers make of it, as for Transpose and Concat */
    unsigned statistics; /* a buffer, which the operator may update in place in MODE_TRAINING */
    unsigned quantized;  /* a buffer that never trains: levels, a scale or a zero point */

    bool follows_mode; /* the node becomes a child module, whose mode it gets in `mode` */

    /* Inputs that may be more than a tensor of one of wick's dtypes. */
    unsigned containers; /* a sequence or an empty optional: see container.h */
    unsigned nibbles;    /* a constant of 4-bit integers, which comes as one of 8-bit integers */

    /* Operators outside the default domain grow within one version. So their rows say what `run`
     * knows, and a node that has more is unsupported. */
    int optional_inputs;
    const char *attributes; /* names with spaces between them */

    /* For rows that share one `run`. */
    union {
        wk_tensor *(*unary)(wk_tensor *x);
        wk_tensor *(*binary)(wk_tensor *a, wk_tensor *b);
        const void *details;
        int variant;
    };
} onnx_operator;

/* Each domain counts its opsets for itself. wick has no operators of DOMAIN_OTHER. */
typedef enum operator_domain {
    DOMAIN_ONNX,
    DOMAIN_ML,
    DOMAIN_MICROSOFT,
    DOMAIN_OTHER,
    DOMAIN_COUNT
} operator_domain;

operator_domain domain_named(const char *name);

/* The newest opset of a domain that wick knows. */
int highest_opset(operator_domain domain);

/* The row for a type, or NULL. */
const onnx_operator *find_operator(operator_domain domain, const char *type, int opset);

/* The `run` of a row that is its `unary` function of the first input. */
void import_unary(import_call *call);

/* The first output of an operator of the default domain, for the attributes of this call's node. */
wk_tensor *standard_result(const import_call *call, const char *type, int opset, wk_tensors inputs);

/* Whether the node names output `index`. */
bool wants_output(const import_call *call, int index);

/* Fails with WK_ERROR_UNSUPPORTED: the node is valid, but wick cannot compute it. */
void refuse_node(const import_call *call, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* Refuses the node if it has input `index`, whose name is `name`. */
void refuse_input(const import_call *call, int index, const char *name);

/* Refuses the node if it gives an integer attribute a value other than 0. */
void refuse_flag(const import_call *call, const char *name);

/* ONNX's number for the element type in which the file stores input `index`, if that is a constant,
 * and else 0. */
int64_t stored_input_type(const import_call *call, int index);

/* Attributes -------------------------------------------------------------------------------------
 * One of another type than was asked for is an error. What they point to lives as long as the
 * model. */

typedef struct int_list {
    const int64_t *items;
    int64_t count;
} int_list;

typedef struct real_list {
    const float *items;
    int64_t count;
} real_list;

typedef struct string_list {
    const char *const *items;
    int64_t count;
} string_list;

bool has_attribute(const import_call *call, const char *name);

/* The same, but a missing one is an error. */
bool require_attribute(const import_call *call, const char *name);

int64_t int_attribute(const import_call *call, const char *name, int64_t fallback);
double real_attribute(const import_call *call, const char *name, double fallback);
const char *string_attribute(const import_call *call, const char *name, const char *fallback);
wk_dims dims_attribute(const import_call *call, const char *name, wk_dims fallback);

/* These are empty, or NULL, if the attribute is missing. */
int_list ints_attribute(const import_call *call, const char *name);
real_list reals_attribute(const import_call *call, const char *name);
string_list strings_attribute(const import_call *call, const char *name);
wk_tensor *tensor_attribute(const import_call *call, const char *name);

/* The place of a string attribute among names, of which the first is the default, as in
 * choice_attribute(call, "mode", CHOICES("constant", "edge")). Another is refused, and gives 0. */
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
int choice_attribute(const import_call *call, const char *name, const char *const *choices);

/* A dtype by its number in ONNX. One that wick lacks is refused. */
wk_dtype dtype_attribute(const import_call *call, const char *name, wk_dtype fallback);

/* The dtype of a result for which the node names one, which wk_module_to may have widened. An
 * operator that uses this is listed in conversion.c. */
wk_dtype named_result_dtype(const import_call *call, wk_dtype named);

/* An axis from -rank to rank - 1, as an index from 0. Another is an error, and gives 0. */
int checked_axis(int64_t axis, int rank);

/* checked_axis of an integer attribute. */
int axis_attribute(const import_call *call, const char *name, int64_t fallback, int rank);

/* Inputs that hold sizes -------------------------------------------------------------------------
 * An absent one gives the fallback, and so does an error. */

extent extent_input(const import_call *call, int index, extent fallback); /* of one element */
extents extents_input(const import_call *call, int index, extents fallback);

typedef struct extent_list {
    const extent *items;
    int64_t count;
} extent_list;

/* A list of any length, in the current scope: the attribute `name` before the opset `moved_at`, and
 * input `index` from then on. It is empty if that is absent. */
extent_list extents_attribute_or_input(const import_call *call, const char *name, int index,
                                       int moved_at);

/* Inputs that are read on the host ----------------------------------------------------------------
 * An absent one gives the fallback, or an empty list. Lists belong to the current scope. */

int64_t int_input(const import_call *call, int index, int64_t fallback); /* of one element */
double real_input(const import_call *call, int index, double fallback);  /* likewise */
int_list ints_input(const import_call *call, int index);
real_list reals_input(const import_call *call, int index);
wk_dims dims_input(const import_call *call, int index, wk_dims fallback);

/* The attribute `name` before the opset `moved_at`, and input `index` from then on. */
int_list ints_attribute_or_input(const import_call *call, const char *name, int index,
                                 int moved_at);

/* A list of at most WK_MAX_DIMS integers. A longer one is an error, and gives none. */
wk_dims dims_of_list(int_list list);

/* Constants ----------------------------------------------------------------------------------- */

/* Lets any device take `x`, which an operator has just made on the CPU. */
wk_tensor *unplaced(wk_tensor *x);

/* A float32 vector. */
wk_tensor *real_vector(real_list list);

/* An int64 vector. */
wk_tensor *int_vector(int_list list);

#endif
