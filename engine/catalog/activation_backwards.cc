// The backward formulas of activations and of dropout.
#include "engine/catalog/backward_case.h"
#include "kernels/reference/activations.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using X = const Tensor&;
using O = const BackwardCase&;

// For operators with no options. With `from_result`, the backwards take the result, not the input.
template <typename Forward>
auto Plain(Forward forward, py::Name native, Tensor (*formula)(X, X), bool from_result = false) {
  const auto operand = [=](X x) { return from_result ? forward(x) : x; };
  return Unary([=](X x, O) { return forward(x); },
               [=](X g, X x, O) { return CallAten(native, {g, operand(x)}); },
               [=](X g, X x, O) { return formula(g, operand(x)); });
}

auto Operator(py::Name name) {
  return [=](X x) { return CallAten(name, {x}); };
}

const char* Approximation(O o) { return o.flag ? "tanh" : "none"; }

Instance Prelu(Builder& b, O o) {
  const Slot x = Matrix(b, o), slopes = b.Weight("weight", {o.flag ? b.size("features") : 1});
  return b.FinishBackward(
      [=] { return CallAten("prelu", {*x, *slopes}); },
      [=](X g) -> Outputs {
        const Tensors parts = TensorsOf(PrivateOperator("prelu_kernel_backward")({g, *x, *slopes}));
        return {parts[0], parts[1].Call("sum_to_size", {slopes->sizes()})};
      },
      [=](X g) -> Outputs {
        const ref::Gradients gradients = ref::PreluBackward(g, *x, *slopes);
        return {gradients.input, gradients.weight};
      });
}

Instance Dropout(Builder& b, O o) {
  const Slot x = Matrix(b, o), kept = b.Constant("mask", b.Integers(x->sizes(), 4) > 0);
  const double scale = 1 / (1 - o.k);
  return b.FinishBackward(
      [=] { return *x * *kept * scale; },
      [=](X g) { return CallAten("native_dropout_backward", {g, *kept, scale}); },
      [=](X g) { return ref::DropoutBackward(g, *kept, scale); });
}

}  // namespace

