#include "server/queue/plan.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/bundle.h"
#include "common/limits.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/steps.h"

namespace gradgate {
namespace {

// Few enough that one subject spreads over workers, and that little is repeated if one is lost.
constexpr int kCasesPerCheckJob = 8;
// Larger values are taken to be mistakes.
constexpr int kMaxThreads = 1024;
constexpr double kMaxBudgetSeconds = 3600;
constexpr size_t kMaxLabelBytes = 4 << 10;
constexpr size_t kMaxNameLength = 64;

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

std::set<int> Dtypes(const v1::RunSpec& spec, const v1::Subject& subject) {
  if (!spec.dtypes().empty()) return {spec.dtypes().begin(), spec.dtypes().end()};
  std::set<int> declared(subject.dtypes().begin(), subject.dtypes().end());
  if (spec.options().action() == v1::ACTION_BENCH) {
    const bool float32 = declared.empty() || declared.contains(v1::DTYPE_FLOAT32);
    return {float32 ? v1::DTYPE_FLOAT32 : subject.dtypes(0)};
  }
  if (!declared.empty()) return declared;
  return {v1::DTYPE_FLOAT64, v1::DTYPE_FLOAT32, v1::DTYPE_BFLOAT16};
}

// A mistyped --size would otherwise be ignored silently.
absl::Status ValidateSizes(const v1::RunSpec& spec, const v1::JobOutcome& discovery) {
  // A replay has only one of the original subjects, and a discovery with results could not load
  // some. In both, a size may be meant for a subject that is not listed.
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

absl::Status ValidateSelector(const v1::RunSpec& run, const std::string& text) {
  ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
  return selector.file.empty() ? absl::OkStatus() : ValidateFile(run, selector.file);
}

absl::Status ValidateBaseline(const v1::RunSpec& run, const v1::RunSpec& step) {
  const bool stored = !run.baseline().empty() && run.results_of().empty();
  if (std::ranges::count(
          std::array{stored, !step.against().empty(), !step.against_python().empty()}, true) > 1) {
    return absl::InvalidArgumentError(
        "give only one of --against, --against-python and --baseline");
  }
  return step.against().empty() ? absl::OkStatus() : ValidateSelector(run, step.against());
}

bool Excluded(const v1::RunSpec& spec, const v1::Job& job, const std::string& case_name) {
  return std::ranges::any_of(spec.exclusions(), [&](const v1::Exclusion& exclusion) {
    return AnySelects(exclusion.subjects(), job.subject(), case_name) &&
           Admits(exclusion.dtypes(), job.dtype()) && Admits(exclusion.devices(), job.device());
  });
}

// Adds copies of `model` for the cases of `subject` that are not excluded.
void Split(const v1::RunSpec& spec, const v1::Subject& subject, const v1::Job& model,
           std::vector<v1::Job>& jobs) {
  const int cases_per_job = spec.options().action() == v1::ACTION_BENCH ? 1 : kCasesPerCheckJob;
  int taken = 0;
  for (const std::string& name : subject.cases()) {
    if (Excluded(spec, model, name)) continue;
    if (taken++ % cases_per_job == 0) jobs.push_back(model);
    jobs.back().add_cases(name);
  }
}

}  // namespace

absl::Status ValidateName(std::string_view what, const std::string& name) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(what, "'s name has 1 to ", kMaxNameLength, " letters, digits, '-', '_' or '.'"));
}

