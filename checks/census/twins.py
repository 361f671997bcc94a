"""A fused function and its plain twin, called in turns and compared after each call."""

import inspect
import random

import numpy as np
import torch

from checks.census import facts
from checks.census.contents import arrays, overlaps


class Twin:
    def __init__(self, case, size, grad, views, wrap=lambda function: function):
        self.case, self.size, self.grad, self.views = case, size, grad, views
        data = case.data(0, size, grad)
        function = case.function(data)
        self.owner = function.__self__ if inspect.ismethod(function) else function
        self.leaves = data.leaves
        if isinstance(self.owner, torch.nn.Module):
            self.leaves += [p for p in self.owner.parameters() if p.requires_grad]
        self.function = wrap(function)
        self.previous = None

    def observe(self, seed):
        """Everything that one call on new arguments returns and leaves behind."""
        data = self.case.data(seed, self.size, self.grad)
        arguments = self.case.arguments(data)
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        with torch.set_grad_enabled(self.grad):
            result = self.function(*arguments, **self.case.keywords)
        seen = {"result": result, "arguments": arguments, "owner": self.owner}
        found = {}
        if self.views:
            # Reused memory would spoil an earlier result. Without views, it may rightly be a copy
            # of state that the plain result follows.
            seen["previous result"], self.previous = self.previous, result
            found["memory shared with the arguments"] = overlaps(result, arguments)
            found["memory shared with the owner"] = overlaps(result, self.owner)
        for name, value in seen.items():
            found |= facts.record(value, name, self.views)
        found["state of Python's generator"] = random.getstate()
        found |= facts.record(np.random.get_state(), "state of NumPy's generator", False)
        found |= facts.record(torch.get_rng_state(), "state of torch's generator", False)
        if self.grad:
            gradients = _gradients(result, self.leaves + data.leaves, seed)
            found |= facts.record(gradients, "gradients", False)
        return found


def _gradients(result, leaves, seed):
    outputs = [x for x in arrays(result).values() if getattr(x, "requires_grad", False)]
    if not outputs:
        return None
    if seed % 2:
        outputs = outputs[:1]  # what feeds only the others must get None, not zeros
    generator = torch.Generator().manual_seed(seed)
    weights = [torch.rand(x.shape, dtype=x.dtype, generator=generator) for x in outputs]
    # A cache carries its graph into the next call.
    return torch.autograd.grad(outputs, leaves, weights, allow_unused=True, retain_graph=True)


def first_differences(fused, plain, seeds):
    """Those of the first call that has any."""
    for call, seed in enumerate(seeds, 1):
        # Fused goes first, or memory that it failed to fill could hold the plain call's answer.
        try:
            got = fused.observe(seed)
        except Exception as error:
            return [f"call {call} raised {error!r:.300}"]
        if found := list(facts.differences(got, plain.observe(seed))):
            return [f"call {call}: {difference}" for difference in found]
    return []
