"""Liger's Triton kernels, under Triton's interpreter."""

import os

os.environ["TRITON_INTERPRET"] = "1"

import torch
import torch.nn.functional as F
from gradgate import Call, case
from liger_kernel.transformers import functional as liger

SIZES = {"rows": 4, "cols": 16}


def rowwise(name, function, *others, **contract):
    """Of a matrix, and further inputs each shaped like it ("same") or like one row ("row")."""

    @case(name=name, sizes=SIZES)
    def build(make, rows, cols):
        shapes = [(rows, cols), *((rows, cols) if other == "same" else (cols,) for other in others)]
        return Call(function, [make(shape) for shape in shapes], **contract)


rowwise("rms_norm", lambda x, w: liger.liger_rms_norm(x, w, 1e-6), "row", overwrites="grad_output")
rowwise("layer_norm", lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-6), "row", "row")
rowwise(
    "swiglu",
    liger.liger_swiglu,
    "same",
    reference=lambda a, b: F.silu(a) * b,
    overwrites=["a", "b"],
)
rowwise("softmax", liger.liger_softmax, reference=lambda x: x.softmax(-1))
rowwise("relu_squared", liger.liger_relu_squared)
rowwise("sparsemax", liger.liger_sparsemax)


@case(sizes=SIZES)
def cross_entropy(make, rows, cols):
    labels = torch.randint(cols, (rows,), device=make.device)
    return Call(
        liger.liger_cross_entropy,
        (make(rows, cols), labels),
        reference=F.cross_entropy,
        overwrites="input",
    )


@case(sizes=SIZES)
def kl_div(make, rows, cols):
    target = make(rows, cols, requires_grad=False).softmax(-1)
    return Call(liger.liger_kl_div, (make(rows, cols, constraint="log_probabilities"), target))
