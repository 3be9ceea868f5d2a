"""gradgate.gradcheck and gradgradcheck, in this process."""

import gradgate
import pytest
import torch


def draw(*shape, dtype=torch.float64):
    return torch.randn(
        shape, dtype=dtype, requires_grad=True, generator=torch.Generator().manual_seed(0)
    )


def wrong(x):
    return x * x.detach()


def test_takes_the_call_of_its_namesake():
    assert (
        gradgate.gradcheck(
            torch.mm,
            (draw(2, 3), draw(3, 2)),
            eps=1e-6,
            atol=1e-4,
            fast_mode=True,
            check_forward_ad=True,
        )
        is True
    )
    assert gradgate.gradcheck(torch.sin, draw(3))
    assert gradgate.gradcheck(lambda x, n, pair: x**n * pair[0], [draw(3), 2, (draw(3), None)])
    assert gradgate.gradgradcheck(torch.sin, (draw(3),), (draw(3),), check_fwd_over_rev=True)
    assert gradgate.gradcheck(wrong, draw(3), raise_exception=False) is False
    with pytest.raises(
        torch.autograd.gradcheck.__globals__["GradcheckError"], match="gradient of `x` is wrong"
    ):
        gradgate.gradcheck(wrong, draw(3))
    with pytest.raises(TypeError, match="atoll"):
        gradgate.gradcheck(torch.sin, draw(3), atoll=1)
    with pytest.raises(ValueError, match="requires_grad"):
        gradgate.gradcheck(torch.sin, torch.ones(3))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_parameters_that_the_function_closes_over(dtype):
    module, x = torch.nn.Linear(3, 2, dtype=dtype), draw(4, 3, dtype=dtype)
    parameters = tuple(module.parameters())
    before = [(p.data_ptr(), p.tolist()) for p in parameters]
    assert gradgate.gradcheck(lambda x, *_: module(x), (x, *parameters))
    assert gradgate.gradcheck(module, (x,))
    assert not gradgate.gradcheck(
        lambda *_: wrong(module.weight), parameters, raise_exception=False
    )
    assert [(p.data_ptr(), p.tolist()) for p in parameters] == before
    assert all(tensor.grad is None for tensor in (x, *parameters))


def test_leaves_the_random_state_alone():
    state = torch.get_rng_state()
    assert gradgate.gradcheck(torch.nn.functional.dropout, draw(20))
    assert torch.equal(torch.get_rng_state(), state)


def test_catches_what_fast_mode_misses_at_size():
    assert not gradgate.gradcheck(
        lambda x: x.detach() + 0 * x, draw(200_000), raise_exception=False
    )


def test_further_checks_and_checks_that_cannot_run():
    class Raw(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(
            torch.autograd.function.once_differentiable(lambda ctx, g: 2 * g.view(-1).view(g.shape))
        )

    assert gradgate.gradcheck(Raw.apply, draw(2, 3))
    for call in (
        lambda: gradgate.gradcheck(Raw.apply, draw(2, 3), checks=["layout"]),
        lambda: gradgate.gradcheck(Raw.apply, draw(2, 3), check_forward_ad=True),
        lambda: gradgate.gradgradcheck(Raw.apply, draw(2, 3)),
        lambda: gradgate.gradcheck(lambda x: x + 1e20, draw(3)),
    ):
        with pytest.raises(gradgate.GradcheckError):
            call()


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_the_functions_own_error_comes_through(error):
    def raising(x):
        raise error

    with pytest.raises(error):
        gradgate.gradcheck(raising, draw(3))
