#include "worker/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/frames.h"
#include "common/limits.h"
#include "common/text.h"

namespace gradgate {
namespace {

int64_t PrivatePages(pid_t pid) {
  const std::filesystem::path folder = absl::StrCat("/proc/", pid);
  int64_t mapped = 0, resident = 0, shared = 0;
  std::ifstream(folder / "statm") >> mapped >> resident >> shared;
  int64_t pages = resident - shared;
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(folder / "task", gone), end; thread != end;
       thread.increment(gone)) {
    std::ifstream children(thread->path() / "children");
    for (pid_t child = 0; children >> child;) {
      // Between fork and exec, a child reports its parent's memory. Do not count that twice.
      int64_t child_mapped = 0;
      std::ifstream(absl::StrCat("/proc/", child, "/statm")) >> child_mapped;
      if (child_mapped != mapped) pages += PrivatePages(child);
    }
  }
  return pages;
}

}  // namespace

std::vector<char*> ArgumentVector(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

absl::StatusOr<std::unique_ptr<Process>> Process::Spawn(std::vector<std::string> command,
                                                        std::vector<std::string> environment) {
  std::unique_ptr<Process> process(new Process());
  std::array sockets = {-1, -1};
  std::array output = {-1, -1};
  const bool opened = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0 &&
                      pipe2(output.data(), O_CLOEXEC) == 0;
  process->socket_ = sockets[0];
  process->output_pipe_ = output[0];
  const absl::Cleanup close_child_ends = [&] {
    close(sockets[1]);
    close(output[1]);
  };
  if (!opened) return absl::ErrnoToStatus(errno, "cannot open a pipe to the executor");
  fcntl(output[0], F_SETFL, O_NONBLOCK);
  // A child that stops in the middle of a frame must not hang its supervisor.
  const timeval timeout = {.tv_sec = 5};
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], kExecutorSocket);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  const int error =
      posix_spawnp(&process->pid_, command[0].c_str(), &actions, &attributes,
                   ArgumentVector(command).data(), ArgumentVector(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return process;
  process->pid_ = 0;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", command[0]));
}

Process::~Process() {
  End(absl::ZeroDuration());
  close(socket_);
  close(output_pipe_);
}

Process::Event Process::Wait(absl::Duration timeout) {
  std::array<pollfd, 2> watched = {{{socket_, POLLIN}, {output_pipe_, POLLIN}}};
  const absl::Time deadline = absl::Now() + timeout;
  do {
    const int64_t left =
        absl::ToInt64Milliseconds(absl::Ceil(deadline - absl::Now(), absl::Milliseconds(1)));
    poll(watched.data(), watched.size(), static_cast<int>(std::max<int64_t>(left, 0)));
    if (watched[1].revents != 0) CollectOutput();
    if ((watched[1].revents & POLLHUP) != 0) watched[1].fd = -1;
    if (watched[0].revents != 0) return Event::kReadable;
  } while (absl::Now() < deadline);
  // The socket stays open after the child exits if the child's own children hold it.
  return Exited() ? Event::kExited : Event::kNone;
}

void Process::Signal(int signal) const {
  if (pid_ != 0) kill(pid_, signal);
}

void Process::PinToCore(int core) const {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  if (core >= 0) CPU_SET(core, &cores);
  if (core < 0) sched_getaffinity(0, sizeof cores, &cores);
  if (pid_ != 0) sched_setaffinity(pid_, sizeof cores, &cores);
}

int64_t Process::PrivateBytes() const {
  return pid_ != 0 ? PrivatePages(pid_) * sysconf(_SC_PAGESIZE) : 0;
}

int Process::End(absl::Duration grace) {
  if (pid_ == 0) return 0;
  for (const absl::Time deadline = absl::Now() + grace; absl::Now() < deadline && !Exited();) {
    CollectOutput();
    absl::SleepFor(absl::Milliseconds(2));
  }
  // The child is not reaped yet, so its id cannot have been reused by another group.
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;
  CollectOutput();
  return status;
}

std::string Process::TakeOutput() { return Tail(std::exchange(output_, {})); }

void Process::CollectOutput() {
  // The size of a pipe's buffer. One read empties the pipe, and endless output cannot block this
  // call.
  std::array<char, size_t{64} << 10> buffer;
  const ssize_t size = read(output_pipe_, buffer.data(), buffer.size());
  if (size > 0) output_.append(buffer.data(), size);
  if (output_.size() > kMaxTextBytes) output_.erase(0, output_.size() - kMaxTextBytes);
}

bool Process::Exited() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace gradgate
