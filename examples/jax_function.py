"""A JAX function with a custom VJP."""

from typing import Any

import gradgate
import jax
import jax.numpy as jnp


def softplus_forward(x: Any) -> tuple[Any, Any]:
    return jnp.logaddexp(x, 0), jax.nn.sigmoid(x)


def softplus_backward(slope: Any, grad: Any) -> tuple[Any]:
    return (grad * slope,)


softplus = jax.custom_vjp(lambda x: jnp.logaddexp(x, 0))
softplus.defvjp(softplus_forward, softplus_backward)


@gradgate.case()
def jax_softplus(make: gradgate.Make) -> gradgate.Call:
    return gradgate.Call(softplus, args=(make(4, 8),))
