// Phrases that every report format shares. They hold users' text as it is.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/table.h"
#include "proto/names.h"
#include "proto/selector.h"

namespace gradgate {

// `Of` is a Result or a Comparison.
template <typename Of>
std::string CaseName(const Of& of) {
  return Selector::Exactly(of.subject(), of.case_() == "default" ? "" : of.case_());
}

// "float32 cuda eval compiled"; the usual mode and variant go unsaid.
template <typename Of>
std::string SettingText(const Of& of, bool with_mode = true) {
  std::string text = absl::StrCat(Name(of.dtype()), " ", of.device());
  if (with_mode && of.mode() == v1::MODE_EVAL) text += " eval";
  if (of.variant() > v1::VARIANT_EAGER) absl::StrAppend(&text, " ", Name(of.variant()));
  return text;
}

// The same, with the sizes.
template <typename Of>
std::string FullSettingText(const Of& of) {
  return absl::StrCat(SettingText(of), of.sizes().empty() ? "" : " ", SizesText(of.sizes()));
}

// "1.21x (1.19 to 1.23)"; empty if there was nothing to compare with.
std::string RatioText(const v1::Comparison& comparison);

// "slower", or "slower (muted)".
std::string ChangeText(const v1::Comparison& comparison);

// "12 pass, 1 fail; 5 same, 1 slower".
std::string TallyText(const v1::Run& run);

// Each has a heading row, or is empty. The gravest rows come first. If there are many comparisons,
// those that need no attention are left out unless `all`.
Table ComparisonsTable(const v1::Run& run, bool all);
Table VerdictChangesTable(const v1::Run& run);
Table TimingsTable(const v1::Run& run);

}  // namespace gradgate
