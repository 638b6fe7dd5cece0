"""Handles and arguments with which public functions succeed, for test_hardening.py to spoil.

Files are made in the current folder.
"""

import ctypes
import itertools
import os
from pathlib import Path

from PIL import Image
from python_models import as_callback
from wick_api import Handle, Tensor, wk

Dims, Tensors = wk.types["wk_dims"], wk.types["wk_tensors"]


def dims(*items, count=None):
    return Dims(items, len(items) if count is None else count)


def tensor(shape, dtype="FLOAT32"):
    return wk.ones(shape, dtype=getattr(wk, dtype))


def floats(*shape):
    return wk.requires_grad_(tensor(shape), True)


def integers(*shape):
    return tensor(shape, "INT64")


def recurrent_weights(gates):
    """The first layer's, followed by empty entries for any further layers that are asked for."""
    kind = wk.types["wk_recurrent_weights"]
    return (kind * 2000)(kind(floats(2 * gates, 2), floats(2 * gates, 2)))


def linear():
    return wk.nn_linear(2, 2)


def optimizer():
    return wk.sgd(wk.parameters(linear()), lr=0.1)


def table():
    Path("table.csv").write_text("weight,lr\n1,2\n3,4\n")
    return wk.read_csv("table.csv")


def callback(type_name, function):
    """It lives as long as the process, since wick may call it at any later time."""
    KEPT.append(wk.types[type_name](function))
    return KEPT[-1]


def bridge(name):
    return ctypes.cast(wk.raw(f"bridge_{name}"), ctypes.c_void_p)


def listed(*tensors):
    return wk.to_c(list(tensors), Tensors)


def state_of(function, owner):
    return wk.raw(function)(owner)


def with_own_state(function, owner):
    return [owner, state_of(function, owner)]


def stepped_optimizer():
    weight = floats(2)
    result = wk.adam([weight])
    wk.set_grad(weight, tensor((2,)))
    wk.step(result)
    return result


def schedule(owner=None):
    return wk.step_lr(owner or optimizer(), 1, 0.5)


def metrics():
    result = wk.metrics_new()
    wk.metrics_add(result, "weight", 0, 1)
    return result


def loader():
    return wk.loader_from_tensors([wk.ones((4, 2))], 2)


def checkpoint():
    result = wk.checkpoint_new()
    wk.checkpoint_put(result, "weight", wk.state_dict(linear()))
    wk.checkpoint_put_tensor(result, "lr", 1.0)
    wk.checkpoint_put_text(result, "0", "text")
    return result


def saved(save, value):
    save(value, "saved")
    return b"saved"


def file_of(contents):
    Path("saved").write_bytes(contents)
    return b"saved"


def onnx_file():
    wk.export_onnx(linear(), [floats(2, 2)], "saved", inputs="x[n, _]")
    return b"saved"


def onnx_bytes():
    contents = Path(os.fsdecode(onnx_file())).read_bytes()
    return [ctypes.create_string_buffer(contents, 4096), len(contents)]


def imported():
    return wk.import_onnx(onnx_file())


def adapted():
    result = linear()
    wk.lora_add(result, 1)
    return result


def adapter_folder():
    wk.lora_save(adapted(), "adapter")
    return b"adapter"


def images():
    os.makedirs("images/cat", exist_ok=True)
    for name in ("a.png", "b.jpg"):
        Image.new("RGB", (4, 4)).save(f"images/cat/{name}")
    return b"images"


def plan():
    return wk.plan_module(linear(), [wk.ones((2, 2))])


def training_arguments():
    model = linear()
    return [bridge("summed_output"), model, listed(wk.ones((2, 2))), wk.sgd(wk.parameters(model))]


def training_plan(**options):
    return wk.training_plan_new(*training_arguments(), **options)


def profile():
    result = wk.profile_start()
    wk.neg(tensor((2,)))
    wk.profile_stop(result)
    return result


def custom_op():
    return wk.custom_op_new("same", bridge("same_inputs"), bridge("same_inputs"), None, None)


def buffers():
    return wk.to_c([wk.data(tensor((2, 2)))], wk.signatures["wk_plan_run"][1][1])


def dynamic_plan():
    return wk.plan_module(linear(), [tensor((2, 2))], inputs="x[n=1..2, 2]")


def stateful_plan():
    return wk.plan_module(linear(), [tensor((2, 2))], inputs="x[n=1..2, 2]", state_count=1)


def plan_that_ran():
    result = plan()
    wk.plan_forward(result, [tensor((2, 2))])
    return result


def with_id(owner, register, hook):
    return [owner, register(owner, hook, None, None)]


def never(_state, _user):
    return wk.raw("wk_zeros_like")(tensor((), "BOOL"), None).value


def with_gradient(x):
    return [listed(wk.sum(x, (), False)), listed(x)]


