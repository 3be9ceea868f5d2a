#include "worker/device_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(5);
// Longer than a file may take to load. A holder that keeps it longer has been suspended.
constexpr absl::Duration kMaxWait = absl::Minutes(15);

// Not TMPDIR, which differs between the users and jobs that must share the locks.
std::string Folder() {
  const char* chosen = std::getenv("GRADGATE_LOCK_DIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp/gradgate-locks";
}

// Every user must be able to lock the file, and reading is enough for that.
absl::StatusOr<int> Open(const std::string& name) {
  const std::string folder = Folder();
  if (mkdir(folder.c_str(), 0700) == 0) chmod(folder.c_str(), 01777);
  const std::string path = absl::StrCat(folder, "/", name);
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  int file = open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0444);
  if (file >= 0) fchmod(file, 0444);
  if (file < 0) file = open(path.c_str(), kFlags);
  if (file >= 0) return file;
  return absl::ErrnoToStatus(
      errno, absl::StrCat("cannot open the device lock ", path, " (GRADGATE_LOCK_DIR moves it)"));
}

absl::StatusOr<int> Lock(const std::string& name, int kind, const std::function<bool()>& wanted) {
  ASSIGN_OR_RETURN(const int file, Open(name));
  absl::Cleanup close_file = [file] { close(file); };
  const absl::Time deadline = absl::Now() + kMaxWait;
  while (flock(file, kind | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + name);
    if (!wanted()) return absl::CancelledError("abandoned");
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError(absl::StrCat("another process has held ", Folder(), "/",
                                                      name, " for ",
                                                      absl::FormatDuration(kMaxWait)));
    }
    absl::SleepFor(kPoll);
  }
  std::move(close_file).Cancel();
  return file;
}

// A child that is between fork and exec holds the file too, so closing it would not be enough.
void Unlock(int file) {
  flock(file, LOCK_UN);
  close(file);
}

// Every user can write to the folder, so accept only a file that this user owns.
int OpenQuietContentionFile() {
  const std::string path = absl::StrCat(Folder(), "/quiet-core-", geteuid());
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
  struct stat status{};
  if (fstat(file, &status) == 0 && status.st_uid == geteuid() && status.st_nlink == 1) return file;
  close(file);
  return -1;
}

}  // namespace

double LoadQuietContention() {
  const int file = OpenQuietContentionFile();
  double contention = 0;
  const bool whole = read(file, &contention, sizeof contention) == sizeof contention;
  close(file);
  return whole && contention > 0 ? contention : 0;
}

void SaveQuietContention(double contention) {
  const int file = OpenQuietContentionFile();
  std::ignore = write(file, &contention, sizeof contention);
  close(file);
}

absl::StatusOr<std::unique_ptr<DeviceLock>> DeviceLock::Acquire(
    const std::string& gpu, bool exclusive, const std::function<bool()>& wanted) {
  std::unique_ptr<DeviceLock> lock(new DeviceLock());
  RETURN_IF_ERROR(lock->LockDevice("cpu", exclusive && gpu.empty(), wanted));
  if (!gpu.empty()) RETURN_IF_ERROR(lock->LockDevice(gpu, exclusive, wanted));
  return lock;
}

DeviceLock::~DeviceLock() {
  for (const int file : files_) Unlock(file);
}

absl::Status DeviceLock::LockDevice(const std::string& device, bool exclusive,
                                    const std::function<bool()>& wanted) {
  // A waiter holds this second lock, so that a stream of shared locks cannot starve an exclusive
  // one.
  ASSIGN_OR_RETURN(const int gate, Lock(device + ".gate", LOCK_EX, wanted));
  const absl::Cleanup open_gate = [gate] { Unlock(gate); };
  ASSIGN_OR_RETURN(const int file, Lock(device, exclusive ? LOCK_EX : LOCK_SH, wanted));
  files_.push_back(file);
  return absl::OkStatus();
}

}  // namespace gradgate
