// Tokens, TLS and failover, through real gRPC servers.
#include <gmock/gmock.h>

#include <filesystem>

#include "common/limits.h"
#include "server/api/coordinator.h"
#include "tests/server/queue_fixture.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

class AccessTest : public QueueTest {
 protected:
  std::unique_ptr<Coordinator> Serve(const std::string& tls = "") {
    return Coordinator::Start(
               {.store = url_, .token = "owner", .listen = "localhost:0", .tls = tls})
        .value();
  }

  Connection With(v1::Role role, const std::string& name) {
    v1::TokenRequest request;
    request.mutable_create()->set_name(name);
    request.mutable_create()->set_role(role);
    return {server_->address(), owner_.EditTokens(request)->tokens(0).secret()};
  }

  static absl::Status List(const Connection& connection) {
    return connection.ListRuns(v1::ListRunsRequest()).status();
  }

  std::unique_ptr<Coordinator> server_ = Serve();
  Connection owner_{server_->address(), "owner"};
};

TEST_F(AccessTest, EachRoleMayMakeOnlyItsOwnCalls) {
  const auto allowed = [](const Connection& line) {
    std::string names;
    const auto tried = [&](const char* name, auto method, const auto& request) {
      const absl::Status status = (line.*method)(request, {}).status();
      if (!absl::IsPermissionDenied(status) && !absl::IsUnauthenticated(status)) names += name;
    };
    v1::MuteRequest mute;
    v1::ScheduleRequest schedule;
    tried("watch ", &Connection::WatchRun, v1::WatchRunRequest());
    tried("runs ", &Connection::ListRuns, v1::ListRunsRequest());
    tried("workers ", &Connection::ListWorkers, v1::ListWorkersRequest());
    tried("history ", &Connection::GetHistory, v1::HistoryRequest());
    tried("mutes ", &Connection::SetMute, mute);
    tried("schedules ", &Connection::EditSchedules, schedule);
    mute.set_subjects("nn.ReLU");
    schedule.set_trigger("nightly");
    tried("submit ", &Connection::SubmitRun, v1::SubmitRunRequest());
    tried("upload ", &Connection::PutChunk, v1::Chunk());
    tried("cancel ", &Connection::CancelRun, v1::CancelRunRequest());
    tried("accept ", &Connection::Accept, v1::AcceptRequest());
    tried("mute ", &Connection::SetMute, mute);
    tried("trigger ", &Connection::EditSchedules, schedule);
    tried("work ", &Connection::Work, From("a"));
    tried("download ", &Connection::GetChunk, v1::Chunk());
    schedule.mutable_add();
    tried("schedule ", &Connection::EditSchedules, schedule);
    schedule.set_remove("nightly");
    tried("unschedule ", &Connection::EditSchedules, schedule);
    tried("tokens ", &Connection::EditTokens, v1::TokenRequest());
    return names;
  };
  const std::string read = "watch runs workers history mutes schedules ";
  const std::string submit = read + "submit upload cancel accept mute trigger ";
  EXPECT_EQ(allowed(With(v1::ROLE_READ, "r")), read);
  EXPECT_EQ(allowed(With(v1::ROLE_SUBMIT, "s")), submit);
  EXPECT_EQ(allowed(With(v1::ROLE_WORKER, "w")), "work download ");
  EXPECT_EQ(allowed(With(v1::ROLE_ADMIN, "a")),
            submit + "work download schedule unschedule tokens ");
  EXPECT_EQ(allowed({server_->address(), "owne"}), "");
  EXPECT_EQ(allowed({server_->address(), ""}), "");
  EXPECT_TRUE(absl::IsPermissionDenied(With(v1::ROLE_SUBMIT, "t").Attend(From("a").worker(), {})));
}

TEST_F(AccessTest, ARevokedTokenIsRefusedByEveryCoordinatorThoughItIsTheirOwn) {
  v1::TokenRequest request;
  request.mutable_create()->set_name("ci");
  request.mutable_create()->set_role(v1::ROLE_READ);
  const std::string secret = owner_.EditTokens(request)->tokens(0).secret();
  EXPECT_THAT(owner_.EditTokens(request).status().message(), HasSubstr("already"));
  const auto second = Coordinator::Start({.store = url_, .token = secret}).value();
  EXPECT_TRUE(List(second->Connect()).ok());
  EXPECT_FALSE(second->Connect().SubmitRun(Request()).ok());
  request.set_revoke("ci");
  owner_.EditTokens(request).value();
  EXPECT_THAT(List(second->Connect()).message(), HasSubstr("revoked"));
  EXPECT_THAT(List({server_->address(), secret}).message(), HasSubstr("revoked"));
}

