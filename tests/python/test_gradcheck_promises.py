"""The drop-ins beside their namesakes, on each behaviour that PyTorch documents or tests for them."""

import gradgate
import pytest
import torch
from torch.autograd import Function
from torch.autograd.function import once_differentiable

pytestmark = pytest.mark.filterwarnings("ignore")


def draw(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, dtype=dtype, generator=generator).requires_grad_()


def function(forward, backward, jvp=None, materialize=True):
    """`backward` and `jvp` get the upstream gradients or tangents, and then the inputs."""

    class Custom(Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.set_materialize_grads(materialize)
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, *upstream):
            return backward(*upstream, *ctx.saved_tensors)

    if jvp:
        Custom.jvp = staticmethod(lambda ctx, *tangents: jvp(*tangents, *ctx.saved_tensors))
    return Custom.apply


def jittery(g, x):
    return g * (1 + 1e-6 * torch.rand_like(g))


def without_batches(g, x):
    return torch.from_numpy(g.detach().numpy().copy())


def batch_mixed(g, x):
    return g + float(
        "BatchedTensor" in repr(type(g)) or torch._C._functorch.is_legacy_batchedtensor(g)
    )


class Once(Function):
    forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x.sin())
    backward = staticmethod(once_differentiable(lambda ctx, g: g * ctx.saved_tensors[0].cos()))


def cosine(backward, jvp):
    return function(torch.cos, lambda g, x: backward * g * x.sin(), lambda t, x: jvp * t * x.sin())


def sine(cos):
    return function(torch.sin, lambda g, x: g * cos(x), lambda t, x: t * x.cos())


def sparse(layout=torch.sparse_coo, **options):
    return draw(4, 4).detach().relu().to_sparse(layout=layout, **options).requires_grad_()


def uncoalesced():
    indices = torch.tensor([[0, 0, 2], [1, 1, 0]])
    return torch.sparse_coo_tensor(indices, draw(3).detach(), (3, 3)).requires_grad_()


X, Z = (draw(3),), (draw(3, dtype=torch.complex128),)
FORWARD = {"check_forward_ad": True}
FORWARD_ONLY = {**FORWARD, "check_backward_ad": False}
NO_UNDEFINED = {"check_undefined_grad": False}
none_is_two = function(torch.clone, lambda g, x: x * 0 + 2 if g is None else g, materialize=False)
none_crashes = function(torch.clone, lambda g, x: g * 1, materialize=False)
second_none_crashes = function(
    lambda x: (x * 1, x * 2), lambda g, h, x: None if g is None else g + 2 * h, materialize=False
)
tangent_none_crashes = function(
    torch.add, lambda g, a, b: (g, g), lambda s, t, a, b: s + t, materialize=False
)

