"""The conformance data of onnx, and the cases in it that wick does not pass."""

import functools
from pathlib import Path

import onnx
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}

RANDOM = "the output is random"
NO_IMAGES = "ImageDecoder is unsupported"
CORNERS = "ONNX Runtime and PyTorch put the corners at the ends of the result, and so does wick"

# Every plain case that fails, with the reason.
FAILING = {
    "test_bernoulli": RANDOM,
    "test_bernoulli_double": RANDOM,
    "test_bernoulli_double_expanded": RANDOM,
    "test_bernoulli_expanded": RANDOM,
    "test_bernoulli_seed": RANDOM,
    "test_bernoulli_seed_expanded": RANDOM,
    "test_image_decoder_decode_bmp_rgb": NO_IMAGES,
    "test_image_decoder_decode_jpeg2k_rgb": NO_IMAGES,
    "test_image_decoder_decode_jpeg_bgr": NO_IMAGES,
    "test_image_decoder_decode_jpeg_grayscale": NO_IMAGES,
    "test_image_decoder_decode_jpeg_rgb": NO_IMAGES,
    "test_image_decoder_decode_png_rgb": NO_IMAGES,
    "test_image_decoder_decode_pnm_rgb": NO_IMAGES,
    "test_image_decoder_decode_tiff_rgb": NO_IMAGES,
    "test_image_decoder_decode_webp_rgb": NO_IMAGES,
    "test_maxunpool_export_with_output_shape": "its indices do not count through output_shape",
    "test_resize_downsample_scales_cubic_align_corners": CORNERS,
    "test_resize_downsample_scales_linear_align_corners": CORNERS,
    "test_training_dropout": RANDOM,
    "test_training_dropout_default": RANDOM,
    "test_training_dropout_default_mask": RANDOM,
    "test_training_dropout_mask": RANDOM,
}


@functools.cache
def is_plain(case):
    """Whether it has only the default domain, and takes and gives tensors that NumPy has."""
    model = onnx.load(case / "model.onnx")
    values = [*model.graph.input, *model.graph.output]
    return all(node.domain in ("", "ai.onnx") for node in model.graph.node) and all(
        value.type.tensor_type.elem_type in PLAIN_TYPES for value in values
    )


@functools.cache
def cases_of(folder):
    return sorted(path.parent for path in (DATA / folder).glob("*/model.onnx"))


def read_tensors(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)
    ]


NODE_CASES = [case for case in cases_of("node") if is_plain(case)]
PASSING_CASES = [case for case in NODE_CASES if case.name not in FAILING]
