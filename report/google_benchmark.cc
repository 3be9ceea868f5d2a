#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "report/coverage.h"
#include "report/formats.h"
#include "report/phrases.h"

namespace gradgate {
namespace {

using Json = nlohmann::ordered_json;

Json Entry(const std::string& name, const v1::Result& result, const v1::Timing& timing) {
  const double nanoseconds = timing.median_seconds() * 1e9;
  Json entry = {{"name", name},
                {"run_name", name},
                {"run_type", "iteration"},
                {"repetitions", 1},
                {"repetition_index", 0},
                {"threads", result.fingerprint().threads()},
                {"iterations", timing.sample_seconds_size() * timing.calls_per_sample()},
                {"real_time", nanoseconds},
                // Readers require this field, but only wall-clock time is measured.
                {"cpu_time", nanoseconds},
                {"time_unit", "ns"}};
  if (timing.bytes_per_second() > 0) entry["bytes_per_second"] = timing.bytes_per_second();
  if (timing.flops_per_second() > 0) entry["flops_per_second"] = timing.flops_per_second();
  if (timing.peak_memory_bytes() > 0) entry["max_bytes_used"] = timing.peak_memory_bytes();
  if (result.has_coverage()) entry["label"] = "checked: " + CoveredText(result.coverage());
  return entry;
}

}  // namespace

std::string GoogleBenchmarkJson(const v1::Run& run) {
  Json context = {
      {"date", absl::FormatTime(absl::RFC3339_sec, absl::FromUnixSeconds(run.created().seconds()),
                                absl::UTCTimeZone())},
      {"executable", "gradgate"},
      {"library_build_type", "release"},
      {"run", run.id()}};
  for (const auto& [key, value] : run.labels()) context.emplace(key, value);
  Json benchmarks = Json::array();
  for (const v1::Result& result : run.results()) {
    const std::string setting =
        absl::StrReplaceAll(FullSettingText(result), {{" ", "/"}, {"=", ":"}});
    for (const v1::Timing& timing : result.timings()) {
      context.emplace("cpu", result.fingerprint().cpu());
      context.emplace("torch", result.fingerprint().torch());
      const std::string name =
          absl::StrCat(CaseName(result), "/", setting, "/", Name(timing.phase()));
      benchmarks.push_back(Entry(name, result, timing));
      if (timing.has_cold()) benchmarks.push_back(Entry(name + "/cold", result, timing.cold()));
    }
  }
  return Json{{"context", context}, {"benchmarks", benchmarks}}.dump(2) + "\n";
}

}  // namespace gradgate
