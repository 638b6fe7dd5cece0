"""The property tests' harness: one call in wick and in PyTorch, on the same random inputs.

    @seeded
    def test_add(draw):
        draw.compare(wk.add, torch.add, *draw.broadcastable(2, ANY))

WICK_ROUNDS and WICK_SEED set how many inputs each test draws, and which.
"""

import inspect
import math
import os
import random

import numpy as np
import torch
from wick_api import Tensor, WickError, dtype_code, from_numpy, to_numpy, wk

ROUNDS = int(os.environ.get("WICK_ROUNDS", "30"))
SEED = os.environ.get("WICK_SEED", "0")

REAL = [torch.float32, torch.float64]
FLOATING = [*REAL, *REAL, torch.float16, torch.bfloat16]
INTEGER = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
NUMERIC = FLOATING + INTEGER
ANY = [*NUMERIC, torch.bool]

TOLERANCE = {torch.float64: 1e-9, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
TORCH_REFUSALS = (RuntimeError, IndexError, ValueError, TypeError)


def from_torch(tensor):
    """A contiguous wick copy."""
    values = tensor.detach().float() if tensor.dtype == torch.bfloat16 else tensor.detach()
    return from_numpy(values.numpy(), dtype=dtype_code(tensor.dtype))


def to_torch(tensor):
    return torch.from_numpy(to_numpy(tensor)).to(getattr(torch, wk.dtype_name(wk.dtype_of(tensor))))


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value] if isinstance(value, torch.Tensor | Tensor) else []


def assert_matches(ours, theirs, tolerance, what):
    """Equal dtypes and shapes, and values within `tolerance` of the largest finite one."""
    finite = theirs.detach().double().nan_to_num(0, 0, 0).abs()
    scale = max(1.0, finite.max().item()) if finite.numel() else 1.0
    tolerance = tolerance if theirs.is_floating_point() else 0
    torch.testing.assert_close(
        to_torch(ours),
        theirs.detach(),
        rtol=tolerance,
        atol=tolerance * min(scale, 100),
        equal_nan=True,
        msg=lambda text: f"{what}: {text}",
    )


