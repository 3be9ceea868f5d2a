// The backward formulas of losses.
#include "engine/catalog/backward_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using ref::Reduction;
using X = const Tensor&;
using O = const BackwardCase&;

// What the loss operators take.
struct Operands : ref::Residual {
  Tensor weight;
  double k = 0;

  int64_t mode() const { return static_cast<int64_t>(reduction); }
};
using T = const Operands&;

auto Loss(Tensor (*forward)(T), Tensor (*native)(X g, T), Tensor (*formula)(X g, T)) {
  return [=](Builder& b, O o) {
    const Slot x = Matrix(b, o), target = b.Constant("target", b.Values(x->sizes(), o.bounds));
    const Slot weight =
        o.flag ? b.Constant("weight", b.Values(x->sizes(), kPositive)) : Builder::Absent();
    const auto t = [=] { return Operands{{*x, *target, o.reduction}, *weight, o.k}; };
    return b.FinishBackward([=] { return forward(t()); }, [=](X g) { return native(g, t()); },
                            [=](X g) { return formula(g, t()); });
  };
}

auto Nll(bool images) {
  return [=](Builder& b, O o) {
    constexpr int64_t kIgnored = -1;
    const int64_t classes = b.size("features");
    const auto mode = static_cast<int64_t>(o.reduction);
    const Slot x = b.Input("input", b.Batched(images ? Ints{classes, 2, 3} : Ints{classes}));
    const Tensor drawn = b.Integers(b.Batched(images ? Ints{2, 3} : Ints{}), classes);
    if (drawn.numel() > 1) drawn.view({-1}).SetItem(0, kIgnored);
    const Slot labels = b.Constant("target", drawn);
    const Slot weight =
        o.flag ? b.Constant("weight", b.Values({classes}, kPositive)) : Builder::Absent();
    // Returns the loss and the total weight.
    const auto forward = [=] {
      return TensorsOf((images ? Aten("nll_loss2d_forward")
                               : Aten("nll_loss_forward"))({*x, *labels, *weight, mode, kIgnored}));
    };
    return b.FinishBackward(
        [=] { return forward()[0]; },
        [=](X g) {
          return Tensor((images ? Aten("nll_loss2d_backward") : Aten("nll_loss_backward"))(
              {g, *x, *labels, *weight, mode, kIgnored, forward()[1]}));
        },
        [=](X g) { return ref::NllBackward(g, *x, *labels, {*weight, kIgnored, 0, o.reduction}); });
  };
}

}  // namespace

Entries LossBackwards() {
  const auto reductions = [](Bounds bounds = {}) -> Rows<BackwardCase> {
    return {{"default", {.bounds = bounds}},
            {"sum", {.reduction = Reduction::kSum, .bounds = bounds}},
            {"no_reduction", {.reduction = Reduction::kNone, .bounds = bounds}}};
  };
  const auto weighted = [&](Bounds bounds = {}) {
    return Join(reductions(bounds), {{"weight", {.flag = true, .bounds = bounds}}});
  };
  return {
      Formula(
          "mse_loss",
          Loss([](T t) { return CallAten("mse_loss", {t.x, t.target, t.mode()}); },
               [](X g, T t) { return CallAten("mse_loss_backward", {g, t.x, t.target, t.mode()}); },
               [](X g, T t) { return ref::SquaredErrorBackward(g, t); }),
          reductions()),
      Formula("huber_loss",
              Loss([](T t) { return CallAten("huber_loss", {t.x, t.target, t.mode(), t.k}); },
                   [](X g, T t) {
                     return CallAten("huber_loss_backward", {g, t.x, t.target, t.mode(), t.k});
                   },
                   [](X g, T t) { return ref::HuberBackward(g, t, t.k); }),
              reductions()),
      Formula("smooth_l1_loss",
              Loss([](T t) { return CallAten("smooth_l1_loss", {t.x, t.target, t.mode(), t.k}); },
                   [](X g, T t) {
                     return CallAten("smooth_l1_loss_backward", {g, t.x, t.target, t.mode(), t.k});
                   },
                   [](X g, T t) { return ref::SmoothL1Backward(g, t, t.k); }),
              Join(reductions(), {{"zero_beta", {0}}})),
      Formula("binary_cross_entropy",
              Loss(
                  [](T t) {
                    return CallAten("binary_cross_entropy", {t.x, t.target, t.weight, t.mode()});
                  },
                  [](X g, T t) {
                    return CallAten("binary_cross_entropy_backward",
                                    {g, t.x, t.target, t.weight, t.mode()});
                  },
                  [](X g, T t) { return ref::BinaryCrossEntropyBackward(g, t, t.weight); }),
              weighted(kProbabilities)),
      Formula("soft_margin_loss",
              Loss([](T t) { return ref::Reduce(ref::SoftMargin(t.x, t.target), t.reduction); },
                   [](X g, T t) {
                     return CallAten("soft_margin_loss_backward", {g, t.x, t.target, t.mode()});
                   },
                   [](X g, T t) { return ref::SoftMarginBackward(g, t); }),
              reductions()),
      Formula("nll_loss", Nll(false), weighted()),
      Formula("nll_loss2d", Nll(true), weighted()),
  };
}

}  // namespace gradgate::catalog