FIRST = {
    "right": (torch.sin, X, {}),
    "wrong": (function(torch.sin, lambda g, x: g), X, {}),
    "upstream_ignored": (function(torch.clone, lambda g, x: g + 1e-3), X, {}),
    "cut_graph": (lambda x: x.detach() * 2, X, {}),
    "constant_output": (lambda x: torch.ones(2), X, {}),
    "integer_output": (lambda x: x.argmax(), X, {}),
    "number_output": (lambda x: x.sum().item(), X, {}),
    "empty_input": (torch.sin, (draw(0, 2),), {}),
    "unused_input": (lambda x, y: x.sin(), (draw(2), draw(2, 2)), {}),
    "nan_output": (lambda x: x * torch.tensor([1, torch.nan, 1]), X, {}),
    "nan_gradient": (
        function(torch.clone, lambda g, x: g * torch.tensor([1, torch.nan, 1])),
        X,
        {},
    ),
    "undefined_gives_values": (none_is_two, X, {}),
    "undefined_crashes": (none_crashes, X, {}),
    "undefined_not_asked": (none_crashes, X, NO_UNDEFINED),
    "one_undefined_crashes": (second_none_crashes, X, {}),
    "jitter": (function(torch.clone, jittery), X, {}),
    "jitter_allowed": (function(torch.clone, jittery), X, {"nondet_tol": 1e-5}),
    "jitter_too_large": (function(torch.clone, jittery), X, {"nondet_tol": 1e-8, "atol": 1e-5}),
    "batched": (torch.sin, X, {"check_batched_grad": True}),
    "batched_crashes": (function(torch.clone, without_batches), X, {"check_batched_grad": True}),
    "batched_not_asked": (function(torch.clone, without_batches), X, {}),
    "batched_wrong": (function(torch.clone, batch_mixed), X, {"check_batched_grad": True}),
    "tangent": (torch.mul, (draw(3), draw(3, 3)), FORWARD),
    "tangent_wrong": (cosine(-1, 1), X, FORWARD),
    "tangent_not_asked": (cosine(-1, 1), X, {}),
    "tangent_alone": (cosine(1, -1), X, FORWARD_ONLY),
    "tangent_missing": (function(torch.clone, lambda g, x: g), X, FORWARD),
    "tangent_undefined": (tangent_none_crashes, (draw(3), draw(3)), FORWARD),
    "tangent_batched": (torch.sin, X, {**FORWARD, "check_batched_forward_grad": True}),
    "tangent_batched_crashes": (
        function(torch.clone, lambda g, x: g, without_batches),
        X,
        {**FORWARD, "check_batched_forward_grad": True},
    ),
    "complex": (lambda z: (z.exp(), z.abs()), Z, FORWARD),
    "complex_no_conjugate": (function(torch.exp, lambda g, z: g * z.exp()), Z, {}),
    "real_to_complex_wrong": (function(lambda x: x * 1j, lambda g, x: g.real), X, {}),
    "sparse": (lambda a: a.to_dense(masked_grad=False).sin(), (sparse(),), {}),
    "sparse_masked": (torch.sparse.mm, (sparse(), draw(4, 2)), {"masked": True}),
    "sparse_unmasked": (torch.sparse.mm, (sparse(), draw(4, 2)), {"masked": False}),
    "sparse_uncoalesced": (lambda a: a.to_dense().sin(), (uncoalesced(),), {"masked": True}),
    "sparse_wrong": (
        lambda a: function(torch.clone, lambda g, x: 2 * g)(a).to_dense(),
        (sparse(),),
        {"masked": True},
    ),
    **{
        f"{name}_{masked}": (
            lambda a, masked=masked: a.to_dense(masked_grad=masked),
            (sparse(getattr(torch, name), blocksize=(2, 2) if "_b" in name else None),),
            {"masked": masked},
        )
        for name in ("sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc")
        for masked in (True, False)
    },
    "within_atol": (function(torch.clone, lambda g, x: g * 1.0001), X, {"atol": 1e-3, "rtol": 0}),
    "beyond_atol": (function(torch.clone, lambda g, x: g * 1.002), X, {"atol": 1e-3, "rtol": 0}),
    "within_rtol": (function(torch.clone, lambda g, x: g * 1.005), X, {"rtol": 1e-2}),
    "beyond_rtol": (function(torch.clone, lambda g, x: g * 1.03), X, {"rtol": 1e-2}),
}

FWD_OVER_REV = {"check_fwd_over_rev": True}
SECOND = {
    "right": (torch.sin, X, FWD_OVER_REV),
    "linear": (lambda x: 2 * x, X, {}),
    "wrong": (sine(cosine(1, -1)), X, {}),
    "wrong_not_asked": (
        sine(cosine(1, -1)),
        X,
        {**FWD_OVER_REV, **NO_UNDEFINED, "check_rev_over_rev": False},
    ),
    "forward_wrong": (sine(cosine(-1, 1)), X, FWD_OVER_REV),
    "forward_not_asked": (sine(cosine(-1, 1)), X, {}),
    "forward_missing": (function(torch.sin, lambda g, x: g * x.cos()), X, FWD_OVER_REV),
    "once_differentiable": (Once.apply, X, {}),
    "detached": (sine(lambda x: x.detach().cos()), X, {}),
    "undefined_crashes": (function(torch.clone, lambda g, x: none_crashes(g)), X, {}),
    "jitter": (function(torch.clone, lambda g, x: function(torch.clone, jittery)(g)), X, {}),
    "batched_crashes": (
        function(torch.clone, lambda g, x: function(torch.clone, without_batches)(g)),
        X,
        {"check_batched_grad": True},
    ),
    "given_upstream": (torch.sin, X, {"grad_outputs": (draw(3),)}),
    "strided_upstream": (
        function(
            torch.clone, lambda g, x: g.view(-1).view(g.shape) if g.is_contiguous() else 1 / 0
        ),
        X,
        {"gen_non_contig_grad_outputs": True},
    ),
}


def accepts(check, func, inputs, options):
    try:
        return check(func, inputs, **options)
    except (RuntimeError, TypeError, AttributeError, ZeroDivisionError):
        return False


@pytest.mark.parametrize("name", FIRST)
def test_gradcheck_agrees_with_its_namesake(name):
    expected = accepts(torch.autograd.gradcheck, *FIRST[name])
    assert accepts(gradgate.gradcheck, *FIRST[name]) == expected


@pytest.mark.parametrize("name", SECOND)
def test_gradgradcheck_agrees_with_its_namesake(name):
    expected = accepts(torch.autograd.gradgradcheck, *SECOND[name])
    assert accepts(gradgate.gradgradcheck, *SECOND[name]) == expected


def test_a_failure_at_other_values_says_so():
    steep = function(torch.abs, lambda g, x: 2 * g * x.sign())
    with pytest.raises(gradgate.GradcheckError, match="just beside the given values"):
        gradgate.gradcheck(steep, torch.zeros(3, dtype=torch.float64, requires_grad=True))
