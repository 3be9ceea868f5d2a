// purity: a call harms nothing that it was lent, and shares nothing with another call.
#include <ATen/Context.h>

#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "engine/checks/checks.h"
#include "engine/checks/comparison.h"
#include "engine/checks/flat.h"
#include "engine/boundary/errors.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 800;
constexpr int kRepeats = 5;

// A tensor, and what it held when this was made.
class Watched {
 public:
  Watched(std::string name, const at::Tensor& tensor)
      : name_(std::move(name)),
        tensor_(tensor),
        version_(tensor._version()),
        bytes_(Bytes(tensor)) {}

  const std::string& name() const { return name_; }
  bool version_bumped() const { return tensor_._version() != version_; }
  bool changed() const {
    const at::Tensor now = Bytes(tensor_);
    return now.nbytes() != bytes_.nbytes() ||
           (now.nbytes() > 0 &&
            std::memcmp(now.const_data_ptr(), bytes_.const_data_ptr(), now.nbytes()) != 0);
  }

 private:
  static at::Tensor Bytes(const at::Tensor& tensor) {
    return tensor.detach().to_dense().cpu().clone(at::MemoryFormat::Contiguous);
  }

  std::string name_;
  at::Tensor tensor_;
  int64_t version_;
  at::Tensor bytes_;
};

class PurityCheck {
 public:
  explicit PurityCheck(Point& point)
      : point_(point),
        subject_(point.subject()),
        inputs_(subject_.instance().inputs),
        random_(point.RandomFor(kPurpose)),
        sample_(Comparison::SampleAt(point, numeric::Direction::kReverse, random_)),
        comparison_(point, subject_, sample_, random_.Next()) {}

  Finding Run() {
    Finding finding = Finding::Pass();
    for (const auto part :
         {&PurityCheck::Writes, &PurityCheck::UnwrittenMemory, &PurityCheck::Repeats,
          &PurityCheck::SecondBackward, &PurityCheck::Interleaved}) {
      Finding found = (this->*part)();
      if (found.failed()) return found;
      if (found.passed()) finding = Combine(finding, found);
    }
    return finding;
  }

 private:
  Finding Writes() {
    Evaluator::Call call = subject_.Prepare(subject_.Values(sample_.x));
    std::vector<Watched> lent;
    std::vector<const void*> histories;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      lent.emplace_back(inputs_[i].name, call.arguments[i]);
      histories.push_back(call.arguments[i].grad_fn().get());
    }
    subject_.Complete(call);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // Modules update their own state as they like.
      const bool own = inputs_[i].origin == Input::Origin::kBuffer ||
                       inputs_[i].origin == Input::Origin::kParameter;
      if (inputs_[i].origin == Input::Origin::kBuffer || !lent[i].changed()) continue;
      if (!lent[i].version_bumped() && inputs_[i].differentiable) {
        return Finding::Fail(
            absl::StrFormat("forward overwrites `%s` without a version bump", inputs_[i].name));
      }
      if (!own && !inputs_[i].pinned && inputs_[i].differentiable &&
          call.arguments[i].grad_fn().get() == histories[i]) {
        return Finding::Fail(
            absl::StrFormat("forward writes to `%s` and does not mark it dirty", inputs_[i].name));
      }
    }

    const Tensors cotangents = subject_.Cotangents(sample_.w);
    lent.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].origin != Input::Origin::kBuffer)
        lent.emplace_back("`" + inputs_[i].name + "`", call.arguments[i]);
    }
    for (size_t k = 0; k < cotangents.size(); ++k) {
      lent.emplace_back("the forward's " + subject_.results()[k].name, call.outputs.at(k));
      if (cotangents[k].defined())
        lent.emplace_back("the upstream gradient of " + subject_.results()[k].name, cotangents[k]);
    }
    subject_.Backward(call, cotangents);
    for (const Watched& tensor : lent) {
      if (tensor.changed()) return Finding::Fail("backward overwrites " + tensor.name());
    }
    return {};
  }

  // In its deterministic mode PyTorch fills new tensors with NaN.
  Finding UnwrittenMemory() {
    at::Context& context = at::globalContext();
    numeric::Vector observed;
    {
      const absl::Cleanup restore = [&, on = context.deterministicAlgorithms(),
                                     warn = context.deterministicAlgorithmsWarnOnly(),
                                     fill = context.deterministicFillUninitializedMemory()] {
        context.setDeterministicAlgorithms(on, warn);
        context.setDeterministicFillUninitializedMemory(fill);
      };
      context.setDeterministicAlgorithms(true, /*warn_only=*/true);
      context.setDeterministicFillUninitializedMemory(true);
      observed = comparison_.Observe();
    }
    return Judge(comparison_, observed, "when new memory holds NaN", "otherwise");
  }

  Finding Repeats() {
    Comparison strict(point_, subject_, {sample_.x, sample_.direction, sample_.w, /*repeat=*/true},
                      0);
    double spread = 0;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      Finding finding = Judge(strict, strict.Observe(), "in one call", "in another");
      if (!finding.passed()) return finding;
      spread = std::max(spread, finding.error);
    }
    Finding finding = Finding::Pass(0, spread);
    if (spread > 0)
      finding.message = absl::StrFormat("results vary by %.1g from call to call", spread);
    return finding;
  }

  Finding SecondBackward() {
    const Evaluator::Call call = subject_.Forward(subject_.Values(sample_.x));
    Tensors gradients;
    try {
      subject_.Backward(call, subject_.Cotangents(sample_.w), Graph::kRetain);
      gradients = subject_.Backward(call, subject_.Cotangents(sample_.w));
    } catch (const DerivativeRaised&) {
      // A backward that says it cannot run twice misleads nobody.
      return {};
    }
    return Judge(comparison_, comparison_.Join(call.outputs, gradients),
                 "in a second backward of one graph", "in the first");
  }

  // Two calls are alive at once, as when a module is used twice in a model, and share its state.
  Finding Interleaved() {
    Tensors ours = subject_.Values(sample_.x);
    Tensors theirs = subject_.Values(sample_.x, subject_.SiteFor({}).DrawDirection(random_), 0.5);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].pinned || inputs_[i].origin == Input::Origin::kBuffer) theirs[i] = ours[i];
    }
    const Evaluator::Call first = subject_.Forward(std::move(ours));
    Tensors gradients;
    try {
      Evaluator::Call second = subject_.Prepare(std::move(theirs));
      subject_.Complete(second, /*other_draws=*/true);
      gradients = subject_.Backward(first, subject_.Cotangents(sample_.w));
      subject_.Backward(second, subject_.Cotangents(random_.Signed(sample_.w.size(), 1)));
    } catch (const Raised&) {
      // Either the other values were refused, or autograd's own version check spoke up.
      return {};
    }
    return Judge(comparison_, comparison_.Join(first.outputs, gradients),
                 "when another call comes between forward and backward", "otherwise");
  }

  static Finding Judge(Comparison& comparison, const numeric::Vector& observed,
                       const std::string& ours, const std::string& theirs) {
    Finding outputs = comparison.Judge(observed, Part::kOutputs, ours, theirs);
    if (outputs.failed()) return outputs;
    return Combine(outputs, comparison.Judge(observed, Part::kDerivatives, ours, theirs));
  }

  Point& point_;
  Evaluator& subject_;
  const std::vector<Input>& inputs_;
  numeric::Random random_;
  const Comparison::Sample sample_;
  Comparison comparison_;
};

}  // namespace

Finding CheckPurity(Point& point) { return PurityCheck(point).Run(); }

}  // namespace gradgate
