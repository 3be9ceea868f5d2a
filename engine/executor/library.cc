#include "engine/executor/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <ranges>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "engine/boundary/errors.h"
#include "engine/catalog/catalog.h"
#include "engine/operators/operator.h"

namespace gradgate {
namespace {

bool IsSample(const Selector& selector) {
  return selector.kind == Selector::Kind::kCatalog && selector.subject.starts_with("torch:");
}

template <typename Range>
std::vector<std::string> Strings(Range range) {
  return {range.begin(), range.end()};
}

}  // namespace

absl::Status Library::SetUp(const v1::ExecutorRequest::Setup& setup) {
  setup_ = setup;
  // An operator's arguments are the run's.
  std::erase_if(loaded_, [](const auto& entry) { return !entry.first.empty(); });
  if (!setup.working_folder().empty() && chdir(setup.working_folder().c_str()) != 0) {
    return absl::InternalError(absl::StrCat("cannot enter ", setup.working_folder()));
  }
  for (const std::string& name : setup.options().libraries()) {
    if (dlopen(setup.files().at(name).c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
      return absl::InvalidArgumentError(absl::StrCat("cannot load ", name, ": ", dlerror()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Subject>> Library::Load(const Selector& selector) const {
  if (IsSample(selector)) {
    try {
      return loaders_.samples(selector.subject);
    } catch (const std::exception& error) {
      return absl::InternalError(absl::StrCat("cannot load PyTorch's samples: ", Describe(error)));
    }
  }
  if (selector.kind == Selector::Kind::kCatalog) return Catalog();
  if (selector.kind == Selector::Kind::kOperator) {
    const auto& inputs = setup_.options().inputs();
    ASSIGN_OR_RETURN(Subject subject,
                     OperatorSubject(selector.subject, {inputs.begin(), inputs.end()}));
    return std::vector{std::move(subject)};
  }

  try {
    return loaders_.file(setup_.files().at(selector.file));
  } catch (const std::exception& error) {
    return absl::InternalError(
        absl::StrCat("cannot import ", selector.file, ": ", Describe(error)));
  }
}

absl::StatusOr<const Library::Subjects*> Library::SubjectsFor(const Selector& selector) {
  const std::string key = selector.kind == Selector::Kind::kOperator ? "op:" + selector.subject
                          : IsSample(selector)                       ? selector.subject
                                                                     : selector.file;
  if (!loaded_.contains(key)) {
    ASSIGN_OR_RETURN(std::vector<Subject> subjects, Load(selector));
    Subjects& known = loaded_[key];
    for (Subject& subject : subjects) {
      const std::string name = subject.name;
      known[name] = std::move(subject);
    }
  }
  return &loaded_[key];
}

absl::StatusOr<std::vector<Library::Match>> Library::Find(const std::string& text) {
  ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
  ASSIGN_OR_RETURN(const Subjects* known, SubjectsFor(selector));
  if (known->empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(selector.file, " has no case: mark a function with @gradgate.case()"));
  }
  const std::string prefix = selector.kind == Selector::Kind::kPython     ? selector.file + "::"
                             : selector.kind == Selector::Kind::kOperator ? "op:"
                                                                          : "";
  // Every task names its subject exactly, and must not pay for a search.
  auto [first, last] = known->equal_range(selector.subject);
  if (first == last) std::tie(first, last) = std::pair(known->begin(), known->end());
  std::vector<Match> matches;
  const Subject* named = nullptr;
  for (const auto& [name, subject] : std::ranges::subrange(first, last)) {
    if (!Matches(selector.subject, name)) continue;
    named = &subject;
    Match match{prefix + name, &subject};
    const auto exact = std::ranges::find(subject.cases, selector.case_name, &Case::name);
    for (const Case& candidate : subject.cases) {
      if (exact != subject.cases.end() ? &candidate == &*exact
                                       : Matches(selector.case_name, candidate.name)) {
        match.cases.push_back(&candidate);
      }
    }
    if (!match.cases.empty()) matches.push_back(std::move(match));
  }
  if (!matches.empty()) return matches;
  if (named == nullptr)
    return UnknownName("subject", selector.subject, Strings(std::views::keys(*known)));
  return UnknownName("case", selector.case_name,
                     Strings(named->cases | std::views::transform(&Case::name)));
}

}  // namespace gradgate
