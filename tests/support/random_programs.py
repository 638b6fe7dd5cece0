"""Random programs of the inputs a[n, m], b[n, m, 3] and c[m].

A program is a list of steps, each of which adds a value to those before it. A step of control flow
has programs as its bodies, which see all those values and then their own inputs.
"""

import dataclasses
import functools
import os

import numpy as np
import program_steps as steps
from program_steps import BOUNDS, GUARDS, MASKS, PLAIN_KINDS, READS, WRITES, size, watch
from python_models import cond, scan, while_loop, with_gradients
from wick_api import WickError, from_numpy, wk

COUNT = int(os.environ.get("WICK_PROGRAMS", "400"))
SEED = os.environ.get("WICK_SEED", "0")
MOST_TRIPS = 20
DEEPEST = 3


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    x: int
    y: int
    dim: int = 0
    number: int = 0
    bodies: tuple = ()

    def apply(self, values):
        bodies = [functools.partial(last_value, body, list(values)) for body in self.bodies]
        result = STEPS[self.name](values[self.x], values[self.y], self.dim, self.number, *bodies)
        return steps.small(result)


def all_values(program, values):
    values = list(values)
    for step in program:
        values.append(step.apply(values))
    return values


def last_value(program, values, *inputs):
    return all_values(program, [*values, *inputs])[-1]


def run(program, inputs):
    """The inputs, which it may have written to, and its last values."""
    values = all_values(program, inputs)
    return values[:3] + values[3:][-4:]


def listing(program, first=3, indent=""):
    lines = []
    for i, step in enumerate(program, first):
        lines.append(f"{indent}v{i} = {step.name}(v{step.x}, v{step.y}, {step.dim}, {step.number})")
        for body in step.bodies:
            lines += [f"{indent}  given v{i}:", listing(body, i + 1, indent + "    ")]
    return "\n".join(lines)


def simpler_programs(program):
    """Each has one step that passes its input on, in place of what it did."""
    for i, step in enumerate(program):
        changed = [] if step.name == "same" else [Step("same", step.x, step.x)]
        for j, body in enumerate(step.bodies):
            for simpler in simpler_programs(body):
                bodies = (*step.bodies[:j], simpler, *step.bodies[j + 1 :])
                changed.append(dataclasses.replace(step, bodies=bodies))
        yield from ([*program[:i], other, *program[i + 1 :]] for other in changed)


@functools.lru_cache(256)
def arrays_for(sizes):
    """Eighths, whose sums are exact."""
    generator, (n, m) = np.random.default_rng(sizes), sizes
    shapes = [(n, m), (n, m, 3), (m,)]
    return [generator.integers(-16, 17, shape).astype("f4") / np.float32(8) for shape in shapes]


def inputs_for(sizes):
    return [from_numpy(array) for array in arrays_for(sizes)]


# Control flow. Each body takes one tensor and gives one.


def branch_on_size(x, y, d, k, *bodies):
    is_odd = wk.eq(wk.remainder(size(x, d), 2), 1)
    return cond(wk.gt(size(y, 0), BOUNDS[k]) if k % 3 else is_odd, *bodies, [x])[0]


def branch_on_values(x, y, d, k, *bodies):
    return cond(steps.mask(steps.average(y), 1 + k % 2), *bodies, [x])[0]


def loop_on_size(x, y, d, k, body):
    trips = wk.remainder(wk.add(size(y, 0), k), 4)
    first = [wk.zeros((), dtype=wk.INT64), x]
    return while_loop(lambda i, _: wk.lt(i, trips), lambda i, x: [wk.add(i, 1), body(x)], first)[1]


def loop_on_values(x, y, d, k, body):
    def goes_on(fuel, x):
        return wk.gt(wk.add(fuel, wk.minimum(steps.coarse(steps.average(x)), 1.0)), 0.0)

    first = [wk.full((), 1 + k % 2), x]
    return while_loop(goes_on, lambda fuel, x: [wk.sub(fuel, 1.0), body(x)], first)[1]


def scan_along(x, y, d, k, body):
    def trip(state, item):
        output = body(wk.add(state, item))
        return [wk.tanh(output), output]

    items = [x, wk.slice(x, d, -3, wk.END, 1), wk.slice(x, d, 0, wk.END, 1000)][k % 3]
    watch.require(lambda: wk.size(items, d) <= MOST_TRIPS)
    last, outputs = scan(trip, [steps.first_item(x, d)], [items], dim=d % wk.dim(x), reverse=k > 2)
    return wk.add(outputs, wk.unsqueeze(last, d)) if k % 2 else outputs


