#include "client/noise.h"

#include <array>
#include <fstream>
#include <numeric>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

// Report other programs and the hypervisor if they take more than these shares of all cores' time.
constexpr double kBusy = 0.1;
constexpr double kStolen = 0.02;

// The first line that starts with `start`, without it. Empty if there is none.
std::string Line(const fs::path& file, std::string_view start = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return "";
}

struct Ticks {
  explicit Ticks(const fs::path& root) {
    // User, nice, system, idle, iowait, irq, softirq, steal.
    std::array<double, 8> fields{};
    std::istringstream line(Line(root / "proc/stat", "cpu "));
    for (double& field : fields) line >> field;
    all = std::accumulate(fields.begin(), fields.end(), 0.0);
    stolen = fields[7];
    busy = all - fields[3] - fields[4] - stolen;
  }

  double all, busy, stolen;
};

// How many cores' worth of time this process's control group may use, or 0 for no limit.
double Quota(const fs::path& root) {
  const fs::path group = Line(root / "proc/self/cgroup", "0::/");
  double quota = 0, period = 0;
  std::istringstream(Line(root / "sys/fs/cgroup" / group / "cpu.max")) >> quota >> period;
  return period > 0 ? quota / period : 0;
}

}  // namespace

std::vector<std::string> SourcesOfNoise(const fs::path& root, const std::function<void()>& pause) {
  std::vector<std::string> sources;
  const Ticks before(root);
  pause();
  const Ticks after(root);
  const double ticks = after.all - before.all;
  if (const double busy = (after.busy - before.busy) / ticks; busy > kBusy) {
    sources.push_back(
        absl::StrFormat("other programs keep the cores %.0f%% busy; stop them", 100 * busy));
  }
  if (const double stolen = (after.stolen - before.stolen) / ticks; stolen > kStolen) {
    sources.push_back(
        absl::StrFormat("the hypervisor takes %.0f%% of the cores' time", 100 * stolen));
  } else if (absl::StrContains(Line(root / "proc/cpuinfo", "flags"), " hypervisor")) {
    sources.emplace_back("this is a virtual machine, whose neighbours share its caches and memory");
  }
  const fs::path cpu = root / "sys/devices/system/cpu";
  const std::string governor = Line(cpu / "cpu0/cpufreq/scaling_governor");
  if (!governor.empty() && governor != "performance") {
    sources.push_back(absl::StrFormat(
        "the governor '%s' varies the clock; `cpupower frequency-set -g performance` holds it",
        governor));
  }
  if (Line(cpu / "cpufreq/boost") == "1" || Line(cpu / "intel_pstate/no_turbo") == "0") {
    sources.emplace_back("turbo boost is on, so the clock follows the temperature");
  }
  if (Line(cpu / "smt/active") == "1") {
    sources.emplace_back("hardware threads share cores, so a busy sibling slows a timing");
  }
  if (const double quota = Quota(root); quota > 0) {
    sources.push_back(absl::StrFormat(
        "a CPU quota of %.3g cores pauses this container whenever it uses more", quota));
  }
  return sources;
}

}  // namespace gradgate
