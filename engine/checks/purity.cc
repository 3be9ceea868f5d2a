// purity: a call changes none of its arguments behind autograd, and shares no state with another.

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/boundary/errors.h"
#include "engine/checks/checks.h"
#include "engine/checks/shared/comparison.h"

namespace gradgate {
namespace {

using Part = Comparison::Part;

constexpr uint64_t kPurpose = 800;
constexpr int kRepeats = 5;

// A tensor, and what it held when this was made.
class Watched {
 public:
  Watched(std::string name, const ArrayPtr& tensor)
      : name_(std::move(name)),
        tensor_(tensor),
        version_(tensor->version()),
        bytes_(tensor->Bytes()) {}

  const std::string& name() const { return name_; }
  bool version_bumped() const { return tensor_->version() != version_; }
  bool changed() const { return tensor_->Bytes() != bytes_; }

 private:
  std::string name_;
  ArrayPtr tensor_;
  int64_t version_;
  std::string bytes_;
};

class PurityCheck {
 public:
  explicit PurityCheck(Point& point)
      : point_(point),
        subject_(point.subject()),
        inputs_(subject_.instance().inputs),
        overwrites_(subject_.instance().overwrites),
        random_(point.RandomFor(kPurpose)),
        sample_(Comparison::SampleAt(point, numeric::Direction::kReverse, random_)),
        comparison_(point, subject_, sample_, random_.Next()) {}

  Finding Run() {
    Finding finding = Finding::Pass();
    for (const auto part :
         {&PurityCheck::Writes, &PurityCheck::UnwrittenMemory, &PurityCheck::Repeats,
          &PurityCheck::SecondBackward, &PurityCheck::Interleaved}) {
      Finding found = (this->*part)();
      if (found.failed() && !point_.options().is_known(found)) return found;
      if (found.passed() || found.failed()) finding = Combine(finding, found);
    }
    return finding;
  }

 private:
  Finding Writes() {
    Call call = subject_.caller().Prepare(subject_.signature().Values(sample_.x));
    std::vector<Watched> watched;
    std::vector<std::shared_ptr<const void>> histories;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      watched.emplace_back(inputs_[i].name, call.arguments[i]);
      histories.push_back(call.arguments[i]->history());
    }
    subject_.caller().Complete(call);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // A module may update its own state.
      const bool own = inputs_[i].origin == Input::Origin::kBuffer ||
                       inputs_[i].origin == Input::Origin::kParameter;
      if (!MustKeep(inputs_[i]) || !watched[i].changed()) continue;
      if (!watched[i].version_bumped() && inputs_[i].differentiable) {
        return Overwrite(
            absl::StrFormat("forward overwrites `%s` without a version bump", inputs_[i].name),
            inputs_[i].name);
      }
      if (!own && !inputs_[i].pinned && inputs_[i].differentiable &&
          call.arguments[i]->history() == histories[i]) {
        return Overwrite(
            absl::StrFormat("forward writes to `%s` and does not mark it dirty", inputs_[i].name),
            inputs_[i].name);
      }
    }