def gradient(x, y, d, k, body):
    return with_gradients(lambda leaf: [body(leaf)], [x])[-1]


def second_gradient(x, y, d, k, body):
    def slope(leaf):
        result = wk.sin(body(leaf))
        if not wk.requires_grad(result):
            return [wk.zeros_like(leaf)]
        options = {"grad_outputs": [result], "allow_unused": True, "create_graph": True}
        return [wk.autograd_grad([result], [leaf], **options)[0] or wk.zeros_like(leaf)]

    return with_gradients(slope, [x])[-1]


BRANCHES = {"branch_on_size": branch_on_size, "branch_on_values": branch_on_values}
LOOPS = {"loop_on_size": loop_on_size, "loop_on_values": loop_on_values}
CONTROL = BRANCHES | LOOPS | {"scan": scan_along}
GRADIENT = {"gradient": gradient, "second_gradient": second_gradient}
ALL_KINDS = [*PLAIN_KINDS, steps.SLICES, MASKS, GUARDS, CONTROL, CONTROL, GRADIENT, GRADIENT]
STEPS = {name: step for kind in [*ALL_KINDS, READS] for name, step in kind.items()}
STEPS["flat"] = lambda x, y, d, k: wk.flatten(x, 0, -1)


class Writer:
    """Draws steps, and keeps those that run in each of its trials: lists of the values so far."""

    def __init__(self, draw, kinds, trials, depth=0, keeps_sizes=False):
        self.draw, self.kinds, self.trials, self.depth = draw, kinds, trials, depth
        self.keeps_sizes = keeps_sizes  # a loop has a gradient only if its state does
        self.program = []

    @property
    def last(self):
        return len(self.trials[0]) - 1

    def rank(self, index):
        return wk.dim(self.trials[0][index])

    def add(self, step):
        results = [step.apply(values) for values in self.trials]
        for values, result in zip(self.trials, results, strict=True):
            values.append(result)
        self.program.append(step)

    def write(self, length):
        while len(self.program) < length:
            try:
                self.add(self.random_step())
            except WickError:
                continue
        return self

    def random_step(self):
        draw, kind = self.draw, self.draw.choice(self.kinds)
        name = draw.choice(list(kind))
        x = self.last if draw.random() < 0.75 else draw.randint(0, self.last)
        y = draw.randint(0, self.last_readable() if kind is READS else self.last)
        rank = max(self.rank(x), 1)
        step = Step(name, x, y, draw.randrange(-rank, rank), draw.randrange(6))
        return dataclasses.replace(step, bodies=self.bodies_for(step))

    def last_readable(self):
        """Sizes that follow from values or from control flow cannot be read."""
        hides = [step.name in MASKS | GUARDS | CONTROL | GRADIENT for step in self.program]
        return 2 + [*hides, True].index(True)

    def body(self, step):
        left_out = [WRITES, READS] + [CONTROL, GRADIENT] * (self.depth + 1 >= DEEPEST)
        left_out += [GRADIENT] * (step.name in GRADIENT)
        kinds = [kind for kind in self.kinds if kind not in left_out]
        given = functools.partial(steps.first_item, d=step.dim) if step.name == "scan" else wk.clone
        trials = [[*values, given(values[step.x])] for values in self.trials]
        keeps_sizes = self.keeps_sizes or step.name in GRADIENT
        writer = Writer(self.draw, kinds, trials, self.depth + 1, keeps_sizes)
        return writer.write(self.draw.randint(1, 3 if step.name in GRADIENT else 2))

    def bodies_for(self, step):
        if step.name in BRANCHES:
            bodies = [self.body(step), self.body(step)]
            if len({body.rank(body.last) for body in bodies}) > 1:
                for body in bodies:
                    body.add(Step("flat", body.last, body.last))
            return tuple(body.program for body in bodies)
        if step.name not in CONTROL | GRADIENT:
            return ()
        body, state = self.body(step), self.last + 1
        may_differ = step.name in LOOPS and not self.keeps_sizes
        if step.name in CONTROL and not (may_differ and body.rank(body.last) == body.rank(state)):
            fits = [Step("shaped_like", body.last, state), Step("add_average", state, body.last)]
            body.add(self.draw.choice(fits))
        return (body.program,)


def random_program(draw, kinds, trial_sizes):
    """It runs at each of these sizes. If it may read sizes, it reads both n and m."""
    with wk.scope(), watch.on():
        writer = Writer(draw, kinds, [inputs_for(sizes) for sizes in trial_sizes])
        if READS in kinds:
            writer.add(Step("divide_by_numel", 0, 0))
        return writer.write(draw.randint(3, 7)).program
