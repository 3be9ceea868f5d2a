#include "common/selector.h"

#include <fnmatch.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace gradgate {

Selector::Kind Selector::KindOf(std::string_view text) {
  if (text.starts_with("op:")) return Kind::kOperator;
  const bool python = text.ends_with(".py") || absl::StrContains(text, ".py::");
  return python ? Kind::kPython : Kind::kCatalog;
}

absl::StatusOr<Selector> Selector::Parse(std::string_view text) {
  Selector selector{.kind = KindOf(text)};
  std::string_view rest = text;
  if (selector.kind == Kind::kOperator) rest = absl::StripPrefix(text, "op:");
  if (selector.kind == Kind::kPython) {
    const size_t end = text.find(".py::");
    if (end == std::string_view::npos) {
      selector.file = text;
      return selector;
    }
    selector.file = text.substr(0, end + 3);
    rest = text.substr(end + 5);
  }
  const size_t slash = rest.find('/');
  selector.subject = rest.substr(0, slash);
  if (slash != std::string_view::npos) selector.case_name = rest.substr(slash + 1);
  if (selector.subject.empty() || selector.case_name.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text,
        "' names no subject; write nn.LSTM, nn.LSTM/packed, cases.py::name or op:aten::gelu"));
  }
  return selector;
}

std::string Selector::Exactly(std::string_view subject, std::string_view case_name) {
  return case_name.empty() ? std::string(subject) : absl::StrCat(subject, "/", case_name);
}

bool Matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace gradgate
