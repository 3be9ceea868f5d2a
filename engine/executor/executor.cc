#include "engine/executor/executor.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/names.h"
#include "common/text.h"
#include "common/verdicts.h"
#include "engine/boundary/dtypes.h"
#include "engine/boundary/errors.h"
#include "engine/pytorch/torch_framework.h"
#include "engine/runner/check_case.h"
#include "engine/runner/refusal.h"
#include "engine/tensor/python.h"

namespace gradgate {
namespace {

std::string WhySkipped(const Case& chosen, const v1::Task& task, v1::Action action) {
  if (!chosen.dtypes.empty() && std::ranges::count(chosen.dtypes, FromProto(task.dtype())) == 0) {
    return absl::StrCat("not declared for ", Name(task.dtype()));
  }
  if (!chosen.devices.empty() && !chosen.devices.contains(task.device())) {
    return absl::StrCat("not declared for ", task.device());
  }
  if (task.variant() > v1::VARIANT_EAGER &&
      Selector::KindOf(task.subject()) != Selector::Kind::kPython) {
    return "only Python cases have variants";
  }
  return !chosen.errors.empty() && action == v1::ACTION_BENCH ? "an error case has nothing to time"
                                                              : "";
}

const v1::Task& TaskIn(const v1::ExecutorRequest& request) {
  return request.has_prepare() ? request.prepare().task() : request.task();
}

const py::Object& Settings(py::Name name) { return py::Import("gradgate._settings", name); }

void Conclude(v1::Verdict verdict, std::string_view message, v1::Result& result) {
  result.set_verdict(verdict);
  result.set_message(Tail(message));
}

}  // namespace

Executor::Executor(Loaders loaders, ProgressListener listener)
    : library_(std::move(loaders)), listener_(std::move(listener)), timings_(PyTorch()) {}

v1::ExecutorReply Executor::Answer(const v1::ExecutorRequest& request) {
  v1::ExecutorReply reply;
  v1::JobOutcome& outcome = *reply.mutable_outcome();
  const absl::Time start = absl::Now();
  v1::Result result = ResultOf(TaskIn(request), v1::VERDICT_UNSPECIFIED, "");
  if (request.has_discover()) result.set_subject(request.discover());
  try {
    Guarded<Raised>([&] {
      Dispatch(request, reply, result);
      // A case that is being timed keeps its settings until it is released.
      if (!timings_.active() && !Settings("reset")().AsBool()) reply.set_spoiled(true);
    });
  } catch (const Crashed& crash) {
    Conclude(v1::VERDICT_CRASH, crash.message, result);
    reply.set_spoiled(true);
  } catch (const Raised& error) {
    Conclude(v1::VERDICT_ERROR, absl::StrCat("gradgate itself failed: ", error.what()), result);
    reply.set_spoiled(true);
  }
  if (result.verdict() == v1::VERDICT_UNSPECIFIED) return reply;
  result.set_seconds(absl::ToDoubleSeconds(absl::Now() - start));
  *outcome.add_results() = std::move(result);
  return reply;
}

void Executor::Dispatch(const v1::ExecutorRequest& request, v1::ExecutorReply& reply,
                        v1::Result& result) {
  if (request.has_setup() || request.has_task() || request.release()) {
    const bool was_timing = timings_.active();
    timings_.Release();
    if (was_timing) Settings("reset")();
  }
  if (request.has_setup()) {
    setup_ = request.setup();
    setup_status_ = library_.SetUp(setup_);
    Settings("remember")();
  }
  if (request.release()) return;
  if (request.has_sample()) return timings_.Sample(request.sample(), reply, result);
  if (request.has_inspect()) return timings_.Inspect(request.inspect(), result);

  const v1::Task& task = TaskIn(request);
  const std::string selector =
      request.has_discover() ? request.discover() : Selector::Exactly(task.subject(), task.case_());
  const auto matches = setup_status_.ok() ? library_.Find(selector) : setup_status_;
  if (matches.ok() && request.has_discover()) {
    List(selector, *matches, *reply.mutable_outcome());
  } else if (matches.ok()) {
    reply.set_modeless(!Perform(request, *matches->front().cases.front(), result));
  } else if (request.has_discover() && absl::IsInvalidArgument(matches.status())) {
    reply.mutable_outcome()->set_refusal(Tail(matches.status().message()));
  } else {
    Conclude(v1::VERDICT_ERROR, matches.status().message(), result);
    reply.set_modeless(true);
  }
}

void Executor::List(const std::string& selector, const std::vector<Library::Match>& matches,
                    v1::JobOutcome& outcome) const {
  const bool only_timed = setup_.options().action() == v1::ACTION_BENCH &&
                          Selector::Parse(selector)->case_name == "*" && !selector.ends_with("/*");
  for (const Library::Match& match : matches) {
    v1::Subject& subject = *outcome.add_subjects();
    subject.set_name(match.name);
    for (const Dtype type : match.subject->default_dtypes) subject.add_dtypes(ToProto(type));
    std::set<std::string> sizes;
    for (const Case* found : match.cases) {
      if (only_timed && !found->timed) continue;
      subject.add_cases(found->name);
      for (const NamedSize& size : found->sizes) sizes.insert(size.name);
    }
    subject.mutable_sizes()->Add(sizes.begin(), sizes.end());
  }
}

Setting Executor::SettingFor(const v1::ExecutorRequest& request, const Case& chosen) const {
  const v1::Task& task = TaskIn(request);
  const v1::Options& options = setup_.options();
  Setting setting{.dtype = FromProto(task.dtype()),
                  .training = task.mode() != v1::MODE_EVAL,
                  .variant = task.variant() > v1::VARIANT_EAGER ? Name(task.variant()) : "",
                  .seed = options.seed()};
  if (task.device() == "cuda") {
    const int64_t count = std::max<int64_t>(1, py::Import("torch.cuda", "device_count")().AsInt());
    setting.device = {"cuda", static_cast<int>(setup_.slot() % count)};
  }
  auto given = request.has_prepare() ? request.prepare().sizes() : request.sizes();
  given.insert(options.sizes().begin(), options.sizes().end());
  for (const NamedSize& size : chosen.sizes) {
    const auto fixed = given.find(size.name);
    const bool production = options.action() == v1::ACTION_BENCH && size.production > 0;
    setting.sizes[size.name] = fixed != given.end() ? fixed->second
                               : production         ? size.production
                                                    : size.value;
  }
  return setting;
}

bool Executor::Perform(const v1::ExecutorRequest& request, const Case& chosen, v1::Result& result) {
  const v1::Task& task = TaskIn(request);
  const v1::Options& options = setup_.options();
  result.set_message(WhySkipped(chosen, task, options.action()));
  if (!result.message().empty()) {
    result.set_verdict(v1::VERDICT_SKIPPED);
    return false;
  }
  if (timings_.active()) Settings("restore_usual")();
  if (chosen.enter) chosen.enter();
  const Setting setting = SettingFor(request, chosen);
  result.mutable_sizes()->insert(setting.sizes.begin(), setting.sizes.end());
  if (setting.device.is_cuda()) {
    py::Import("torch.cuda", "set_device")({setting.device.index});
    // By default cuDNN computes float32 with ten bits, which is right for timing and not for
    // checking.
    py::Import("torch.backends.cudnn").SetAttr("allow_tf32", request.has_prepare());
  }
  if (request.has_prepare()) PrepareTiming(request.prepare().side(), chosen, setting, result);
  *result.mutable_fingerprint() = timing::FingerprintOf(setting.device);
  if (request.has_prepare()) return true;
  CheckRequest check{.setting = setting, .options = options, .listener = listener_};
  for (const v1::ExecutorRequest::Point& point : request.too_large())
    check.too_large.emplace_back(point.sizes().begin(), point.sizes().end());
  return CheckCase(PyTorch(), chosen, check, result);
}

void Executor::PrepareTiming(int side, const Case& chosen, const Setting& setting,
                             v1::Result& result) {
  try {
    timings_.Prepare(side, chosen, setting, setup_.options(), result);
  } catch (const Unavailable& unavailable) {
    Conclude(v1::VERDICT_SKIPPED, unavailable.reason, result);
  } catch (const Raised& error) {
    ExplainRefusal(PyTorch(), chosen, setting, error, result);
  }
}

}  // namespace gradgate
