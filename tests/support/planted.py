"""Case files with planted slowdowns, for the tests and benchmarks of timing."""

import textwrap

PRELUDE = """
import gradgate, torch

class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.slope = slope
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return ctx.slope * gradient, None

def declare(name, steps, slope=2):
    def chain(x):
        for _ in range(steps):
            x = x.sin()
        return Double.apply(x, slope)

    gradgate.case(name=name)(lambda make: gradgate.Call(chain, (make(16),)))
"""


def write_cases(path, text):
    """`text` may call `declare(name, steps, slope)`: its time grows with `steps`, and its gradient
    is right if `slope` is 2."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(PRELUDE + textwrap.dedent(text))
