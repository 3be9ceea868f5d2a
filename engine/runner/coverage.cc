#include "engine/runner/coverage.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "common/text.h"

namespace gradgate {
namespace {

// A reason may quote a user's message.
constexpr size_t kMaxReasonBytes = 400;
constexpr size_t kTensorsNamed = 6;

void AddOnce(std::string_view name, google::protobuf::RepeatedPtrField<std::string>& names) {
  if (!std::ranges::contains(names, name)) *names.Add() = Tail(name);
}

std::string NamesText(std::vector<std::string> names) {
  const size_t hidden = names.size() - std::min(names.size(), kTensorsNamed);
  names.resize(names.size() - hidden);
  return absl::StrCat(absl::StrJoin(names, ", "),
                      hidden > 0 ? absl::StrCat(" and ", hidden, " more") : "");
}

}  // namespace

void Coverage::AddTensors(const Evaluator& declared, bool gradients) {
  const Signature& signature = declared.signature();
  if (covered_.outputs().empty()) {
    for (const numeric::Block& block : signature.results()) covered_.add_outputs(Tail(block.name));
  }
  if (!gradients) return;
  for (const numeric::Block& block : declared.inputs()) covered_.add_inputs(Tail(block.name));

  std::vector<std::string> constant, cut, detached;
  for (const Input& input : declared.instance().inputs) {
    if (!input.differentiable && input.value->inexact() && input.origin != Input::Origin::kBuffer)
      (input.cut ? cut : constant).push_back(input.name);
  }
  for (size_t k = 0; k < signature.results().size(); ++k) {
    if (IsInexact(signature.result_types()[k].dtype) &&
        !std::ranges::contains(signature.tracked(), k))
      detached.push_back(signature.results()[k].name);
  }
  const Instance& instance = declared.instance();
  const FirstCallNames names = instance.first_call ? instance.first_call() : FirstCallNames();
  if (!constant.empty()) LeaveOut("gradient of " + NamesText(constant), "does not require grad");
  if (!detached.empty()) LeaveOut("gradient through " + NamesText(detached), "detached");
  if (!cut.empty()) LeaveOut("gradient of " + NamesText(cut), "stop_gradient names it");
  if (!names.numbers.empty()) LeaveOut(NamesText(names.numbers), "a Python number, not a tensor");
  for (const std::string& option : std::set(names.surrogates.begin(), names.surrogates.end()))
    LeaveOut(option,
             "by design it makes an embedding's gradient no derivative, so it is turned off");
}

void Coverage::AddPoint(const Location& location) {
  if (location.profile != nullptr) AddOnce(location.profile->name, *covered_.mutable_profiles());
  for (const auto& [name, value] : location.sizes) {
    auto& [least, most] = ranges_.try_emplace(name, value, value).first->second;
    least = std::min(least, value);
    most = std::max(most, value);
  }
}

void Coverage::Add(const Finding& finding) {
  for (const std::string& layout : finding.layouts) AddOnce(layout, *covered_.mutable_layouts());
  for (const auto& [what, why] : finding.left_out) LeaveOut(what, why);
}

Coverage::Entry& Coverage::EntryFor(const std::string& what, const std::string& why) {
  const auto found = std::ranges::find(left_out_, what, &Entry::what);
  return found != left_out_.end() ? *found
                                  : left_out_.emplace_back(what, why.substr(0, kMaxReasonBytes));
}

void Coverage::LeaveOut(const std::string& what, const std::string& why) { EntryFor(what, why); }

void Coverage::LeaveOut(const std::string& what, const Location& location, const std::string& why) {
  if (location.profile != nullptr)
    return LeaveOut(absl::StrCat(what, what.empty() ? "" : " with ", location.profile->name), why);
  const std::string prefix = what.empty() ? "" : what + " at ";
  if (location.swept.empty())
    return LeaveOut(
        absl::StrCat(prefix, absl::StrJoin(location.sizes, " ", absl::PairFormatter("="))), why);
  EntryFor(absl::StrCat(prefix, location.swept, "="), why)
      .values.push_back(location.sizes.at(location.swept));
}

v1::Coverage Coverage::ToProto() const {
  v1::Coverage coverage = covered_;
  for (const auto& [name, reached] : ranges_) {
    v1::Coverage::Range& range = *coverage.add_sizes();
    range.set_name(name);
    range.set_least(reached.first);
    range.set_most(reached.second);
  }
  for (const Entry& entry : left_out_) {
    v1::Coverage::Omission& omission = *coverage.add_left_out();
    omission.set_what(Tail(absl::StrCat(entry.what, absl::StrJoin(entry.values, ", "))));
    omission.set_why(Tail(absl::StripTrailingAsciiWhitespace(entry.why)));
  }
  return coverage;
}

}  // namespace gradgate
