#include <google/protobuf/struct.pb.h>

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/commands/commands.h"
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
#include "worker/installation.h"
#include "worker/supervisor.h"
#include "worker/worker.h"

namespace gradgate {
namespace {

// Long enough for the kernel's ticks of 10 ms to give a share.
constexpr absl::Duration kLoadWindow = absl::Milliseconds(300);
constexpr const char* kOk = "ok";
constexpr const char* kNote = "note";
constexpr const char* kProblem = "problem";

class Doctor {
 public:
  Doctor(const Context& context, std::string python)
      : server_(context.server), python_(std::move(python)), interrupt_(context.stop.get_token()) {}

  // Each row has a level, a topic and a sentence.
  Table Examine() && {
    // Measure the load before the executor adds to it.
    const auto noise = SourcesOfNoise("/", [] { absl::SleepFor(kLoadWindow); });
    AddFinding(kOk, "gradgate", kVersion);
    ExamineStore();
    ExamineExecutor();
    ExamineServer();
    if (noise.empty()) AddFinding(kOk, "timing", "no source of noise found");
    for (const std::string& source : noise) AddFinding(kNote, "timing", source);
    return std::move(rows_);
  }

 private:
  void AddFinding(const char* level, const char* topic, std::string_view text) {
    rows_.push_back({level, topic, Tail(text)});
  }

  // The level of a problem that does not affect a client of a server.
  const char* LocalProblem() const { return server_.empty() ? kProblem : kNote; }

  void ExamineStore() {
    const absl::StatusOr<Session> local = Session::Open("", {}, interrupt_);
    if (!local.ok()) return AddFinding(LocalProblem(), "store", local.status().message());
    AddFinding(kOk, "store", DefaultStore().value_or(""));
  }

  void ExamineExecutor() {
    const std::vector<std::string> command = ExecutorCommand(python_);
    const auto ready =
        Supervisor(command, 1).AwaitReady([&] { return !interrupt_.stop_requested(); });
    if (!ready.ok()) return AddFinding(LocalProblem(), "python", ready.status().message());
    AddFinding(kOk, "python",
               absl::StrCat("PyTorch ", ready->torch_build(), ", through ", command[0]));
    ExamineDevices(ready->gpus_size());
  }

  void ExamineDevices(int gpus) {
    AddFinding(kOk, "devices",
               absl::StrCat("cpu with ", CountText(UsableCores(), "core"),
                            gpus > 0 ? ", cuda with " + CountText(gpus, "GPU") : ""));
    std::error_code ignored;
    if (gpus == 0 && std::filesystem::exists("/proc/driver/nvidia/version", ignored)) {
      AddFinding(kNote, "devices",
                 "there is an NVIDIA driver, but this PyTorch sees no GPU; check its build and "
                 "CUDA_VISIBLE_DEVICES");
    }
    const absl::Status lock = DeviceLock::Acquire("", false, [] { return false; }).status();
    if (absl::IsCancelled(lock)) {
      AddFinding(kNote, "devices",
                 "another gradgate process is timing on the CPU, and jobs wait for it");
    } else if (!lock.ok()) {
      AddFinding(LocalProblem(), "devices", lock.message());
    }
  }

  absl::StatusOr<v1::ListWorkersResponse> Workers() const {
    ASSIGN_OR_RETURN(const Session session, Session::Open(server_, {}, interrupt_));
    return session.connection().ListWorkers(v1::ListWorkersRequest(), interrupt_);
  }

  void ExamineServer() {
    if (server_.empty()) {
      return AddFinding(kOk, "server", "none is named, so commands run on this machine");
    }
    const auto listed = Workers();
    const bool refused =
        absl::IsUnauthenticated(listed.status()) || absl::IsPermissionDenied(listed.status());
    if (!listed.ok() && !refused) return AddFinding(kProblem, "server", listed.status().message());
    AddFinding(kOk, "server", absl::StrCat(server_, " answers"));
    if (absl::IsPermissionDenied(listed.status())) {
      return AddFinding(kOk, "token", "the server accepts it, as a worker's");
    }
    if (refused) return AddFinding(kProblem, "token", listed.status().message());
    AddFinding(kOk, "token", "the server accepts it");
    if (listed->workers().empty()) {
      return AddFinding(kProblem, "workers",
                        "the server has none; start one with `gradgate worker`");
    }
    std::set<std::string> devices, builds;
    for (const v1::Worker& worker : listed->workers()) {
      devices.insert(worker.devices().begin(), worker.devices().end());
      builds.insert(worker.torch_build());
    }
    AddFinding(kOk, "workers",
               absl::StrCat(listed->workers_size(), ", offering ", absl::StrJoin(devices, " and "),
                            " on PyTorch ", absl::StrJoin(builds, " and ")));
    if (builds.size() > 1) {
      AddFinding(kNote, "workers",
                 "their PyTorch builds differ; a suite's `workers` chooses by label");
    }
  }

  const std::string server_, python_;
  const std::stop_token interrupt_;
  Table rows_;
};

class DoctorCommand : public Command {
 public:
  DoctorCommand()
      : Command("doctor", "Examine PyTorch, the devices, the server and the sources of noise",
                "doctor\ndoctor --server localhost:7430") {
    Add({"--python", &python_, "Examine this interpreter's PyTorch", "PATH"});
  }

  absl::StatusOr<int> Run(const Context& context) override {
    ASSIGN_OR_RETURN(Printer printer, Printer::For(context, Printer::Content::kOther));
    Table rows = Doctor(context, python_).Examine();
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

 private:
  std::string python_;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace gradgate
