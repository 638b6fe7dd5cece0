"""The C sample table, and exporting its rows."""

import ctypes
import re

from wick_api import WickError, wk

USUAL_SIZES = (3, 6)


class Sample:
    def __init__(self, index):
        self.row = wk.sample_at(index)
        self.name = self.row.contents.name.decode()
        self.spec = self.row.contents.inputs.decode()
        self.is_random = bool(self.row.contents.flags & wk.constants["SAMPLE_RANDOM"])
        shapes = [
            shape.split(",") if shape else [] for shape in re.findall(r"\[(.*?)\]", self.spec)
        ]
        self.has_dynamic_axes = any(size in ("n", "m") for shape in shapes for size in shape)
        self.signature = ", ".join(f"x{i}[{', '.join(shape)}]" for i, shape in enumerate(shapes))

    def __str__(self):
        return f"{self.name} {self.spec}"

    def inputs(self, sizes=USUAL_SIZES):
        return wk.sample_inputs(self.row, wk.FLOAT32, *sizes)

    def run(self, inputs):
        return wk.sample_forward(inputs, self.row)

    def export(self, path, opset, dynamic):
        """Returns None, or the message with which the export was refused."""
        function = ctypes.cast(wk.raw("sample_forward"), ctypes.c_void_p)
        signature = self.signature if dynamic else None
        try:
            wk.export_onnx_function(
                function, self.row, self.inputs(), path, opset=opset, inputs=signature
            )
        except WickError as error:
            return str(error)
        return None


SAMPLES = [Sample(index) for index in range(wk.sample_count())]
