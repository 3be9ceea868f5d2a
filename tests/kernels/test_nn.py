"""gradgate.nn against its torch.nn namesakes. On a GPU if there is one."""

import copy
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gradgate
import pytest
import torch
from torch.autograd import forward_ad
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NAMES = ["RNN", "GRU", "LSTM"]


def draw(*shape):
    return torch.randn(shape, dtype=torch.float64, device=DEVICE, requires_grad=True)


def twins(name, *arguments, **options):
    ours, theirs = (
        getattr(nn, name)(*arguments, **options, dtype=torch.float64, device=DEVICE)
        for nn in (gradgate.nn, torch.nn)
    )
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(module, arguments, leaves):
    """All that a call returns, and the gradients of a sum of it."""
    output, state = module(*arguments)
    returned = tree_leaves((output.data if isinstance(output, PackedSequence) else output, state))
    loss = sum(y.sin().sum() for y in returned)
    return returned, torch.autograd.grad(loss, [*leaves, *module.parameters()], retain_graph=True)


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("name", NAMES)
def test_random_configurations_agree(name, threads):
    choose = random.Random(0).choice
    torch.manual_seed(0)
    for _ in range(20):
        # The large ones cross panels, the blocks of a product, and chunks of steps.
        steps, batch, features, hidden = choose(
            [
                (1, 1, 1, 2),
                (5, 3, 7, 17),
                (3, 13, 33, 65),
                (130, 7, 5, 9),
                (130, 9, 5, 29),
                (9, 100, 530, 40),
            ]
        )
        options = {key: choose([False, True]) for key in ("bias", "batch_first", "bidirectional")}
        options["num_layers"] = choose([1, 2])
        if name == "RNN":
            options["nonlinearity"] = choose(["tanh", "relu"])
        if name == "LSTM":
            options["proj_size"] = choose([0, hidden // 2])
        form = choose(["dense", "packed", "lone"])
        batch_shape = () if form == "lone" else (batch,)
        if form == "packed":
            leaves = [draw(choose(range(1, steps + 1)), features) for _ in range(batch)]
            x = pack_sequence(leaves, enforce_sorted=False)
        else:
            shape = (*batch_shape, steps) if options["batch_first"] else (steps, *batch_shape)
            leaves = [x := draw(*shape, features)]
        count = options["num_layers"] * (1 + options["bidirectional"])
        state = draw(count, *batch_shape, options.get("proj_size") or hidden)
        if name == "LSTM":
            state = state, draw(count, *batch_shape, hidden)
        arguments = choose([(x,), (x, state)])
        leaves += tree_leaves(arguments[1:])
        ours, theirs = twins(name, features, hidden, **options)
        torch.testing.assert_close(
            results(ours, arguments, leaves),
            results(theirs, arguments, leaves),
            rtol=1e-10,
            atol=1e-10,
            msg=lambda text, case=(form, steps, options): f"{case}\n{text}",
        )


@pytest.mark.parametrize("name", NAMES)
def test_what_is_not_finite_spreads_as_in_torch(name):
    ours, theirs = twins(name, 1, 19)
    x = torch.tensor([torch.nan, torch.inf, -torch.inf, 1e30, -800, 0]).to(draw()).view(1, -1, 1)
    for dtype in (torch.float64, torch.float32):
        expected = theirs.double()(x)[0].to(dtype)
        torch.testing.assert_close(ours.to(dtype)(x.to(dtype))[0], expected, equal_nan=True)


def test_what_the_kernels_cannot_do_is_still_right():
    ours, theirs = twins("LSTM", 3, 4, bidirectional=True)
    x = draw(5, 2, 3)

    def derivatives(module):
        # The input depends on a weight, which a careless double backward would count twice.
        y = module(x * module.weight_ih_l0.sum())[0]
        (first,) = torch.autograd.grad(y.square().sum(), module.weight_ih_l0, create_graph=True)
        second = torch.autograd.grad(first.square().sum(), [x, *module.parameters()])
        return (
            first,
            second,
            torch.func.jvp(lambda x: module(x)[0], (x,), (x.cos(),)),
            torch.func.jacrev(lambda x: module(x)[0].sum(0))(x),
        )

    with torch.backends.cudnn.flags(enabled=False):
        torch.testing.assert_close(derivatives(ours), derivatives(theirs))


def test_it_is_an_ordinary_module():
    ours, theirs = twins("GRU", 3, 4, 2, dropout=0.5)
    x = draw(5, 2, 3)
    assert isinstance(ours, torch.nn.GRU)
    assert not torch.equal(ours(x)[0], ours(x)[0])
    expected = theirs.eval()(x)
    torch.testing.assert_close(copy.deepcopy(ours.eval())(x), expected)
    with torch.inference_mode():
        torch.testing.assert_close(ours(x), expected)
    zeros = {name: torch.zeros_like(value) for name, value in ours.named_parameters()}
    assert not torch.func.functional_call(ours, zeros, x)[0].any()
    assert ours.to("meta")(x.to("meta"))[0].shape == (5, 2, 4)


def test_arguments_that_do_not_fit_are_refused():
    lstm, _ = twins("LSTM", 3, 4)
    x, state = draw(5, 2, 3), draw(1, 2, 4)
    for arguments, message in [
        ((draw(5, 2, 4),), "must be equal to input_size"),
        ((draw(3),), "2D or 3D"),
        ((draw(0, 2, 3),), "at least one step"),
        ((x.float(),), "input's dtype"),
        ((x, (state,)), "h and c"),
        ((x, (state, None)), "Expected a tensor"),
        ((x, (state, draw(1, 3, 4))), r"cell state of size \[1, 2, 4\]"),
        ((PackedSequence(draw(5, 3), torch.tensor([2, 3])),), "never rise"),
        ((PackedSequence(draw(5, 3), torch.tensor([3, 3])),), "add up"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=message):
            lstm(*arguments)


@pytest.mark.parametrize("name", NAMES)
def test_sequences_that_end_between_chunks_agree(name, threads):
    torch.manual_seed(0)
    # 768 rows of 16 sequences and 768 of 8, so that no chunk of steps changes its batch.
    leaves = [draw(length, 5) for length in [144] * 8 + [48] * 8]
    outcomes = []
    for module in twins(name, 5, 24, bidirectional=True):
        output, state = module(pack_sequence(leaves))
        results = [output.data, *tree_leaves(state)]
        loss = sum(result.sin().sum() for result in results)
        outcomes.append((results, torch.autograd.grad(loss, [*leaves, *module.parameters()])))
    torch.testing.assert_close(*outcomes)


@pytest.mark.parametrize("name", NAMES)
def test_each_gradient_can_be_taken_alone(name):
    options = {"proj_size": 2} if name == "LSTM" else {}
    modules = twins(name, 3, 4, **options)
    x, h = draw(5, 2, 3), draw(1, 2, options.get("proj_size", 4))
    state = (h, draw(1, 2, 4)) if name == "LSTM" else h
    inputs = [x, *tree_leaves(state)]
    for index in range(len(inputs) + len(list(modules[0].parameters()))):
        gradients = []
        for module in modules:
            leaves = [*inputs, *module.parameters()]
            for leaf in leaves:
                leaf.requires_grad_(leaf is leaves[index])
            gradients.append(torch.autograd.grad(module(x, state)[0].sin().sum(), leaves[index]))
        torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("name", ["rnn_tanh", "rnn_relu", "gru", "lstm"])
def test_the_operators_run_the_fused_kernels(name):
    kind, _, nonlinearity = name.partition("_")
    options = {"nonlinearity": nonlinearity} if nonlinearity else {}
    module, _ = twins(kind.upper(), 3, 4, **options)
    x = draw(5, 2, 3)
    returned = getattr(torch.ops.gradgate, name)(x, list(module.parameters()), [])
    torch.testing.assert_close(returned, tree_leaves(module(x)), rtol=0, atol=0)
    assert returned[0].grad_fn.name() == "FusedRecurrenceBackward"


@pytest.mark.filterwarnings("error:.*know how to trace")
def test_the_compiler_takes_the_module_and_the_operator():
    ours, theirs = twins("LSTM", 3, 4, bidirectional=True)
    x = draw(3, 2, 3)

    weights = list(ours.parameters())

    def operator(x):
        output, *state = torch.ops.gradgate.lstm(x, weights, [], bidirectional=True)
        return output, tuple(state)

    expected = results(theirs, (x,), [x])
    compiled = torch.compile(ours, backend="aot_eager")
    output, _ = compiled(x)
    assert output.grad_fn.next_functions[0][0].name() == "FusedRecurrenceBackward"
    for function in (compiled, torch.compile(operator, backend="aot_eager", fullgraph=True)):
        returned = tree_leaves(function(x))
        loss = sum(y.sin().sum() for y in returned)
        gradients = torch.autograd.grad(loss, [x, *ours.parameters()])
        torch.testing.assert_close((returned, gradients), expected)


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
def test_a_trace_holds_the_operator():
    ours, theirs = twins("LSTM", 3, 4)
    traced, longer = torch.jit.trace(ours, draw(3, 2, 3)), draw(5, 2, 3)
    assert "gradgate::lstm" in str(traced.graph)
    torch.testing.assert_close(traced(longer), theirs(longer))


def test_tensors_that_are_more_than_their_memory_are_not_read_directly():
    ours, theirs = twins("GRU", 3, 4)
    x, upstream = draw(5, 2, 3), draw(6, 5, 2, 4)

    def outcomes(module):
        with torch.no_grad(), forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(module(forward_ad.make_dual(x, x.cos()))[0]).tangent
        negated = torch.complex(x, x).conj().imag
        batched = torch.autograd.grad(module(x)[0], x, upstream, is_grads_batched=True)
        return tangent, module(negated), batched

    with torch.backends.cudnn.flags(enabled=False):
        torch.testing.assert_close(outcomes(ours), outcomes(theirs))
    stacked = torch.func.vmap(lambda x: ours(x)[0])(torch.stack([x, -x]))
    torch.testing.assert_close(stacked, torch.stack([theirs(x)[0], theirs(-x)[0]]))
    with FlopCounterMode(display=False):
        assert ours(x)[0].grad_fn.name() != "FusedRecurrenceBackward"


def test_saved_tensors_may_be_recomputed_or_moved_but_not_resized():
    ours, theirs = twins("LSTM", 3, 4)
    x = draw(5, 2, 3)
    expected = torch.autograd.grad(theirs(x)[0].sum(), x)
    output, _ = checkpoint(ours, x, use_reentrant=False)
    torch.testing.assert_close(torch.autograd.grad(output.sum(), x), expected)

    def gradient_after(unpack):
        with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, unpack):
            output, _ = ours(x)
        return torch.autograd.grad(output.sum(), x)

    strided = gradient_after(lambda saved: torch.stack([saved, saved], -1)[..., 0])
    torch.testing.assert_close(strided, expected)
    with pytest.raises(RuntimeError, match="changed its size or dtype"):
        gradient_after(lambda saved: saved[:-1] if saved.dim() == 1 else saved)


def test_several_python_threads_may_call_one_module(threads):
    ours, theirs = twins("LSTM", 32, 64)
    inputs = [draw(40, 16, 32) for _ in range(6)]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda x: results(ours, (x,), [x]), inputs))
    torch.testing.assert_close(found, [results(theirs, (x,), [x]) for x in inputs])


COUNT_THREADS = """
import os, gradgate, torch
def count():
    return len(os.listdir("/proc/self/task"))
lstm, x = gradgate.nn.LSTM(16, 64), torch.zeros(50, 16, 16)
before = count()
lstm(x)
after_ours = count()
torch.ones(1 << 20).sin()
print(after_ours - before, count() - after_ours)
"""


@pytest.mark.parametrize("count", [1, 2])
def test_the_kernels_use_pytorchs_own_threads(count):
    environment = os.environ | {"OMP_NUM_THREADS": str(count), "MKL_DYNAMIC": "false"}
    printed = subprocess.check_output([sys.executable, "-c", COUNT_THREADS], env=environment)
    # The kernels start the pool, and PyTorch then needs no other.
    assert printed.split() == [b"%d" % (count - 1), b"0"]
