#include "tests/server/stores.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/secrets.h"
#include "server/store/store.h"
#include "worker/process.h"

namespace gradgate {
namespace {

// Under /tmp, since the path of a socket must be short.
struct Scratch {
  Scratch() { CHECK(mkdtemp(folder.data()) != nullptr); }
  ~Scratch() {
    database.reset();
    if (server) {
      server->Signal(SIGQUIT);
      server->End(absl::Seconds(10));
    }
    std::filesystem::remove_all(folder);
  }

  void StartPostgres() {
    server = Process::Spawn({"tests/support/postgres.sh", folder, "-c", "fsync=off"},
                            EnvironmentWithoutSecrets())
                 .value();
    const absl::Time deadline = absl::Now() + absl::Minutes(2);
    while (!database) {
      CHECK(server->Wait(absl::Milliseconds(50)) == Process::Event::kNone && absl::Now() < deadline)
          << server->TakeOutput();
      database = OpenDatabase(Url()).value_or(nullptr);
    }
  }

  std::string Url() const { return "postgresql:///postgres?user=gradgate&host=" + folder; }

  std::string folder = "/tmp/gradgate-test-XXXXXX";
  std::unique_ptr<Process> server;
  std::unique_ptr<Database> database;
};

Scratch& TheScratch() {
  static Scratch scratch;
  return scratch;
}

}  // namespace

bool OnPostgres() {
  const char* chosen = std::getenv("GRADGATE_TEST_STORE");
  return chosen != nullptr && std::string_view(chosen) == "postgres";
}

std::string NewFile() { return absl::StrCat(TheScratch().folder, "/", RandomId()); }

std::string NewStore() {
  if (!OnPostgres()) return NewFile();
  Scratch& scratch = TheScratch();
  if (!scratch.server) scratch.StartPostgres();
  const std::string schema = "test_" + RandomId();
  CHECK_OK(scratch.database->Transact(Database::Access::kWrite, [&](Transaction& store) {
    store.Run("CREATE SCHEMA " + schema, {});
    return absl::OkStatus();
  }));
  return absl::StrCat(scratch.Url(), "&options=-csearch_path%3D", schema);
}

}  // namespace gradgate
