"""The C sample table, and exporting its rows."""

import re

from python_models import module_of, with_gradients
from wick_api import WickError, wk

USUAL_SIZES = (3, 6)
BOUND = 64


class Sample:
    def __init__(self, index):
        self.index = index
        self.row = wk.sample_at(index)
        self.name = self.row.contents.name.decode()
        self.spec = self.row.contents.inputs.decode()
        self.is_random = bool(self.row.contents.flags & wk.constants["SAMPLE_RANDOM"])
        shapes = [
            shape.split(",") if shape else [] for shape in re.findall(r"\[(.*?)\]", self.spec)
        ]
        self.dynamic_dims = [
            [dim for dim, size in enumerate(shape) if size in ("n", "m")] for shape in shapes
        ]
        self.has_dynamic_axes = any(self.dynamic_dims)
        self.signature = ", ".join(f"x{i}[{', '.join(shape)}]" for i, shape in enumerate(shapes))

    def __str__(self):
        return f"{self.name} {self.spec}"

    def inputs(self, sizes=USUAL_SIZES):
        return wk.sample_inputs(self.row, wk.FLOAT32, *sizes)

    def run(self, inputs):
        return wk.sample_forward(inputs, self.row)

    def export(self, path, opset, dynamic, sizes=USUAL_SIZES):
        """Returns None, or the message with which the export was refused."""
        model = module_of(lambda *inputs: self.run(list(inputs)))
        signature = self.signature if dynamic else None
        try:
            wk.export_onnx(model, self.inputs(sizes), path, opset=opset, inputs=signature)
        except WickError as error:
            return str(error)
        return None


class BehindSlice(Sample):
    """The sample sees only the last BOUND items along each dynamic axis."""

    def run(self, inputs):
        sliced = list(inputs)
        for i, dims in enumerate(self.dynamic_dims):
            for dim in dims:
                sliced[i] = wk.slice(sliced[i], dim, -BOUND, wk.END, 1)
        return super().run(sliced)


class WithGradients(Sample):
    def run(self, inputs):
        return with_gradients(lambda *leaves: Sample.run(self, list(leaves)), inputs)


SAMPLES = [Sample(index) for index in range(wk.sample_count())]