absl::Status ValidateOptions(const v1::Options& options) {
  RETURN_IF_ERROR(ValidateEnums<v1::Check>(options.checks()));
  RETURN_IF_ERROR(ValidateEnums<v1::Phase>(options.phases()));
  if (options.threads() < 0 || options.threads() > kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrCat("threads must be from 1 to ", kMaxThreads));
  }
  if (!(options.budget_seconds() >= 0 && options.budget_seconds() <= kMaxBudgetSeconds)) {
    return absl::InvalidArgumentError("the budget must be a positive time of at most an hour");
  }
  if (!std::isfinite(options.threshold()) || options.threshold() < 0) {
    return absl::InvalidArgumentError("the threshold must be a positive fraction");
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

absl::Status ValidateStep(const v1::RunSpec& step) {
  if (Name(step.options().action()).empty() || step.options().action() == v1::ACTION_SUITE) {
    return absl::InvalidArgumentError("options.action must be set, and a suite must have steps");
  }
  if (step.selectors().empty() || step.selectors_size() > kMaxSelectors) {
    return absl::InvalidArgumentError(
        absl::StrCat("a run names from 1 to ", kMaxSelectors, " subjects or patterns"));
  }
  for (const std::string& device : step.devices()) {
    ASSIGN_OR_RETURN(const std::string name, ParseDevice(device));
    if (name != device) return UnknownName("device", device, {name});
  }
  RETURN_IF_ERROR(ValidateEnums<v1::Dtype>(step.dtypes()));
  RETURN_IF_ERROR(ValidateEnums<v1::Mode>(step.modes()));
  RETURN_IF_ERROR(ValidateEnums<v1::Variant>(step.variants()));
  return ValidateOptions(step.options());
}

absl::Status Validate(const v1::RunSpec& spec) {
  if (spec.steps_size() > kMaxSteps) {
    return absl::InvalidArgumentError(absl::StrCat("a suite has at most ", kMaxSteps, " steps"));
  }
  if (std::ranges::any_of(spec.steps(), &v1::RunSpec::steps_size)) {
    return absl::InvalidArgumentError("a suite's steps cannot have steps of their own");
  }
  if (!spec.pool().empty()) RETURN_IF_ERROR(ValidateName("a pool", spec.pool()));
  if (std::max(LabelsText(spec.labels()).size(), LabelsText(spec.worker_labels()).size()) >
      kMaxLabelBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a run's labels take at most ", kMaxLabelBytes, " bytes"));
  }
  if (!spec.results_of().empty() && spec.baseline().empty()) {
    return absl::InvalidArgumentError("results_of needs a baseline");
  }
  RETURN_IF_ERROR(Validate(spec.bundle()));
  for (int number = 0; number < StepCount(spec); ++number) {
    const v1::RunSpec& step = StepOf(spec, number);
    RETURN_IF_ERROR(ValidateStep(step));
    RETURN_IF_ERROR(ValidateBaseline(spec, step));
    for (const std::string& text : step.selectors()) RETURN_IF_ERROR(ValidateSelector(spec, text));
    for (const std::string& name : step.options().libraries()) {
      RETURN_IF_ERROR(ValidateFile(spec, name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Job>> FanOut(const v1::RunSpec& run, int step,
                                            const v1::JobOutcome& discovery,
                                            const std::set<std::string>& offered, int64_t room) {
  const v1::RunSpec& spec = StepOf(run, step);
  RETURN_IF_ERROR(ValidateSizes(spec, discovery));
  std::set<std::string> devices(spec.devices().begin(), spec.devices().end());
  if (devices.empty()) devices = offered;
  std::set<int> variants(spec.variants().begin(), spec.variants().end());
  if (variants.empty()) variants = {v1::VARIANT_EAGER};

  std::vector<v1::Job> jobs;
  v1::Job model;
  model.set_step(step);
  for (const v1::Subject& subject : discovery.subjects()) {
    model.set_subject(subject.name());
    for (const int dtype : Dtypes(spec, subject)) {
      model.set_dtype(static_cast<v1::Dtype>(dtype));
      for (const std::string& device : devices) {
        model.set_device(device);
        for (const int variant : variants) {
          model.set_variant(static_cast<v1::Variant>(variant));
          Split(spec, subject, model, jobs);
        }
      }
    }
    if (std::ssize(jobs) > room) {
      return absl::InvalidArgumentError(
          absl::StrCat("the run has more than ", kMaxJobsPerRun, " jobs; split it"));
    }
  }
  // The number of timings in the run sets how large a change must be. The other steps may have no
  // jobs yet, so each is assumed to have as many as this one.
  const auto timed = [](const v1::RunSpec& other) {
    return other.options().action() == v1::ACTION_BENCH;
  };
  const int64_t timings = std::ssize(jobs) * v1::Phase_MAX *
                          std::max<int64_t>(1, std::ranges::count_if(run.steps(), timed));
  for (v1::Job& job : jobs) job.set_timings_in_run(timings);
  return jobs;
}

}  // namespace gradgate