    const Arrays cotangents = subject_.signature().Cotangents(sample_.w);
    watched.clear();
    // What `overwrites` calls each.
    std::vector<std::string> keys;
    const auto watch = [&](const std::string& key, std::string name, const ArrayPtr& tensor) {
      if (!tensor || overwrites_.contains(key)) return;
      keys.push_back(key);
      watched.emplace_back(std::move(name), tensor);
    };
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (MustKeep(inputs_[i]))
        watch(inputs_[i].name, "`" + inputs_[i].name + "`", call.arguments[i]);
    }
    for (size_t k = 0; k < cotangents.size(); ++k) {
      const std::string& name = subject_.signature().results()[k].name;
      watch("output", "the forward's " + name, call.outputs.at(k));
      watch("grad_output", "the upstream gradient of " + name, cotangents[k]);
    }
    subject_.caller().PullBack(call, cotangents);
    for (size_t n = 0; n < watched.size(); ++n) {
      if (watched[n].changed())
        return Overwrite("backward overwrites " + watched[n].name(), keys[n]);
    }
    return {};
  }

  bool MustKeep(const Input& input) const {
    return input.origin != Input::Origin::kBuffer && !overwrites_.contains(input.name);
  }

  Finding Overwrite(const std::string& what, const std::string& key) const {
    std::set<std::string> all = overwrites_;
    all.insert(key);
    return Finding::Fail(absl::StrCat(what, "\nIf that is by design, give the Call overwrites=[\"",
                                      absl::StrJoin(all, "\", \""), "\"]."));
  }

  Finding UnwrittenMemory() {
    numeric::Vector observed;
    {
      const auto filled = subject_.framework().FillNewMemory();
      observed = comparison_.Observe();
    }
    return Compare(comparison_, observed, "when new memory holds NaN", "otherwise");
  }

  Finding Repeats() {
    Comparison strict(point_, subject_, {sample_.x, sample_.direction, sample_.w, /*repeat=*/true},
                      0);
    double spread = 0;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      Finding finding = Compare(strict, strict.Observe(), "in one call", "in another");
      if (!finding.passed()) return finding;
      spread = std::max(spread, finding.error);
    }
    Finding finding = Finding::Pass(0, spread);
    if (spread > 0)
      finding.message = absl::StrFormat("results vary by %.1g from call to call", spread);
    return finding;
  }

  Finding SecondBackward() {
    // The first may use up what it is allowed to overwrite.
    if (overwrites_.size() > overwrites_.count("grad_output")) return {};
    const Call call = subject_.Forward(sample_.x);
    Arrays gradients;
    try {
      subject_.caller().PullBack(call, subject_.signature().Cotangents(sample_.w),
                                 Backward::kRetain);
      gradients = subject_.caller().PullBack(call, subject_.signature().Cotangents(sample_.w));
    } catch (const DerivativeRaised&) {
      // A backward may refuse to run twice.
      return {};
    }
    return Compare(comparison_, comparison_.Join(call.outputs, gradients),
                   "in a second backward of one graph", "in the first");
  }

  // Two calls are alive at once, as when a module is used twice in a model, and share its state.
  Finding Interleaved() {
    Arrays ours = subject_.signature().Values(sample_.x);
    Arrays theirs =
        subject_.signature().Values(sample_.x, subject_.SiteFor({}).DrawDirection(random_), 0.5);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].pinned || inputs_[i].origin == Input::Origin::kBuffer) theirs[i] = ours[i];
    }
    const Call first = subject_.caller().Forward(std::move(ours));
    Arrays gradients;
    try {
      Call second = subject_.caller().Prepare(std::move(theirs));
      subject_.caller().Complete(second, /*draws=*/1);
      gradients = subject_.caller().PullBack(first, subject_.signature().Cotangents(sample_.w));
      subject_.caller().PullBack(
          second, subject_.signature().Cotangents(random_.Signed(sample_.w.size(), 1)));
    } catch (const Raised&) {
      // Either the other values were refused, or autograd's own version check raised.
      return {};
    }
    return Compare(comparison_, comparison_.Join(first.outputs, gradients),
                   "when another call comes between forward and backward", "otherwise");
  }

  static Finding Compare(Comparison& comparison, const numeric::Vector& observed,
                         const std::string& ours, const std::string& theirs) {
    Finding outputs = comparison.Compare(observed, Part::kOutputs, ours, theirs);
    if (outputs.failed()) return outputs;
    return Combine(outputs, comparison.Compare(observed, Part::kDerivatives, ours, theirs));
  }

  Point& point_;
  Evaluator& subject_;
  const std::vector<Input>& inputs_;
  const std::set<std::string>& overwrites_;
  numeric::Random random_;
  const Comparison::Sample sample_;
  Comparison comparison_;
};

}  // namespace

Finding CheckPurity(Point& point) { return PurityCheck(point).Run(); }

}  // namespace gradgate
