import torch
from wick_api import wk


def either_form(draw, name, theirs):
    """The two functions to compare: as they are, or in place on a copy of the first argument."""
    if f"wk_{name}_" not in wk.signatures or draw.chance(0.7):
        return getattr(wk, name), theirs

    def written_into_first(first, *rest):
        result = theirs(first, *rest)
        if result.shape != first.shape or not torch.can_cast(result.dtype, first.dtype):
            raise RuntimeError("the result does not fit the target")
        return result.to(first.dtype)

    return lambda first, *rest: getattr(wk, f"{name}_")(wk.clone(first), *rest), written_into_first
