#include "server/plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "proto/bundle.h"
#include "proto/limits.h"
#include "proto/names.h"
#include "proto/selector.h"
#include "proto/status_macros.h"

namespace gradgate {
namespace {

// Few enough to spread one subject over workers and to lose little with one of them.
constexpr int kCasesPerCheckJob = 8;

template <typename Enum>
absl::Status ValidateEnums(const google::protobuf::RepeatedField<int>& values) {
  for (const int value : values) {
    const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
    if (NameOf(type, value).empty()) {
      return absl::InvalidArgumentError(absl::StrCat(value, " is no ", type.name()));
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateFile(const v1::RunSpec& spec, const std::string& name) {
  if (spec.bundle().named().contains(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("'", name, "' is not in the run's bundle"));
}

absl::Status ValidateOptions(const v1::Options& options) {
  RETURN_IF_ERROR(ValidateEnums<v1::Check>(options.checks()));
  if (Name(options.action()).empty()) {
    return absl::InvalidArgumentError("options.action must be set");
  }
  if (!std::isfinite(options.timeout_seconds()) || options.timeout_seconds() < 0) {
    return absl::InvalidArgumentError("the timeout must be a positive time");
  }
  for (const auto& [name, size] : options.sizes()) {
    if (size < 0 || size > kMaxSize) {
      return absl::InvalidArgumentError(
          absl::StrCat("the size ", name, " must be from 0 to ", kMaxSize));
    }
  }
  return absl::OkStatus();
}

std::set<int> Dtypes(const v1::RunSpec& spec, const v1::Subject& subject) {
  if (!spec.dtypes().empty()) return {spec.dtypes().begin(), spec.dtypes().end()};
  const std::set<int> declared(subject.dtypes().begin(), subject.dtypes().end());
  if (spec.options().action() == v1::ACTION_BENCH) {
    const bool float32 = declared.empty() || declared.contains(v1::DTYPE_FLOAT32);
    return {float32 ? v1::DTYPE_FLOAT32 : subject.dtypes(0)};
  }
  if (!declared.empty()) return declared;
  return {v1::DTYPE_FLOAT64, v1::DTYPE_FLOAT32, v1::DTYPE_BFLOAT16};
}

// A mistyped --size would otherwise check something else than was meant, without a word.
absl::Status ValidateSizes(const v1::RunSpec& spec, const v1::JobOutcome& discovery) {
  // Either way, some of the subjects that the sizes were meant for are missing.
  if (!spec.replay_of().empty() || !discovery.results().empty()) return absl::OkStatus();
  std::set<std::string> known;
  for (const v1::Subject& subject : discovery.subjects()) {
    known.insert(subject.sizes().begin(), subject.sizes().end());
  }
  for (const auto& [name, size] : spec.options().sizes()) {
    if (!known.contains(name)) return UnknownName("size", name, {known.begin(), known.end()});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const v1::RunSpec& spec) {
  if (spec.selectors().empty() || spec.selectors_size() > kMaxSelectors) {
    return absl::InvalidArgumentError(
        absl::StrCat("a run names from 1 to ", kMaxSelectors, " subjects or patterns"));
  }
  RETURN_IF_ERROR(Validate(spec.bundle()));
  for (const std::string& text : spec.selectors()) {
    ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
    if (selector.kind == Selector::Kind::kPython)
      RETURN_IF_ERROR(ValidateFile(spec, selector.file));
  }
  for (const std::string& name : spec.options().libraries()) {
    RETURN_IF_ERROR(ValidateFile(spec, name));
  }
  for (const std::string& device : spec.devices()) {
    ASSIGN_OR_RETURN(const std::string name, ParseDevice(device));
    if (name != device) return UnknownName("device", device, {name});
  }
  RETURN_IF_ERROR(ValidateEnums<v1::Dtype>(spec.dtypes()));
  RETURN_IF_ERROR(ValidateEnums<v1::Mode>(spec.modes()));
  RETURN_IF_ERROR(ValidateEnums<v1::Variant>(spec.variants()));
  return ValidateOptions(spec.options());
}

absl::StatusOr<std::vector<v1::Job>> FanOut(const v1::RunSpec& spec,
                                            const v1::JobOutcome& discovery,
                                            const std::set<std::string>& offered) {
  RETURN_IF_ERROR(ValidateSizes(spec, discovery));
  std::set<std::string> devices(spec.devices().begin(), spec.devices().end());
  if (devices.empty()) devices = offered;
  std::set<int> variants(spec.variants().begin(), spec.variants().end());
  if (variants.empty()) variants = {v1::VARIANT_EAGER};
  const int share = spec.options().action() == v1::ACTION_BENCH ? 1 : kCasesPerCheckJob;

  std::vector<v1::Job> jobs;
  for (const v1::Subject& subject : discovery.subjects()) {
    for (int first = 0; first < subject.cases_size(); first += share) {
      v1::Job job;
      job.set_subject(subject.name());
      job.mutable_cases()->Add(
          subject.cases().begin() + first,
          subject.cases().begin() + std::min(first + share, subject.cases_size()));
      for (const int dtype : Dtypes(spec, subject)) {
        job.set_dtype(static_cast<v1::Dtype>(dtype));
        for (const std::string& device : devices) {
          job.set_device(device);
          for (const int variant : variants) {
            job.set_variant(static_cast<v1::Variant>(variant));
            jobs.push_back(job);
          }
        }
      }
      if (std::ssize(jobs) > kMaxJobsPerRun) {
        return absl::InvalidArgumentError(
            absl::StrCat("the run has more than ", kMaxJobsPerRun, " jobs; split it"));
      }
    }
  }
  return jobs;
}

}  // namespace gradgate
