"""Random programs: each file is right at every size that the program accepts.

WICK_PROGRAMS sets how many there are, and WICK_SEED which. `pytest -s` shows the counts.
"""

import collections
import dataclasses
import random
import re

import numpy as np
import pytest
import random_programs as programs
from program_steps import READS, watch
from python_models import module_of
from versus_onnxruntime import HIGHEST_RUNNABLE_OPSET, load_checked, open_session
from wick_api import WickError, to_numpy, wk

SMALL = [0, 1, 1, 2, 3, 4, 5, 6, 9]
LARGE = [33, 999, 1001, 1023, 1024, 1025, 2047, 2048, 2049, 3000, 4095, 4096]
HUGE = [4097, 4100, 5003]


@dataclasses.dataclass
class Case:
    program: list
    example: tuple
    sizes: list
    opset: int
    optimized: bool
    ranges: list | None  # of n and m, if the program reads them

    @property
    def signature(self):
        n, m = (f"={r[0]}..{r[-1]}" for r in self.ranges) if self.ranges else ("", "")
        return f"a[n{n}, m{m}], b[n, m, 3], c[m]"

    def is_in_range(self, sizes):
        return not self.ranges or all(s in r for s, r in zip(sizes, self.ranges, strict=True))

    def __str__(self):
        return (
            f"{self.signature} from {self.example} at opset {self.opset}, "
            f"optimized: {self.optimized}\n{programs.listing(self.program)}"
        )


def random_case(draw):
    def small():
        return draw.choice(SMALL)

    example, ranges = (small(), small()), None
    if draw.random() < 0.1:
        ranges = [range(max(s - draw.randrange(3), 0), s + draw.randint(1, 2)) for s in example]
        (n, m), kinds = ranges, [*programs.ALL_KINDS, READS, READS, READS]
        outside = [(n.start - 1, m.start), (n.stop, m.start), (n.start, m.start - 1), (n[0], 1025)]
        sizes = [(i, j) for i in n for j in m] + [s for s in outside if min(s) >= 0]
        trials = [example, (n[0], m[0]), (n[-1], m[-1]), (5, 7)]
    else:
        large = [draw.choice(LARGE), draw.choice(HUGE)]
        sizes = [example, (0, small()), (small(), 0), (1, 1), (5, 7), (small(), small())]
        sizes += [(s, draw.randint(1, 3)) for s in large] + [(draw.randint(1, 3), s) for s in large]
        kinds, trials = programs.ALL_KINDS, [example, (5, 7)]
    program = programs.random_program(draw, kinds, trials)
    opset = draw.randint(7, HIGHEST_RUNNABLE_OPSET)
    return Case(program, example, sizes, opset, draw.random() < 0.5, ranges)


def export(case, path):
    """Returns the refusal, if there is one."""
    model = module_of(lambda *inputs: programs.run(case.program, inputs))
    example = programs.inputs_for(case.example)
    try:
        wk.export_onnx(model, example, path, opset=case.opset, inputs=case.signature)
    except WickError as error:
        return str(error)
    return None


def eager_results(program, sizes, dtype=wk.FLOAT32):
    with wk.scope(), watch.on():
        try:
            inputs = [wk.to(x, dtype) for x in programs.inputs_for(sizes)]
            return [to_numpy(wk.to(x, wk.FLOAT32)) for x in programs.run(program, inputs)]
        except WickError:
            return None


def difference(outputs, results, tolerance=5e-4):
    for index, (actual, expected) in enumerate(zip(outputs, results, strict=True)):
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"output {index} has the shape {actual.shape}, not {expected.shape}"
        error = np.abs(actual - expected).max(initial=0)
        if not error <= tolerance * np.abs(expected).max(initial=1):
            return f"output {index} is off by {error}"
    return None


def is_swayed_by_rounding(program, sizes, results):
    """Whether its last run was close to a tie, or it gives something else in float64."""
    if watch.closest_call < 1e-5:
        return True
    precise = eager_results(program, sizes, wk.FLOAT64)
    return precise is not None and difference(results, precise, 5e-5) is not None


def compares_every_pair(graph):
    """Before opset 16, a sum by index takes memory by the square of the size."""
    makers = {name: node for node in graph.node for name in node.output}

    def is_chain(node, kinds):
        found = node is not None and node.op_type == kinds[0]
        return found and (len(kinds) == 1 or is_chain(makers.get(node.input[0]), kinds[1:]))

    bodies = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return any(is_chain(node, ["ReduceSum", "Where", "Equal"]) for node in graph.node) or any(
        map(compares_every_pair, bodies)
    )


def judge_at(case, session, sizes):
    """Returns what came of it, or fails."""
    inputs = dict(zip("abc", programs.arrays_for(sizes), strict=True))
    if not case.is_in_range(sizes):
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            session.run(None, inputs)
        return "sizes outside a range, where the file fails"
    results = eager_results(case.program, sizes)
    if results is None:
        return "sizes that the program rejects"
    wrong = difference(session.run(None, inputs), results)
    if wrong and is_swayed_by_rounding(case.program, sizes, results):
        return "sizes that rounding sways"
    assert not wrong, wrong
    return "sizes that match"


def judge(case, path, counts):
    with wk.scope():
        refusal = export(case, path)
        if lowest := re.search(r"the lowest opset that works is (\d+)", refusal or ""):
            counts[f"programs that need opset {lowest[1]}"] += 1
            case.opset = int(lowest[1])
            assert (refusal := export(case, path)) is None, refusal
    if refusal:
        counts["refused: " + re.sub(r"\[.*?\]|\d+", "_", refusal)[:160]] += 1
        return
    graph, session = load_checked(path).graph, open_session(path, case.optimized)
    is_quadratic = case.opset < 16 and compares_every_pair(graph)
    counts["programs tried only up to size 100"] += is_quadratic
    for sizes in case.sizes:
        sizes = tuple(min(s, 100) for s in sizes) if is_quadratic else sizes
        try:
            counts[judge_at(case, session, sizes)] += 1
        except BaseException as failure:
            failure.add_note(f"n, m = {sizes}")
            raise


def fault_in(case, path, counts):
    try:
        judge(case, path, counts)
    except (Exception, pytest.fail.Exception) as failure:
        return "\n".join([str(failure), *getattr(failure, "__notes__", [])])
    return None


def shrunk(case, path):
    for program in programs.simpler_programs(case.program):
        simpler = dataclasses.replace(case, program=program)
        if fault_in(simpler, path, collections.Counter()):
            return shrunk(simpler, path)
    return case


def test_random_programs(quick_path):
    path, counts, faults = quick_path, collections.Counter(), []
    for index in range(programs.COUNT):
        case = random_case(random.Random(f"{programs.SEED} {index}"))
        if fault_in(case, path, counts):
            case = shrunk(case, path)
            faults.append(f"program {index}: {case}\n{fault_in(case, path, counts)}")
    print("", *(f"{count:7} {what}" for what, count in sorted(counts.items())), sep="\n")
    assert not faults, "\n\n".join(faults)
    refused = sum(count for what, count in counts.items() if what.startswith("refused"))
    assert refused <= 0.005 * programs.COUNT
    assert counts["sizes that rounding sways"] <= 0.001 * counts["sizes that match"]
    assert counts["sizes that match"] >= 7 * programs.COUNT
