#include "tests/support/bridge.h"

static wk_tensors call_python(const python_forward *forward, wk_tensors inputs)
{
    wk_tensors outputs = {0};
    (*forward)(inputs, &outputs);
    return outputs;
}

static wk_tensors module_forward(wk_module *self, wk_tensors inputs)
{
    return call_python(wk_module_state(self), inputs);
}

wk_module *bridge_module(python_forward forward)
{
    wk_module *self = wk_module_new("Python", sizeof forward,
                                    WK_OPTS(wk_module_opts, .forward_multi = module_forward));
    if (self)
        *(python_forward *)wk_module_state(self) = forward;
    return self;
}

static wk_op_context *last_context;

wk_op_context *bridge_context(void)
{
    return last_context;
}

static wk_tensors op_function(wk_op_context *context, wk_tensors inputs, void *forward)
{
    last_context = context;
    return call_python(forward, inputs);
}

wk_custom_op *bridge_custom_op(const char *name, python_forward forward)
{
    python_forward *stored = wk_keep(wk_handle_new(sizeof forward, NULL));
    if (stored)
        *stored = forward;
    return wk_custom_op_new(name, op_function, op_function, stored, wk_release);
}

static wk_tensors call_first(wk_tensors inputs, void *callbacks)
{
    return call_python(callbacks, inputs);
}

static wk_tensors call_second(wk_tensors inputs, void *callbacks)
{
    return call_python((python_forward *)callbacks + 1, inputs);
}

static wk_tensor *ask_first(wk_tensors state, void *callbacks)
{
    wk_tensors answer = call_first(state, callbacks);
    return answer.count > 0 ? answer.items[0] : NULL;
}

wk_tensors bridge_cond(wk_tensor *condition, python_forward if_true, python_forward if_false,
                       wk_tensors inputs)
{
    python_forward callbacks[] = {if_true, if_false};
    return wk_cond(condition, call_first, call_second, (void *)callbacks, inputs);
}

wk_tensors bridge_while(python_forward goes_on, python_forward body, wk_tensors state,
                        const wk_while_opts *opts)
{
    python_forward callbacks[] = {goes_on, body};
    return wk_while(ask_first, call_second, (void *)callbacks, state, opts);
}

wk_tensors bridge_scan(python_forward body, wk_tensors state, wk_tensors sequences,
                       const wk_scan_opts *opts)
{
    return wk_scan(call_first, (void *)&body, state, sequences, opts);
}

wk_tensors bridge_same_tensors(wk_tensors inputs, void *user)
{
    (void)user;
    return inputs;
}

wk_tensors bridge_summed_output(wk_tensors inputs, void *module)
{
    return WK_TENSORS(wk_sum(wk_forward(module, wk_tensor_at(inputs, 0)), WK_NO_DIMS, false));
}

wk_tensors bridge_same_inputs(void *owner, wk_tensors inputs, void *user)
{
    (void)owner, (void)user;
    return inputs;
}

wk_tensors bridge_same_outputs(wk_module *module, wk_tensors inputs, wk_tensors outputs, void *user)
{
    (void)module, (void)inputs, (void)user;
    return outputs;
}

wk_tensors bridge_sample(int64_t index, void *user)
{
    (void)user;
    return WK_TENSORS(wk_scalar_int(index));
}