KEPT = []
GRAD_HOOK = callback("wk_grad_hook", lambda grad, user: None)
POST_HOOK = callback("wk_step_post_hook", lambda owner, user: None)

HANDLE_MAKERS = {
    "wk_module": [
        linear,
        lambda: wk.nn_sequential([linear()]),
        lambda: wk.nn_lstm(2, 2),
        imported,
    ],
    "wk_optimizer": [optimizer],
    "wk_schedule": [schedule],
    "wk_grad_scaler": [lambda: wk.grad_scaler_new()],
    "wk_generator": [lambda: wk.generator_new(1)],
    "wk_checkpoint": [checkpoint],
    "wk_custom_op": [custom_op],
    "wk_file": [lambda: wk.file_create("file")],
    "wk_plan": [plan],
    "wk_training_plan": [training_plan],
    "wk_profile": [profile],
    "wk_trace": [lambda: wk.trace_module(linear(), [wk.ones((2, 2))])],
    "wk_metrics": [metrics],
    "wk_progress": [lambda: wk.progress_new("label", 2)],
    "wk_table": [table],
    "wk_loader": [loader],
    "wk_image_folder": [lambda: wk.image_folder_open(images())],
}

# Leading arguments that chance would not find.
KNOWN_ARGUMENTS = {
    "wk_device_open": lambda: [b"cpu"],
    "wk_lstm": lambda: [floats(2, 2, 2), None, None, integers(2), recurrent_weights(4)],
    "wk_gru": lambda: [floats(2, 2, 2), None, integers(2), recurrent_weights(3)],
    "wk_rnn": lambda: [floats(2, 2, 2), None, integers(2), recurrent_weights(1)],
    "wk_lstm_cell": lambda: [floats(2, 2), None, None, recurrent_weights(4)],
    "wk_gru_cell": lambda: [floats(2, 2), None, recurrent_weights(3)],
    "wk_rnn_cell": lambda: [floats(2, 2), None, recurrent_weights(1)],
    "wk_interpolate": lambda: [
        floats(2, 2, 2, 2),
        wk.options("wk_interpolate_opts", scale_factor=2),
    ],
    "wk_affine_grid": lambda: [floats(2, 2, 3), dims(2, 2, 2, 2)],
    **{
        f"wk_adaptive_{name}_dynamic": lambda axes=axes: [
            floats(*[2] * (1 + axes)),
            wk.shape_tensor(floats(2)),
        ]
        for axes in (1, 2, 3)
        for name in (f"avg_pool{axes}d", f"max_pool{axes}d", f"max_pool{axes}d_with_indices")
    },
    "wk_affine_grid_dynamic": lambda: [floats(2, 2, 3), wk.shape_tensor(floats(2, 2, 2, 2))],
    "wk_interpolate_dynamic": lambda: [floats(2, 2, 2, 2), wk.shape_tensor(floats(2, 2))],
    "wk_layer_norm_dynamic": lambda: [floats(2, 2), wk.shape_tensor(floats(2))],
    "wk_rms_norm_dynamic": lambda: [floats(2, 2), wk.shape_tensor(floats(2))],
    "wk_randint_dynamic": lambda: [wk.scalar_int(0), wk.scalar_int(2), wk.shape_tensor(floats(2))],
    "wk_block_linear": lambda: [floats(2, 16), tensor((2, 1, 8), "UINT8"), tensor((2, 1))],
    "wk_dequantize_linear": lambda: [tensor((2,), "INT8"), floats(), tensor((), "INT8")],
    "wk_nll_loss": lambda: [floats(2, 2), integers(2)],
    "wk_ctc_loss": lambda: [floats(2, 2, 2), integers(2, 2), integers(2), integers(2)],
    "wk_permute": lambda: [floats(2, 2), dims(1, 0)],
    "wk_slice_scatter": lambda: [floats(2), floats(2), 0, 0, 2, 1],
    "wk_slice_dynamic": lambda: [floats(2), 0, integers(), integers(), integers()],
    "wk_narrow_dynamic": lambda: [floats(2), 0, integers(), integers()],
    "wk_unfold_dynamic": lambda: [floats(2), 0, integers(), integers()],
    "wk_slice_scatter_dynamic": lambda: [floats(2), floats(0), 0, *[integers()] * 3],
    "wk_roll_dynamic": lambda: [floats(2), integers(1), dims(0)],
    "wk_eye_dynamic": lambda: [integers(), integers()],
    "wk_one_hot_dynamic": lambda: [integers(2), wk.scalar_int(2)],
    "wk_cond": lambda: [tensor((), "BOOL"), bridge("same_tensors"), bridge("same_tensors")],
    "wk_while": lambda: [callback("wk_predicate", never), bridge("same_tensors")],
    "wk_scan": lambda: [bridge("same_tensors"), None, listed(floats(2)), listed(floats(2, 2))],
    "wk_arange_dynamic": lambda: [integers(), integers(), integers()],
    "wk_strided_data": lambda: [tensor((2,)), Dims()],
    "wk_lerp_": lambda: [tensor((2,)), floats(2), floats(2)],
    "wk_bitwise_left_shift_": lambda: [integers(2), integers(2)],
    "wk_bitwise_right_shift_": lambda: [integers(2), integers(2)],
    "wk_from_dlpack": lambda: [wk.to_dlpack(tensor((2,)))],
    "wk_set_autocast": lambda: [wk.BFLOAT16],
    "wk_tensor_list": lambda: [(Tensor * 4096)(floats(2)), 1],
    "wk_module_list": lambda: [(Handle * 4096)(linear()), 1],
    "wk_check_handle": lambda: [tensor((2,)), b"wk_tensor"],
    "wk_set_isa": lambda: [wk.isa().encode()],
    "wk_autograd_grad": lambda: with_gradient(floats(2)),
    "wk_register_hook": lambda: [floats(2), GRAD_HOOK],
    "wk_register_post_accumulate_grad_hook": lambda: [floats(2), GRAD_HOOK],
    "wk_remove_hook": lambda: with_id(floats(2), wk.register_hook, GRAD_HOOK),
    "wk_activation_checkpoint": lambda: [bridge("same_tensors")],
    "wk_gradcheck": lambda: [
        bridge("same_tensors"),
        None,
        listed(wk.requires_grad_(tensor((2,), "FLOAT64"), True)),
    ],
    "wk_custom_op_new": lambda: [b"same", bridge("same_inputs"), bridge("same_inputs")],
    "wk_register_symbolic": lambda: [
        custom_op(),
        7,
        callback("wk_symbolic_function", lambda *_: None),
    ],
    "wk_lora_save": lambda: [adapted(), b"adapter"],
    "wk_lora_load": lambda: [linear(), adapter_folder()],
    "wk_get_buffer": lambda: [wk.nn_batch_norm1d(2), b"running_mean"],
    "wk_set_buffer": lambda: [wk.nn_batch_norm1d(2), b"running_mean", tensor((2,))],
    "wk_get_gate": lambda: [wk.nn_lstm(2, 2), 0, 0, 1, 0],
    "wk_set_gate": lambda: [wk.nn_lstm(2, 2), 0, 0, 1, 0, tensor((2, 2))],
    "wk_load_state_dict": lambda: with_own_state("wk_state_dict", linear()),
    "wk_state_dict_differences": lambda: with_own_state("wk_state_dict", linear()),
    "wk_module_to": lambda: [linear(), wk.FLOAT64],
    "wk_register_forward_pre_hook": lambda: [linear(), bridge("same_inputs")],
    "wk_register_forward_hook": lambda: [linear(), bridge("same_outputs")],
    "wk_remove_forward_hook": lambda: with_id(
        linear(), wk.register_forward_hook, bridge("same_outputs")
    ),
    "wk_step_with": lambda: [optimizer(), callback("wk_closure", lambda _: floats().value)],
    "wk_register_step_pre_hook": lambda: [optimizer(), callback("wk_step_pre_hook", lambda *_: 0)],
    "wk_register_step_post_hook": lambda: [optimizer(), POST_HOOK],
    "wk_register_step_exchange_hook": lambda: [
        optimizer(),
        callback("wk_step_exchange_hook", lambda *_: None),
    ],
    "wk_register_step_commit_hook": lambda: [
        optimizer(),
        callback("wk_step_commit_hook", lambda *_: 0),
    ],
    "wk_remove_step_hook": lambda: with_id(optimizer(), wk.register_step_post_hook, POST_HOOK),
    "wk_optimizer_load_state_dict": lambda: with_own_state(
        "wk_optimizer_state_dict", stepped_optimizer()
    ),
    "wk_custom_optimizer": lambda: [
        listed(floats(2)),
        callback("wk_update_function", lambda *_: None),
    ],
    "wk_schedule_load_state_dict": lambda: with_own_state("wk_schedule_state_dict", schedule()),
    "wk_grad_scaler_load_state_dict": lambda: with_own_state(
        "wk_grad_scaler_state_dict", wk.grad_scaler_new()
    ),
    "wk_lambda_lr": lambda: [optimizer(), callback("wk_lr_function", lambda *_: 0.5)],
    "wk_sequential_lr": lambda: list(map(schedule, [optimizer()] * 2)),
    "wk_save_safetensors": lambda: [state_of("wk_state_dict", linear()), b"saved"],
    "wk_load_safetensors": lambda: [saved(wk.checkpoint_save, checkpoint())],
    "wk_safetensors_metadata": lambda: [saved(wk.checkpoint_save, checkpoint())],
    "wk_load_npy": lambda: [saved(wk.save_npy, tensor((2,)))],
    "wk_checkpoint_put": lambda: [checkpoint(), b"new", state_of("wk_state_dict", linear())],
    "wk_checkpoint_load": lambda: [saved(wk.checkpoint_save, checkpoint())],
    "wk_trace_function": lambda: [bridge("same_tensors")],
    "wk_plan_function": lambda: [bridge("same_tensors")],
    "wk_plan_set_size": lambda: [dynamic_plan(), b"n", 2],
    "wk_plan_set_state": lambda: [stateful_plan(), state_of("wk_plan_state", stateful_plan())],
    "wk_plan_output_shape": lambda: [plan_that_ran(), 0],
    "wk_plan_run": lambda: [plan(), buffers(), buffers()],
    "wk_plan_refresh": lambda: [plan(), state_of("wk_state_dict", linear())],
    "wk_training_plan_new": training_arguments,
    "wk_training_plan_measure": training_arguments,
    "wk_training_plan_run": lambda: [training_plan(), buffers(), buffers()],
    "wk_training_plan_run_backward": lambda: [training_plan(), buffers(), buffers()],
    "wk_training_plan_set_size": lambda: [training_plan(inputs="x[n=1..4, _]"), b"n", 3],
    "wk_export_onnx_function": lambda: [bridge("same_tensors")],
    "wk_import_onnx": lambda: [onnx_file()],
    "wk_inspect_onnx": lambda: [onnx_file()],
    "wk_import_onnx_from_memory": onnx_bytes,
    "wk_quantize": lambda: [linear(), listed(wk.randn((2, 2)))],
    "wk_quantize_report_of": lambda: [wk.quantize(linear(), [wk.randn((2, 2))])],
    "wk_read_csv": lambda: [file_of(b"weight,lr\n1,2\n3,4\n")],
    "wk_table_columns": lambda: [table(), (ctypes.c_int64 * 4096)(), 1],
    "wk_table_select": lambda: [table(), (ctypes.c_char_p * 4096)(b"lr"), 1],
    "wk_read_idx": lambda: [file_of(b"\0\0\x08\1\0\0\0\3abc")],
    "wk_read_image": lambda: [images() + b"/cat/a.png"],
    "wk_image_folder_open": lambda: [images()],
    "wk_loader_from_function": lambda: [2, bridge("sample")],
    "wk_loader_load_state_dict": lambda: with_own_state("wk_loader_state_dict", loader()),
    "wk_metrics_load_state_dict": lambda: with_own_state("wk_metrics_state_dict", metrics()),
}


