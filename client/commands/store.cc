#include "server/store/store.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "client/home.h"
#include "client/shared_options.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

// The file appears only once it is complete.
absl::StatusOr<int64_t> BackUp(const std::string& store, const std::string& file) {
  std::error_code error;
  if (absl::StrContains(file, "://")) {
    return absl::InvalidArgumentError(
        "a backup is a file; `gradgate store restore FILE --store URL` fills another store");
  }
  if (fs::exists(file, error)) {
    return absl::InvalidArgumentError(absl::StrCat(file, " exists already; name a new file"));
  }
  const std::string draft = absl::StrCat(file, ".", getpid(), ".partial");
  const absl::Cleanup remove = [&] { fs::remove(draft, error); };
  ASSIGN_OR_RETURN(const int64_t runs, CopyStore(store, draft));
  // Closing moves the log into the file, unless the disk is full.
  if (fs::remove(draft + "-wal", error)) {
    fs::remove(draft + "-shm", error);
    return absl::UnavailableError(absl::StrCat("cannot finish ", file, "; is the disk full?"));
  }
  fs::rename(draft, file, error);
  if (error) return absl::InvalidArgumentError(absl::StrCat(file, ": ", error.message()));
  return runs;
}

absl::StatusOr<int64_t> Restore(const std::string& store, const std::string& file) {
  return CopyStore(file, store);
}

// `backup` and `restore` differ only in the direction of the copy.
class CopyCommand : public Command {
 public:
  // Returns the number of runs copied.
  using Copy = absl::StatusOr<int64_t> (*)(const std::string& store, const std::string& file);

  CopyCommand(Copy copy, const char* name, const char* summary, const char* example)
      : Command(name, summary, example), copy_(copy) {
    Add({.names = "FILE", .target = &file_, .help = "An SQLite store", .required = true});
    AddStoreOption(*this, store_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    // The copy is one transaction, so it is safe to exit at any moment.
    const std::stop_callback leave(context.stop.get_token(), [] { std::_Exit(kExitNoAnswer); });
    ASSIGN_OR_RETURN(const std::string store, FleetStore(store_));
    ASSIGN_OR_RETURN(const int64_t runs, copy_(store, file_));
    std::cout << "Copied " << runs << (runs == 1 ? " run" : " runs")
              << ", with the history, schedules and tokens\n";
    return kExitOk;
  }

 private:
  const Copy copy_;
  std::string file_, store_;
};

class StoreCommand : public Command {
 public:
  StoreCommand() : Command("store", "Back up a store, or move it", "store backup monday.db") {
    AddSubcommand(std::make_unique<CopyCommand>(BackUp, "backup",
                                                "Copy the store, even while in use, to a new file",
                                                "store backup monday.db"));
    AddSubcommand(std::make_unique<CopyCommand>(
        Restore, "restore", "Fill an empty store from a backup, or move SQLite to PostgreSQL",
        "store restore gradgate.db --store postgresql://db.example.org/gradgate"));
  }
};

}  // namespace

std::unique_ptr<Command> MakeStoreCommand() { return std::make_unique<StoreCommand>(); }

}  // namespace gradgate
