#include "common/steps.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/selector.h"

namespace gradgate {

const v1::RunSpec& StepOf(const v1::RunSpec& spec, int step) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a view of the spec, either way.
  return step >= 0 && step < spec.steps_size() ? spec.steps(step) : spec;
}

bool Selects(const std::string& selector, const std::string& subject,
             const std::string& case_name) {
  const absl::StatusOr<Selector> wanted = Selector::Parse(selector);
  const absl::StatusOr<Selector> actual = Selector::Parse(subject);
  if (!wanted.ok() || !actual.ok()) return false;
  const bool anywhere = wanted->kind == Selector::Kind::kCatalog && wanted->subject == "*";
  return (anywhere || (wanted->kind == actual->kind && Matches(wanted->file, actual->file))) &&
         Matches(wanted->subject, actual->subject) && Matches(wanted->case_name, case_name);
}

bool AnySelects(const google::protobuf::RepeatedPtrField<std::string>& selectors,
                const std::string& subject, const std::string& case_name) {
  return selectors.empty() || std::ranges::any_of(selectors, [&](const std::string& selector) {
           return Selects(selector, subject, case_name);
         });
}

bool HasLabels(const LabelMap& labels, const LabelMap& wanted) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const auto& label) {
    const auto found = labels.find(label.first);
    return found != labels.end() && found->second == label.second;
  });
}

bool Suits(const LabelMap& labels, const std::string& torch_build, const LabelMap& wanted) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const auto& label) {
    const auto& [key, value] = label;
    if (const auto found = labels.find(key); found != labels.end()) return found->second == value;
    return key == "torch" && torch_build.starts_with(value) &&
           !absl::ascii_isdigit(torch_build[value.size()]);
  });
}

std::string LabelsText(const LabelMap& labels) {
  return absl::StrJoin(std::map<std::string, std::string>(labels.begin(), labels.end()), " ",
                       absl::PairFormatter("="));
}

}  // namespace gradgate
