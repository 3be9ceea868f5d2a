// layout: equal values give equal results, however the inputs and upstream gradients lie in memory.
// A forward may refuse a layout. A backward may not, since its caller has no say in what it gets.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "engine/checks/checks.h"
#include "engine/checks/comparison.h"
#include "engine/checks/flat.h"
#include "engine/checks/layouts.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 700;
// Inputs are varied one at a time too, up to this many: a kernel may assume that two lie alike.
constexpr size_t kMaxSingleInputs = 4;
constexpr double kSlightError = 0.05;

bool Repeats(const at::Tensor& tensor) { return std::ranges::count(tensor.strides(), 0) > 0; }

class LayoutCheck {
 public:
  explicit LayoutCheck(Point& point)
      : point_(point),
        subject_(point.subject()),
        random_(point.RandomFor(kPurpose)),
        sample_(Comparison::SampleAt(point, numeric::Direction::kReverse, random_)),
        plain_(point, subject_, sample_, random_.Next()) {}

  Finding Run() {
    const std::vector<Input>& inputs = subject_.instance().inputs;
    for (const Layout& layout : kLayouts) {
      if (Finding finding = Try(layout, {}); finding.failed()) return finding;
      std::vector<size_t> free;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const bool own = inputs[i].origin == Input::Origin::kParameter ||
                         inputs[i].origin == Input::Origin::kBuffer;
        if (!inputs[i].pinned && (!own || layout.for_parameters) &&
            inputs[i].value.layout() == at::kStrided) {
          free.push_back(i);
        }
      }
      for (size_t n = 0; free.size() > 1 && n < std::min(free.size(), kMaxSingleInputs); ++n) {
        if (Finding finding = Try(layout, {free[n]}); finding.failed()) return finding;
      }
      if (free.empty()) continue;
      if (Finding finding = Try(layout, free); finding.failed()) return finding;
    }
    return Finding::Pass();
  }

 private:
  // Lays out these inputs or, with none, the upstream gradients.
  Finding Try(const Layout& layout, const std::vector<size_t>& inputs) {
    Tensors values = subject_.Values(sample_.x);
    Tensors cotangents = subject_.Cotangents(sample_.w);
    bool changed = false, repeated = false;
    const auto lay_out = [&](at::Tensor& tensor, bool may_repeat) {
      if (!tensor.defined() || tensor.numel() == 0) return;
      const at::Tensor laid = layout.apply(tensor);
      if (!laid.defined() || (Repeats(laid) && !may_repeat)) return;
      changed |= laid.strides() != tensor.strides() || laid.storage_offset() != 0;
      repeated |= Repeats(laid);
      tensor = laid;
    };
    for (const size_t i : inputs) {
      const Input& input = subject_.instance().inputs[i];
      lay_out(values[i], input.differentiable && input.origin == Input::Origin::kDrawn);
    }
    for (size_t k = 0; inputs.empty() && k < cotangents.size(); ++k) lay_out(cotangents[k], true);
    if (!changed) return {};

    const std::string when = absl::StrCat(
        "when ",
        inputs.empty()      ? "the upstream gradient"
        : inputs.size() > 1 ? "every input"
                            : absl::StrCat("`", subject_.instance().inputs[inputs[0]].name, "`"),
        " is ", layout.name);
    try {
      std::optional<Comparison> other_values;
      if (repeated)
        other_values.emplace(point_, subject_, SampleOf(values, cotangents), random_.Next());
      Finding finding =
          Judge(other_values ? *other_values : plain_, std::move(values), cotangents, when);
      return repeated && !inputs.empty() && OrderExplains(finding) ? Finding() : finding;
    } catch (const Raised&) {
      return {};
    }
  }

  // Equal rows have no variance, and a norm then magnifies the order of summing. A kernel that
  // misreads them meets NaN, and so is not excused by this.
  bool OrderExplains(const Finding& finding) const {
    if (!finding.mismatch || !std::isfinite(finding.mismatch->actual())) return false;
    // Equal terms all round the same way, so a sum's error grows as their number, not as its root.
    const bool sums_narrowly = c10::toRealValueType(subject_.narrowest_input()) == at::kFloat;
    const double growth =
        sums_narrowly ? std::sqrt(static_cast<double>(subject_.elements())) / 4 : 1;
    const v1::Mismatch& worst = *finding.mismatch;
    return finding.error < kSlightError ||
           std::abs(worst.actual() - worst.expected()) < growth * worst.bar();
  }

  Finding Judge(Comparison& comparison, Tensors values, const Tensors& cotangents,
                const std::string& when) {
    const Evaluator::Call call = subject_.Forward(std::move(values));
    const std::string otherwise = "when contiguous";
    Finding outputs =
        comparison.Judge(comparison.Join(call.outputs, {}), Part::kOutputs, when, otherwise);
    // Random numbers are drawn in the order of memory.
    if (outputs.failed()) return subject_.random() ? Finding() : outputs;
    try {
      return comparison.Judge(comparison.Join(call.outputs, subject_.Backward(call, cotangents)),
                              Part::kDerivatives, when, otherwise);
    } catch (const DerivativeRaised& error) {
      return Finding::Fail(absl::StrCat("backward raises ", when, ": ", error.what()));
    }
  }

  Comparison::Sample SampleOf(const Tensors& values, const Tensors& cotangents) const {
    Tensors varied, tracked;
    for (const size_t i : subject_.varied()) varied.push_back(values[i]);
    for (const size_t k : subject_.tracked()) tracked.push_back(cotangents[k]);
    return {Flatten(varied, subject_.inputs()), sample_.direction,
            Flatten(tracked, subject_.outputs())};
  }

  Point& point_;
  Evaluator& subject_;
  numeric::Random random_;
  const Comparison::Sample sample_;
  Comparison plain_;
};

}  // namespace

Finding CheckLayout(Point& point) { return LayoutCheck(point).Run(); }

}  // namespace gradgate