TEST_F(AccessTest, AWorkersTokenCannotTouchAnothersLeaseEvenWithItsIdAndLeaseToken) {
  const std::string id = Start(1);
  const Connection own = With(v1::ROLE_WORKER, "own"), other = With(v1::ROLE_WORKER, "other");
  v1::WorkRequest request = From("a");
  request.set_want(1);
  const Lease lease = own.Work(request)->leases(0);
  request.set_want(0);
  AddReport(request, lease, Passing(lease));
  *request.add_released() = lease.attempt();
  request.set_missed_answer(true);
  other.Work(request).value();
  EXPECT_EQ(Read(id).results_size(), 0);
  own.Work(request).value();
  EXPECT_EQ(Read(id).results_size(), 1);
}

TEST_F(AccessTest, ACallGoesToTheNextAddressWhenOneIsDown) {
  auto second = Serve();
  const Connection both(second->address() + " , " + server_->address(), "owner");
  const std::string id = both.SubmitRun(Request())->id();
  second.reset();
  EXPECT_EQ(both.ListRuns(v1::ListRunsRequest())->runs(0).id(), id);
  server_.reset();
  EXPECT_TRUE(absl::IsUnavailable(List(both)));
  EXPECT_THAT(Connection("localhost:1,localhost", "").status().message(), HasSubstr("HOST:PORT"));
}

TEST_F(AccessTest, TlsIsTrustedOnlyThroughItsAuthorityWhichARenewalKeeps) {
  const std::filesystem::path folder = NewFile(), foreign = NewFile();
  MakeCertificates(folder, {"gate.example", "*.gate.example", "[fd00::1]"}).value();
  MakeCertificates(foreign, {}).value();
  const std::string authority = ReadAuthority(folder / "ca.pem").value();
  MakeCertificates(folder, {"renamed.example"}).value();
  const auto secure = Serve(folder);
  EXPECT_TRUE(List({secure->address(), "owner", authority}).ok());
  EXPECT_THAT(List({secure->address(), "owner", *ReadAuthority(foreign / "ca.pem")}).message(),
              HasSubstr("GRADGATE_CA"));
  EXPECT_THAT(List({secure->address(), "owner"}).message(), HasSubstr("GRADGATE_CA"));
  EXPECT_THAT(List({server_->address(), "owner", authority}).message(), HasSubstr("has no TLS"));
  EXPECT_EQ(std::filesystem::status(folder / "ca.key").permissions(), std::filesystem::perms(0600));

  EXPECT_THAT(MakeCertificates(folder, {"a,DNS:b"}).status().message(), HasSubstr("--host takes"));
  std::filesystem::rename(foreign / "server.key", folder / "server.key");
  EXPECT_THAT(Identity::Load(folder).status().message(), HasSubstr("its own key"));
}

TEST_F(AccessTest, RefusesWhatIsTooLargeOrTooDeep) {
  v1::Chunk chunk;
  chunk.set_content(std::string(kMaxMessageBytes, 'x'));
  EXPECT_THAT(owner_.PutChunk(chunk).status().message(), HasSubstr("at most 64"));
  chunk.set_content(std::string(kChunkBytes + 1, 'x'));
  EXPECT_THAT(owner_.PutChunk(chunk).status().message(), HasSubstr("a chunk has"));

  chunk.mutable_content()->pop_back();
  const std::string digest = owner_.PutChunk(chunk)->digest();
  v1::SubmitRunRequest request = Request();
  for (int64_t i = 0; i <= kMaxBundleBytes / int64_t{kChunkBytes}; ++i) {
    v1::Bundle::File& file = *request.mutable_spec()->mutable_bundle()->add_files();
    file.set_path(std::to_string(i));
    file.add_chunks(digest);
  }
  EXPECT_THAT(owner_.SubmitRun(request).status().message(), HasSubstr("512 MiB"));

  request = Request();
  *request.mutable_spec()->add_steps()->add_steps() = Request().spec();
  EXPECT_THAT(owner_.SubmitRun(request).status().message(), HasSubstr("of their own"));
}

}  // namespace
}  // namespace gradgate
