// Phrases that the pages and every report format share. They do not escape users' text; each
// format does that. Thread-safe.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/names.h"
#include "common/selector.h"
#include "proto/history.pb.h"

namespace gradgate {

// `Of` is a Result or a Comparison.
template <typename Of>
std::string CaseName(const Of& of) {
  return Selector::Exactly(of.subject(), of.case_() == "default" ? "" : of.case_());
}

// "float32 cuda eval compiled"; the default mode and variant are left out.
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

// What must agree for two timings to be comparable; never the host's name. Stored series have this
// text in their keys, so rewording it would start every history again.
std::string HardwareText(const v1::Fingerprint& fingerprint);

// "1 run", "2 runs".
std::string CountText(int64_t count, std::string_view noun);

// Three significant digits with a fitting unit: "12.3 us".
std::string SecondsText(double seconds);

// In the local time zone.
std::string TimeText(const google::protobuf::Timestamp& time);

bool PassedOrSkipped(v1::Verdict verdict);

// Whether a result is shown in full even without --verbose.
bool Noteworthy(const v1::Result& result);

// The check that gave the result its verdict, or null.
const v1::CheckResult* DecidingCheck(const v1::Result& result);

// The smallest sizes at which it failed, or else the sizes that it ran at.
std::string FailingSizesText(const v1::Result& result);

// `server` is empty for a local run.
std::string ReplayCommand(const v1::Result& result, const std::string& server);

// "1.21x (1.19 to 1.23)"; empty if there was nothing to compare with.
std::string RatioText(const v1::Comparison& comparison);

// "slower", or "slower (muted)".
std::string ChangeText(const v1::Comparison& comparison);

// How many results have each verdict, or comparisons each change, in a fixed order.
using Tally = std::vector<std::pair<std::string, int>>;
Tally VerdictTally(const v1::Run& run);
Tally ChangeTally(const v1::Run& run);

// "12 pass, 1 fail; 5 same, 1 slower".
std::string TallyText(const v1::Run& run);

// "check nn.LSTM", or "schedule nightly".
std::string CommandText(const v1::Run& run);

// "running 3/40", "cancelled", or the outcome's name.
std::string StatusText(const v1::Run& run);

// How long a run that has ended took.
std::string ElapsedText(const v1::Run& run);

// "slower, 1.21x".
std::string ShiftText(const v1::Series::Shift& shift);

// LabelsText, with the commit shortened.
std::string ShortLabelsText(google::protobuf::Map<std::string, std::string> labels);

}  // namespace gradgate
