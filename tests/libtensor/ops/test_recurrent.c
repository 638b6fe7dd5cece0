#include <math.h>

#include "tests/support/test.h"

#define WITH(...) WK_OPTS(wk_recurrent_opts, __VA_ARGS__)

static wk_tensor *zeros(wk_dims shape)
{
    return wk_zeros(shape, NULL);
}

static wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

TEST(bad_inputs_are_named)
{
    wk_module *lstm = wk_nn_lstm(3, 4, NULL);
    wk_tensor *x = zeros(WK_DIMS(5, 2, 3));
    wk_forward(lstm, zeros(WK_DIMS(5, 2, 7)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the input has 7 features, and weight_ih [16, 3] expects 3");
    wk_forward(lstm, zeros(WK_DIMS(0, 2, 3)));
    ASSERT_ERROR(WK_ERROR_SHAPE, "no steps");
    wk_forward(lstm, wk_to(x, WK_FLOAT64));
    ASSERT_ERROR(WK_ERROR_DTYPE, "weight_hh");
    wk_forward_multi(lstm, WK_TENSORS(x, zeros(WK_DIMS(2, 2, 4))));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the state h [2, 2, 4] must start with 1");
    wk_forward_multi(lstm, WK_TENSORS(x, NULL, zeros(WK_DIMS(1, 3, 4))));
    ASSERT_ERROR(WK_ERROR_SHAPE, "a layer's c");
    wk_forward_multi(lstm, WK_TENSORS(x, NULL, NULL, INTEGERS(WK_DIMS(2), 5, 6)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "sequence 1 has the length 6, and the input has 5 steps");
    wk_forward_multi(lstm, WK_TENSORS(x, NULL, NULL, zeros(WK_DIMS(2))));
    ASSERT_ERROR(WK_ERROR_DTYPE, "int64 or int32");
    wk_gru(x, NULL, NULL, &(wk_recurrent_weights){.weight_ih = zeros(WK_DIMS(3, 3))}, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "weight_hh");
}

TEST(bad_options_are_named)
{
    wk_nn_lstm(3, 4, WITH(.proj_size = 4));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "must be below hidden_size");
    wk_nn_gru(3, 4, WITH(.peepholes = true));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "only an LSTM");
    wk_nn_rnn(3, 4, WITH(.num_layers = 0));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "num_layers is 0");
    wk_nn_rnn(3, 4, WITH(.clip = 0));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "clip is 0");
    wk_nn_rnn(3, 4, WITH(.activation.kind = (wk_activation_kind)12));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "12 is no kind of activation");
    wk_nn_gru_cell(3, 4, WITH(.direction = WK_BIDIRECTIONAL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "a cell is one layer");
}

/* With these weights h is the running sum of the inputs. */
LOOP_TEST(padding_reaches_no_output_and_no_gradient, 2)
{
    wk_tensor *weight = wk_requires_grad_(FLOATS(WK_DIMS(1, 1), 1), true),
              *one = FLOATS(WK_DIMS(1, 1), 1);
    const wk_recurrent_weights weights[] = {{weight, .weight_hh = one}, {weight, .weight_hh = one}};
    wk_tensor *x = wk_requires_grad_(FLOATS(WK_DIMS(2, 3, 1), 1, 2, NAN, NAN, INFINITY, NAN), true);
    wk_recurrent_result result =
        wk_rnn(x, wk_full(WK_DIMS(2, 2, 1), 10, NULL), INTEGERS(WK_DIMS(2), 2, 0), weights,
               WITH(.direction = WK_BIDIRECTIONAL, .batch_first = true,
                    .activation.kind = WK_ACTIVATION_AFFINE));
    ASSERT_VALUES(result.output, 11, 13, 13, 12, 0, 0, 0, 0, 0, 0, 0, 0);
    ASSERT_VALUES(result.h, 13, 0, 13, 0);
    wk_autograd_backward(WK_TENSORS(total(result.output)),
                         WK_OPTS(wk_backward_opts, .create_graph = _i));
    ASSERT_VALUES(wk_grad(x), 3, 3, 0, 0, 0, 0);
    ASSERT_VALUES(wk_grad(weight), 9);
}

