#include "client/doctor.h"

#include <google/protobuf/struct.pb.h>

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/noise.h"
#include "client/printer.h"
#include "client/session.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/version.h"
#include "report/text_table.h"
#include "worker/device_lock.h"
#include "worker/supervisor.h"

namespace gradgate {
namespace {

// Long enough for the kernel's ticks of 10 ms to give a share.
constexpr absl::Duration kLoadWindow = absl::Milliseconds(300);
constexpr const char* kOk = "ok";
constexpr const char* kNote = "note";
constexpr const char* kProblem = "problem";

class Doctor {
 public:
  Doctor(const Arguments& arguments, std::stop_token interrupt)
      : arguments_(arguments), interrupt_(std::move(interrupt)) {}

  // Each row has a level, a topic and a sentence.
  Table Examine() && {
    // Before the executors make noise of their own.
    const auto noise = SourcesOfNoise("/", [] { absl::SleepFor(kLoadWindow); });
    Say(kOk, "gradgate", kVersion);
    ExamineStore();
    const ExecutorCommands commands = ExecutorCommands::Find(arguments_.python);
    if (commands.native != commands.python) ExamineExecutor("modules", commands.native);
    ExamineExecutor("python", commands.python);
    ExamineDevices();
    ExamineServer();
    if (noise.empty()) Say(kOk, "timing", "no source of noise found");
    for (const std::string& source : noise) Say(kNote, "timing", source);
    return std::move(rows_);
  }

 private:
  void Say(const char* level, const char* topic, std::string_view text) {
    rows_.push_back({level, topic, Tail(text)});
  }

  // What a client of a server can do without.
  const char* LocalProblem() const { return arguments_.server.empty() ? kProblem : kNote; }

  void ExamineStore() {
    const absl::StatusOr<Session> local = Session::Open({}, interrupt_);
    if (!local.ok()) return Say(LocalProblem(), "store", local.status().message());
    Say(kOk, "store", DefaultStore().value_or(""));
  }

  void ExamineExecutor(const char* topic, const std::vector<std::string>& command) {
    const Supervisor::Answer answer =
        Supervisor(command, 1).Warm([&] { return !interrupt_.stop_requested(); });
    if (const auto* failure = std::get_if<v1::Result>(&answer)) {
      const std::string_view output = absl::StripAsciiWhitespace(failure->output());
      return Say(LocalProblem(), topic, output.empty() ? failure->message() : output);
    }
    const auto& ready = std::get<v1::ExecutorReply>(answer).ready();
    devices_.insert(ready.devices().begin(), ready.devices().end());
    gpus_ = std::max(gpus_, ready.gpus_size());
    Say(kOk, topic, absl::StrCat("PyTorch ", ready.torch_build(), ", through ", command[0]));
  }

  void ExamineDevices() {
    if (devices_.empty()) return;
    Say(kOk, "devices",
        absl::StrCat("cpu with ", CountText(UsableCores(), "core"),
                     gpus_ > 0 ? ", cuda with " + CountText(gpus_, "GPU") : ""));
    std::error_code ignored;
    if (gpus_ == 0 && std::filesystem::exists("/proc/driver/nvidia/version", ignored)) {
      Say(kNote, "devices",
          "there is an NVIDIA driver, but this PyTorch sees no GPU; check its build and "
          "CUDA_VISIBLE_DEVICES");
    }
    const absl::Status lock = DeviceLock::Acquire("", false, [] { return false; }).status();
    if (absl::IsCancelled(lock)) {
      Say(kNote, "devices", "another gradgate process is timing on the CPU, and jobs wait for it");
    } else if (!lock.ok()) {
      Say(LocalProblem(), "devices", lock.message());
    }
  }

  absl::StatusOr<v1::ListWorkersResponse> Workers() const {
    Arguments remote = arguments_;
    remote.python.clear();
    ASSIGN_OR_RETURN(const Session session, Session::Open(remote, interrupt_));
    return session.connection().ListWorkers(v1::ListWorkersRequest(), interrupt_);
  }

  void ExamineServer() {
    if (arguments_.server.empty()) {
      return Say(kOk, "server", "none is named, so commands run on this machine");
    }
    const auto listed = Workers();
    const bool refused =
        absl::IsUnauthenticated(listed.status()) || absl::IsPermissionDenied(listed.status());
    if (!listed.ok() && !refused) return Say(kProblem, "server", listed.status().message());
    Say(kOk, "server", absl::StrCat(arguments_.server, " answers"));
    if (absl::IsPermissionDenied(listed.status())) {
      return Say(kOk, "token", "the server accepts it, as a worker's");
    }
    if (refused) return Say(kProblem, "token", listed.status().message());
    Say(kOk, "token", "the server accepts it");
    if (listed->workers().empty()) {
      return Say(kProblem, "workers", "the server has none; start one with `gradgate worker`");
    }
    std::set<std::string> devices, builds;
    for (const v1::Worker& worker : listed->workers()) {
      devices.insert(worker.devices().begin(), worker.devices().end());
      builds.insert(worker.torch_build());
    }
    Say(kOk, "workers",
        absl::StrCat(listed->workers_size(), ", offering ", absl::StrJoin(devices, " and "),
                     " on PyTorch ", absl::StrJoin(builds, " and ")));
    if (builds.size() > 1) {
      Say(kNote, "workers", "their PyTorch builds differ; a suite's `workers` chooses by label");
    }
  }

  const Arguments& arguments_;
  const std::stop_token interrupt_;
  Table rows_;
  std::set<std::string> devices_;
  int gpus_ = 0;
};

}  // namespace

absl::StatusOr<int> RunDoctor(const Arguments& arguments, const std::stop_token& interrupt) {
  ASSIGN_OR_RETURN(Printer printer, Printer::For(arguments, false));
  Table rows = Doctor(arguments, interrupt).Examine();
  int status = kExitOk;
  google::protobuf::Struct json;
  auto& findings = *(*json.mutable_fields())["findings"].mutable_list_value();
  for (std::vector<std::string>& row : rows) {
    auto& finding = *findings.add_values()->mutable_struct_value()->mutable_fields();
    finding["level"].set_string_value(row[0]);
    finding["topic"].set_string_value(row[1]);
    finding["text"].set_string_value(row[2]);
    if (row[0] != kProblem) continue;
    absl::AsciiStrToUpper(row.data());
    status = kExitNoAnswer;
  }
  printer.Print(json, TableText(rows));
  return status;
}

}  // namespace gradgate