class Late:
    """An argument that exists only within a callback, where `make` gets that one's handle."""

    def __init__(self, make=lambda handle: handle):
        self.make = make


def input_of(builder):
    return wk.raw("wk_onnx_input")(builder, 0)


def node_of(builder):
    return wk.raw("wk_onnx_add_node")(builder, b"Identity", input_of(builder), 1, None)


def op_that_calls(body, when):
    """`when` is 0 for its forward function, and 1 for its backward one."""
    calls = itertools.count()

    def function(x):
        if next(calls) == when:
            body(wk.bridge_context())
        return wk.neg(x)

    return wk.bridge_custom_op("op", as_callback(function))


def in_op(when):
    return lambda body: wk.backward(wk.custom_op_call(op_that_calls(body, when), [floats()])[0])


def in_symbolic(body):
    def symbolic(builder, _user):
        wk.raw("wk_onnx_set_output")(builder, 0, input_of(builder))
        body(builder)

    op = op_that_calls(None, -1)
    wk.register_symbolic(op, 7, callback("wk_symbolic_function", symbolic), None, None)
    module = wk.bridge_module(as_callback(lambda x: wk.custom_op_call(op, [x])))
    wk.export_onnx(module, [floats(2)], "saved")


# What runs the callback in which a function is valid, and the leading arguments there.
IN_CALLBACKS = {
    "wk_save_for_backward": (in_op(0), [Late()]),
    "wk_saved_tensors": (in_op(1), [Late()]),
    "wk_needs_input_grad": (in_op(0), [Late()]),
    "wk_onnx_opset": (in_symbolic, [Late()]),
    "wk_onnx_input": (in_symbolic, [Late()]),
    "wk_onnx_constant": (in_symbolic, [Late()]),
    "wk_onnx_add_node": (
        in_symbolic,
        [Late(), b"Neg", Late(lambda builder: (Handle * 4096)(input_of(builder))), 1],
    ),
    "wk_onnx_set_output": (in_symbolic, [Late(), 0, Late(input_of)]),
    "wk_onnx_node_output": (in_symbolic, [Late(node_of)]),
} | {
    f"wk_onnx_set_{kind}": (in_symbolic, [Late(node_of)])
    for kind in ("int", "float", "string", "tensor", "ints", "floats")
}