TEST(a_gate_is_its_rows_of_the_parameter)
{
    wk_module *lstm = wk_nn_lstm(3, 2,
                                 WITH(.num_layers = 2, .direction = WK_BIDIRECTIONAL,
                                      .peepholes = true, .hidden_bias = false));
    wk_tensor *bias = wk_zero_(wk_detach(wk_get_parameter(lstm, "bias_ih_l1_reverse")));
    wk_set_gate(lstm, 1, WK_REVERSE, WK_GATE_FORGET, WK_GATE_BIAS_IH, wk_scalar(1));
    wk_set_gate(lstm, 1, WK_REVERSE, WK_GATE_CANDIDATE, WK_GATE_BIAS_IH, FLOATS(WK_DIMS(2), 2, 3));
    ASSERT_VALUES(bias, 0, 0, 1, 1, 2, 3, 0, 0);
    ASSERT_CLOSE(wk_get_gate(lstm, 0, WK_FORWARD, WK_GATE_OUTPUT, WK_GATE_PEEPHOLE),
                 wk_narrow(wk_get_parameter(lstm, "peephole_l0"), 0, 4, 2), 0);
    wk_module *gru = wk_nn_gru_cell(3, 2, NULL);
    ASSERT_CLOSE(wk_get_gate(gru, 0, WK_FORWARD, WK_GATE_UPDATE, WK_GATE_WEIGHT_HH),
                 wk_narrow(wk_get_parameter(gru, "weight_hh"), 0, 2, 2), 0);

    wk_get_gate(lstm, 0, WK_FORWARD, WK_GATE_INPUT, WK_GATE_BIAS_HH);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the LSTM has no input gate with a bias_hh");
    wk_get_gate(lstm, 0, WK_FORWARD, WK_GATE_RESET, WK_GATE_BIAS_IH);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no reset gate");
    wk_get_gate(lstm, 2, WK_FORWARD, WK_GATE_INPUT, WK_GATE_BIAS_IH);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no layer 2");
    wk_get_gate(gru, 0, WK_REVERSE, WK_GATE_RESET, WK_GATE_BIAS_IH);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "does not run in that direction");
    wk_get_gate(wk_nn_relu(), 0, WK_FORWARD, WK_GATE_RESET, WK_GATE_BIAS_IH);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "a ReLU has no gates");
}

TEST(a_call_that_is_not_recorded_gives_the_same_bits)
{
    wk_module *gru =
        wk_nn_gru(5, 19, WITH(.direction = WK_BIDIRECTIONAL, .linear_before_reset = false));
    wk_tensor *x = wk_randn(WK_DIMS(100, 13, 5), NULL), *recorded = wk_forward(gru, x);
    wk_set_grad_enabled(false);
    ASSERT_CLOSE(wk_forward(gru, x), recorded, 0);
}

/* Few rows meet the weights as they are, and many meet them packed. A recorded gradient is made of
 * plain ops. */
LOOP_TEST(few_sequences_give_what_they_give_among_many, 4)
{
    int64_t hidden = _i % 2 ? 64 : 51;
    wk_module *layer =
        _i < 2 ? wk_nn_gru(96, hidden, WITH(.linear_before_reset = _i))
               : wk_nn_lstm(96, hidden, WITH(.proj_size = 32, .direction = WK_BIDIRECTIONAL));
    wk_set_num_threads(2);
    for (int64_t steps = 1; steps <= 2; steps++) {
        wk_tensor *many = wk_randn(WK_DIMS(steps, 140, 96), NULL);
        wk_tensor *x = wk_requires_grad_(wk_clone(wk_narrow(many, 1, 0, 6 / steps)), true);
        wk_tensor *y = wk_forward(layer, x), *loss = total(wk_square(y));
        ASSERT_CLOSE(y, wk_narrow(wk_forward(layer, many), 1, 0, 6 / steps), 1e-5);
        wk_tensors inputs = WK_TENSORS(x, wk_get_parameter(layer, "weight_hh_l0"));
        wk_tensors plain = wk_autograd_grad(WK_TENSORS(loss), inputs,
                                            WK_OPTS(wk_backward_opts, .create_graph = true));
        wk_tensors fused = wk_autograd_grad(WK_TENSORS(loss), inputs, NULL);
        for (int i = 0; i < 2; i++)
            ASSERT_CLOSE(wk_tensor_at(fused, i), wk_tensor_at(plain, i), 1e-5);
    }
}

static void build_and_train(void *context)
{
    wk_module *lstm = wk_nn_lstm(2, 3, WITH(.num_layers = 2, .proj_size = 2, .dropout = 0.5));
    wk_set_gate(lstm, 0, WK_FORWARD, WK_GATE_FORGET, WK_GATE_BIAS_IH, wk_scalar(1));
    wk_tensor *loss = total(wk_forward(lstm, zeros(WK_DIMS(2, 1, 2))));
    wk_autograd_grad(WK_TENSORS(loss), wk_parameters(lstm),
                     WK_OPTS(wk_backward_opts, .create_graph = *(bool *)context));
}

LOOP_TEST(running_out_of_memory_is_an_error, 2)
{
    ck_assert_int_gt(fail_each_allocation(build_and_train, &(bool){_i}), 10);
}
