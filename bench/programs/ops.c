/* wick's side of the op sweep. wick_ops.py compiles it together with a function for each
 * expression, so that no call through Python falls inside wick's times. */
#include <string.h>
#include <wick/wick.h>

enum {
    MOST_OPERANDS = 8
};

typedef wk_tensor *expression(wk_tensor *const *operands);

void begin_case(expression *chosen);
void add_operand(const void *data, const char *dtype_name, int rank, const int64_t *sizes,
                 bool requires_grad);
void evaluate(double *values, int64_t count);
void repeat(int64_t count);
void end_case(void);

static struct {
    wk_scope *scope;
    expression *function;
    wk_tensor *operands[MOST_OPERANDS], *leaves[MOST_OPERANDS];
    int operand_count, leaf_count;
    wk_tensor *result, *grad;
} current;

void begin_case(expression *chosen)
{
    memset(&current, 0, sizeof current);
    current.scope = wk_scope_open();
    current.function = chosen;
}

void add_operand(const void *data, const char *dtype_name, int rank, const int64_t *sizes,
                 bool requires_grad)
{
    wk_dtype dtype = WK_BOOL;
    while (dtype < WK_FLOAT64 && strcmp(wk_dtype_name(dtype), dtype_name) != 0)
        dtype++;
    wk_dims shape = {.count = rank};
    memcpy(shape.items, sizes, (size_t)rank * sizeof *sizes);
    wk_tensor *x = wk_from_array(data, dtype, shape, NULL);
    current.operands[current.operand_count++] = x;
    if (requires_grad)
        current.leaves[current.leaf_count++] = wk_requires_grad_(x, true);
}

/* Stores the result, and keeps it for the backward passes. */
void evaluate(double *values, int64_t count)
{
    current.result = current.function(current.operands);
    wk_to_array(current.result, values, WK_FLOAT64, count);
    if (current.leaf_count > 0) /* in the result's layout, as in PyTorch */
        current.grad = wk_normal_(wk_clone(wk_detach(current.result)), 0, 1, NULL);
}

static void run_backward(void)
{
    wk_tensors results = {&current.result, 1}, grads = {&current.grad, 1};
    wk_autograd_backward(results,
                         WK_OPTS(wk_backward_opts, .grad_outputs = grads, .retain_graph = true));
    for (int i = 0; i < current.leaf_count; i++)
        wk_clear_grad(current.leaves[i]);
}

/* Runs the expression, or its backward pass if it has one. Each result is freed at once, as Python
 * frees it. */
void repeat(int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        wk_scope *scope = wk_scope_open();
        if (current.grad)
            run_backward();
        else
            current.function(current.operands);
        wk_scope_close(scope);
    }
}

void end_case(void)
{
    wk_scope_close(current.scope);
}