Entries ActivationBackwards() {
  const Rows<BackwardCase> plain = {{"default", {}}};
  const Rows<BackwardCase> dims = Join(plain, {{"first_dim", {.dim = 0}}});
  return {
      Formula("sigmoid", Plain(ref::Sigmoid, "sigmoid_backward", ref::SigmoidBackward, true), plain,
              VectorSizes(), kRealAndComplex),
      Formula("tanh", Plain(Operator("tanh"), "tanh_backward", ref::TanhBackward, true), plain,
              VectorSizes(), kRealAndComplex),
      Formula("silu", Plain(Operator("silu"), "silu_backward", ref::SiluBackward)),
      Formula("mish", Plain(Operator("mish"), "mish_backward", ref::MishBackward)),
      Formula("hardsigmoid",
              Plain(Operator("hardsigmoid"), "hardsigmoid_backward", ref::HardsigmoidBackward)),
      Formula("hardswish",
              Plain(Operator("hardswish"), "hardswish_backward", ref::HardswishBackward)),
      Formula("threshold",
              Unary([](X x, O o) { return CallAten("threshold", {x, o.k, 0}); },
                    [](X g, X x, O o) { return CallAten("threshold_backward", {g, x, o.k}); },
                    [](X g, X x, O o) { return ref::ThresholdBackward(g, x, o.k); }),
              Join(plain, {{"relu", {0}}})),
      Formula("leaky_relu", Unary([](X x, O o) { return CallAten("leaky_relu", {x, o.k}); },
                                  [](X g, X x, O o) {
                                    return CallAten("leaky_relu_backward", {g, x, o.k, false});
                                  },
                                  [](X g, X x, O o) { return ref::LeakyReluBackward(g, x, o.k); })),
      Formula("elu", Unary([](X x, O o) { return CallAten("elu", {x, o.k}); },
                           [](X g, X x, O o) {
                             return CallAten("elu_backward", {g, o.k, 1, 1, false, x});
                           },
                           [](X g, X x, O o) { return ref::EluBackward(g, x, o.k); })),
      Formula("gelu",
              Unary(
                  [](X x, O o) {
                    return CallFunctional("gelu", {x}, {{"approximate", Approximation(o)}});
                  },
                  [](X g, X x, O o) {
                    return Tensor(
                        Aten("gelu_backward")({g, x}, {{"approximate", Approximation(o)}}));
                  },
                  [](X g, X x, O o) { return ref::GeluBackward(g, x, o.flag); }),
              Join(plain, {{"tanh", {.flag = true}}})),
      Formula("softplus",
              Unary([](X x, O o) { return CallAten("softplus", {x, 2, o.k}); },
                    [](X g, X x, O o) { return CallAten("softplus_backward", {g, x, 2, o.k}); },
                    [](X g, X x, O o) { return ref::SoftplusBackward(g, x, 2, o.k); }),
              {{"default", {20}}, {"threshold", {1}}}),
      Formula("log_sigmoid", Unary([](X x, O) { return CallAten("log_sigmoid", {x}); },
                                   [](X g, X x, O) {
                                     return CallAten(
                                         "log_sigmoid_backward",
                                         {g, x, Aten("log_sigmoid_forward")({x}).Item(1)});
                                   },
                                   [](X g, X x, O) { return ref::LogSigmoidBackward(g, x); })),
      Formula("logit",
              Unary([](X x, O) { return x.Call("logit"); },
                    [](X g, X x, O) { return CallAten("logit_backward", {g, x}); },
                    [](X g, X x, O) { return ref::LogitBackward(g, x); }),
              {{"default", {.bounds = kProbabilities}}}),
      Formula("hardtanh",
              Unary([](X x, O o) { return CallAten("hardtanh", {x, -1, o.k}); },
                    [](X g, X x, O o) { return CallAten("hardtanh_backward", {g, x, -1, o.k}); },
                    [](X g, X x, O o) { return ref::HardtanhBackward(g, x, -1, o.k); })),
      Formula("hardshrink",
              Unary([](X x, O o) { return CallAten("hardshrink", {x, o.k}); },
                    [](X g, X x, O o) { return CallAten("hardshrink_backward", {g, x, o.k}); },
                    [](X g, X x, O o) { return ref::ShrinkBackward(g, x, o.k); })),
      Formula("softshrink",
              Unary([](X x, O o) { return CallAten("softshrink", {x, o.k}); },
                    [](X g, X x, O o) { return CallAten("softshrink_backward", {g, x, o.k}); },
                    [](X g, X x, O o) { return ref::ShrinkBackward(g, x, o.k); })),
      Formula("glu", Unary([](X x, O) { return CallAten("glu", {x, 1}); },
                           [](X g, X x, O) { return CallAten("glu_backward", {g, x, 1}); },
                           [](X g, X x, O) { return ref::GluBackward(g, x, 1); }, 2)),
      Formula("softmax",
              Unary([](X x, O o) { return x.softmax(o.dim); },
                    [](X g, X x, O o) {
                      return Tensor(PrivateOperator("softmax_backward_data")(
                          {g, x.softmax(o.dim), o.dim, x.dtype()}));
                    },
                    [](X g, X x, O o) { return ref::SoftmaxBackward(g, x.softmax(o.dim), o.dim); }),
              dims),
      Formula("log_softmax",
              Unary([](X x, O o) { return x.log_softmax(o.dim); },
                    [](X g, X x, O o) {
                      return Tensor(PrivateOperator("log_softmax_backward_data")(
                          {g, x.log_softmax(o.dim), o.dim, x.dtype()}));
                    },
                    [](X g, X x, O o) {
                      return ref::LogSoftmaxBackward(g, x.log_softmax(o.dim), o.dim);
                    }),
              dims),
      Formula("prelu", Prelu, Join(plain, {{"channels", {.flag = true}}})),
      Formula("native_dropout", Dropout),
  };
}

}  // namespace gradgate::catalog
