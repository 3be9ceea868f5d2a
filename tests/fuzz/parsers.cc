// libFuzzer's entry to the parsers that we wrote. `./dev fuzz` runs it.
//
// The first byte chooses the parser. Beyond not crashing, what is accepted must make sense.
#include <cmath>
#include <filesystem>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "client/request.h"
#include "client/values.h"
#include "common/bundle.h"
#include "common/selector.h"
#include "common/text.h"
#include "server/schedule/cron.h"

namespace gradgate {
namespace {

void FuzzSelector(const std::string& text) {
  const auto selector = Selector::Parse(text);
  if (!selector.ok()) return;
  CHECK(!selector->subject.empty() && !selector->case_name.empty());
  CHECK_EQ(selector->file.empty(), selector->kind != Selector::Kind::kPython);
  CHECK(selector->kind == Selector::KindOf(text));
  Matches(selector->subject, selector->case_name);
}

void FuzzCron(const std::string& text) {
  const auto cron = Cron::Parse(text, "Europe/Berlin");
  if (!cron.ok()) return;
  // The night on which the clocks go forward.
  absl::Time time = absl::FromCivil(absl::CivilMinute(2027, 3, 28, 0, 58), absl::UTCTimeZone());
  for (int firing = 0; firing < 3; ++firing) {
    const absl::Time next = cron->After(time);
    // A Sunday the 29th of February can be 40 years away.
    CHECK(next > time && next < time + absl::Hours(40 * 366 * 24));
    time = next;
  }
}

void FuzzValues(const std::string& text) {
  for (const auto& value : {ParseSeconds(text, ""), ParseFraction(text, "")})
    CHECK(!value.ok() || (*value > 0 && std::isfinite(*value)));
  CHECK_GT(ParseBytes(text, "").value_or(1), 0);
}

void FuzzSizes(const std::string& text) {
  // ParseCommandLine refuses text that is not UTF-8.
  if (Tail(text) != text) return;
  const auto spec =
      SpecFrom({.selectors = {"nn.Linear"}, .sizes = absl::StrSplit(text, ',')}, v1::ACTION_CHECK);
  if (spec.ok()) CHECK(v1::RunSpec().ParseFromString(spec->SerializeAsString()));
}

// A path on each line.
void FuzzBundle(const std::string& text) {
  v1::Bundle bundle;
  for (const std::string_view path : absl::StrSplit(text, '\n')) {
    auto& file = *bundle.add_files();
    file.set_path(path);
  }
  if (!Validate(bundle).ok()) return;
  for (const auto& file : bundle.files()) {
    // As the kernel reads it, which is up to a NUL.
    const std::filesystem::path path(
        file.path().c_str());  // NOLINT(readability-redundant-string-cstr)
    const std::string place = ("/top" / path).lexically_normal();
    CHECK(place.starts_with("/top/") && !place.ends_with('/'));
  }
}

}  // namespace
}  // namespace gradgate

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr std::array kParsers = {gradgate::FuzzSelector, gradgate::FuzzCron, gradgate::FuzzValues,
                                   gradgate::FuzzSizes, gradgate::FuzzBundle};
  if (size > 0)
    kParsers.at(static_cast<unsigned char>(data[0]) % kParsers.size())({data + 1, size - 1});
  return 0;
}
