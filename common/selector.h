// What users write to choose subjects:
//   nn.LSTM   'nn.*'   nn.LSTM/packed   dir/cases.py   dir/cases.py::name/case   op:aten::gelu
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gradgate {

struct Selector {
  enum class Kind { kCatalog, kPython, kOperator };

  static absl::StatusOr<Selector> Parse(std::string_view text);

  // The selector of exactly this case of this subject.
  static std::string Exactly(std::string_view subject, std::string_view case_name);

  // Does not validate `text`. A subject's name is also a selector.
  static Kind KindOf(std::string_view text);

  Kind kind = Kind::kCatalog;
  std::string file;           // For kPython: the path as typed.
  std::string subject = "*";  // Within the catalogue or the file; an operator's qualified name.
  std::string case_name = "*";
};

// Whether `name` matches `pattern`, in which `*`, `?` and `[...]` are wildcards.
bool Matches(const std::string& pattern, const std::string& name);

}  // namespace gradgate
