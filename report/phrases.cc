#include "report/phrases.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/outcome.h"
#include "common/steps.h"
#include "common/verdicts.h"

namespace gradgate {
namespace {

constexpr size_t kShortCommit = 10;
constexpr int kSelectorsNamed = 6;

Tally TallyOf(const google::protobuf::EnumDescriptor& type,
              const google::protobuf::Map<std::string, int32_t>& counts) {
  std::vector<std::string> names;
  for (int value = 1; value < type.value_count(); ++value) names.push_back(NameOf(type, value));
  names.emplace_back(kMuted);
  Tally tally;
  for (const std::string& name : names) {
    if (counts.contains(name)) tally.emplace_back(name, counts.at(name));
  }
  return tally;
}

std::string Joined(const Tally& tally) {
  return absl::StrJoin(tally, ", ", [](std::string* text, const auto& entry) {
    absl::StrAppend(text, entry.second, " ", entry.first);
  });
}

}  // namespace

std::string HardwareText(const v1::Fingerprint& fingerprint) {
  return absl::StrCat(fingerprint.gpu(), fingerprint.gpu().empty() ? "" : ", ", fingerprint.cpu(),
                      ", ", fingerprint.threads(),
                      fingerprint.threads() == 1 ? " thread" : " threads", ", ",
                      fingerprint.method());
}

std::string CountText(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string SecondsText(double seconds) {
  // The bounds are the values that round up to 100 and to 1 at three digits.
  if (seconds >= 99.95) return absl::StrFormat("%.0f s", seconds);
  for (const char* unit : {"s", "ms", "us"}) {
    if (seconds >= 0.9995) return absl::StrFormat("%.3g %s", seconds, unit);
    seconds *= 1000;
  }
  return absl::StrFormat("%.3g ns", seconds);
}

std::string TimeText(const google::protobuf::Timestamp& time) {
  static const absl::TimeZone kZone = absl::LocalTimeZone();
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixSeconds(time.seconds()), kZone);
}

bool PassedOrSkipped(v1::Verdict verdict) {
  return Worse(verdict, v1::VERDICT_PASS) == v1::VERDICT_PASS;
}

bool Noteworthy(const v1::Result& result) {
  // A pass has a message when, for example, a known issue has been fixed.
  return !PassedOrSkipped(result.verdict()) || result.lost() ||
         (result.verdict() == v1::VERDICT_PASS && !result.message().empty());
}

const v1::CheckResult* DecidingCheck(const v1::Result& result) {
  const auto found =
      std::ranges::find(result.checks(), result.verdict(), &v1::CheckResult::verdict);
  return found == result.checks().end() ? nullptr : &*found;
}

std::string FailingSizesText(const v1::Result& result) {
  const v1::CheckResult* check = DecidingCheck(result);
  return SizesText(check != nullptr && !check->sizes().empty() ? check->sizes() : result.sizes());
}

std::string ReplayCommand(const v1::Result& result, const std::string& server) {
  return absl::StrCat("gradgate replay ", result.id(), server.empty() ? "" : " --server ", server);
}

std::string RatioText(const v1::Comparison& comparison) {
  if (comparison.ratio() == 0) return "";
  return absl::StrFormat("%.2fx (%.2f to %.2f)", comparison.ratio(), comparison.ratio_low(),
                         comparison.ratio_high());
}

std::string ChangeText(const v1::Comparison& comparison) {
  return Name(comparison.change()) + (comparison.muted() ? " (muted)" : "");
}

Tally VerdictTally(const v1::Run& run) {
  return TallyOf(*v1::Verdict_descriptor(), run.verdicts());
}

Tally ChangeTally(const v1::Run& run) { return TallyOf(*v1::Change_descriptor(), run.changes()); }

std::string TallyText(const v1::Run& run) {
  if (run.verdicts().empty()) return "no results";
  return absl::StrCat(Joined(VerdictTally(run)),
                      run.lost() > 0 ? absl::StrCat(" (", run.lost(), " no longer checked)") : "",
                      run.changes().empty() ? "" : "; ", Joined(ChangeTally(run)));
}

std::string CommandText(const v1::Run& run) {
  const v1::RunSpec& spec = run.spec();
  if (!run.schedule().empty()) return "schedule " + run.schedule();
  if (!spec.results_of().empty())
    return absl::StrCat("compare ", spec.baseline(), " ", spec.results_of());
  if (!spec.replay_of().empty()) return "replay " + spec.replay_of();
  if (!spec.suite().empty()) return "run " + spec.suite();
  const auto& all = spec.selectors();
  const int named = std::min(all.size(), kSelectorsNamed);
  return absl::StrCat(Name(spec.options().action()), " ",
                      absl::StrJoin(all.begin(), all.begin() + named, " "),
                      named < all.size() ? absl::StrCat(" and ", all.size() - named, " more") : "");
}

std::string StatusText(const v1::Run& run) {
  if (run.state() == v1::STATE_RUNNING)
    return absl::StrCat("running ", run.jobs_done(), "/", run.jobs());
  if (run.state() == v1::STATE_CANCELLED) return Name(run.state());
  return std::string(OutcomeName(OutcomeOf(run)));
}

std::string ElapsedText(const v1::Run& run) {
  const int64_t micros =
      google::protobuf::util::TimeUtil::DurationToMicroseconds(run.finished() - run.created());
  return SecondsText(static_cast<double>(micros) * 1e-6);
}

std::string ShiftText(const v1::Series::Shift& shift) {
  return absl::StrFormat("%s%s, %.2fx", shift.drift() ? "drifting " : "",
                         shift.ratio() > 1 ? "slower" : "faster", shift.ratio());
}

std::string ShortLabelsText(LabelMap labels) {
  if (labels.contains("commit")) labels["commit"] = labels["commit"].substr(0, kShortCommit);
  return LabelsText(labels);
}

}  // namespace gradgate