class Draw(random.Random):
    """Random shapes and tensors, and the comparison."""

    accepted = False

    def chance(self, probability=0.5):
        return self.random() < probability

    def size(self, empty=True):
        return 0 if empty and self.chance(0.03) else self.choice([1, 1, 2, 3, 3, 4, 5, 7, 17])

    def shape(self, lowest_rank=0, highest_rank=4, empty=True):
        return tuple(self.size(empty) for _ in range(self.randint(lowest_rank, highest_rank)))

    def dim(self, tensor):
        """A dimension of `tensor`, maybe negative, and now and then out of range."""
        rank = max(tensor.dim(), 1)
        return self.choice([rank, -rank - 1]) if self.chance(0.03) else self.randrange(-rank, rank)

    def tensor(self, shape=None, dtypes=FLOATING, low=-3, high=3, special=False):
        """`dtypes` is one, or a list to choose from. `special` adds NaN, infinities and zeros."""
        shape = self.shape() if shape is None else shape
        dtype = self.choice(dtypes) if isinstance(dtypes, list) else dtypes
        generator = np.random.default_rng(self.getrandbits(32))
        if dtype == torch.bool:
            return torch.tensor(generator.random(shape) < 0.5)
        if not dtype.is_floating_point:
            lowest = math.ceil(low if dtype.is_signed else max(low, 0))
            return torch.tensor(generator.integers(lowest, int(high) + 1, shape)).to(dtype)
        values = generator.uniform(low, high, shape)
        if special:
            odd = generator.choice([math.nan, math.inf, -math.inf, 0.0, -0.0], shape)
            values = np.where(generator.random(shape) < 0.15, odd, values)
        return torch.tensor(values).to(dtype)

    def broadcastable(self, count, dtypes=FLOATING, **ranges):
        """Tensors whose shapes nearly always broadcast, and whose dtypes mostly agree."""
        whole, dtype = self.shape(), self.choice(dtypes)
        tensors = []
        for _ in range(count):
            shape = whole[self.randint(0, len(whole)) :] if self.chance(0.3) else whole
            shape = [1 if self.chance(0.15) else size + self.chance(0.01) for size in shape]
            tensors.append(self.tensor(shape, dtypes if self.chance(0.3) else dtype, **ranges))
        return tensors

    def to_wick(self, tensor):
        """A wick copy with its dimensions in a random order in memory, and maybe gaps."""
        rank = tensor.dim()
        if self.chance(0.4):
            return from_torch(tensor)
        order = self.sample(range(rank), rank)
        steps = [2 if self.chance(0.25) else 1 for _ in order]
        sizes = tuple(tensor.shape[d] * step for d, step in zip(order, steps, strict=True))
        spread = wk.full(sizes, 77, dtype=dtype_code(tensor.dtype))
        for d, step in enumerate(steps):
            spread = wk.slice(spread, d, step - 1, wk.END, step)
        target = wk.permute(spread, tuple(order.index(d) for d in range(rank)))
        return wk.detach(wk.copy_(target, from_torch(tensor)))

    def _both(self, value, grad):
        if isinstance(value, list):
            pairs = [self._both(item, grad) for item in value]
            return [ours for ours, _ in pairs], [theirs for _, theirs in pairs]
        if not isinstance(value, torch.Tensor):
            return value, value
        grad = grad and value.is_floating_point()
        return wk.requires_grad_(self.to_wick(value), grad), value.clone().requires_grad_(grad)

    def compare(self, ours, theirs, *arguments, grad=True, slack=1):
        """Calls both, and compares refusals, dtypes, shapes, values and gradients.

        Tensors among the arguments, also in lists, are converted for wick; all else is passed as it
        is. `slack` multiplies the tolerance, which is that of the coarsest floating dtype.
        """
        our_inputs, their_inputs = self._both(list(arguments), grad)
        try:
            expected = leaves(theirs(*their_inputs))
        except TORCH_REFUSALS as refusal:
            if "not implemented for" in str(refusal):
                return  # a dtype that PyTorch has no CPU kernel for, which wick may take or refuse
            try:
                ours(*our_inputs)
            except WickError:
                return
            raise AssertionError(f"wick accepts what PyTorch refuses: {refusal}") from None
        actual = leaves(ours(*our_inputs))
        self.accepted = True
        tensors = leaves(their_inputs) + expected
        tolerance = slack * max(TOLERANCE.get(tensor.dtype, 0) for tensor in tensors)
        for index, (mine, reference) in enumerate(zip(actual, expected, strict=True)):
            assert_matches(mine, reference, tolerance, f"result {index}")
        if grad:
            self._compare_gradients(actual, expected, our_inputs, their_inputs, 2 * tolerance)

    def _compare_gradients(self, actual, expected, our_inputs, their_inputs, tolerance):
        pairs = [(a, e) for a, e in zip(actual, expected, strict=True) if e.requires_grad]
        if not pairs:
            return
        weights = [self.tensor(e.shape, e.dtype, -1, 1) for _, e in pairs]
        try:
            torch.autograd.backward([e for _, e in pairs], weights)
        except RuntimeError as refusal:
            if "not implemented" in str(refusal):
                return
            raise
        wk.autograd_backward([a for a, _ in pairs], grad_outputs=[self.to_wick(w) for w in weights])
        inputs = zip(leaves(our_inputs), leaves(their_inputs), strict=True)
        for index, (mine, reference) in enumerate(inputs):
            if reference.requires_grad:
                zeros = torch.zeros_like(reference)
                wanted = zeros if reference.grad is None else reference.grad
                got = wk.grad(mine) or from_torch(zeros)
                assert_matches(got, wanted, tolerance, f"gradient {index}")


def seeded(test):
    """Runs `test(draw, ...)` for ROUNDS seeds. Some round must get past PyTorch's refusals."""

    def run(**parameters):
        accepted = False
        for index in range(ROUNDS):
            draw = Draw(f"{SEED} {test.__name__} {index}")
            with wk.scope():
                try:
                    test(draw, **parameters)
                except Exception as failure:
                    failure.add_note(f"in round {index} of seed {SEED}")
                    raise
            accepted |= draw.accepted
        assert accepted, "no round compared any values"

    run.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return run
