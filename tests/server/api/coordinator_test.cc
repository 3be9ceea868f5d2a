#include "server/api/coordinator.h"

#include <gmock/gmock.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/client_unary_call.h>

#include "tests/server/stores.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;

Coordinator::Options On(std::string listen) {
  return {.store = NewStore(), .token = "secret", .listen = std::move(listen)};
}

TEST(Coordinator, AnswersOnlyWithTheToken) {
  const auto coordinator = Coordinator::Start(On("localhost:0")).value();
  const auto list = [&](const char* token) {
    return Connection(coordinator->address(), token).ListRuns(v1::ListRunsRequest()).status();
  };
  EXPECT_TRUE(list("secret").ok());
  EXPECT_TRUE(absl::IsUnauthenticated(list("secre")));
  EXPECT_TRUE(absl::IsUnauthenticated(list("")));
}

TEST(Coordinator, NeedsTlsOffLoopbackAndSharesNoPort) {
  EXPECT_THAT(Coordinator::Start(On("0.0.0.0:0")).status().message(), HasSubstr("without TLS"));
  EXPECT_THAT(Coordinator::Start(On("7430")).status().message(), HasSubstr("HOST:PORT"));
  const auto first = Coordinator::Start(On("127.0.0.1:0")).value();
  EXPECT_THAT(Coordinator::Start(On(first->address())).status().message(), HasSubstr("in use"));
}

std::string CallRaw(const std::string& address, const char* method, const std::string& request) {
  const auto channel = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                                 Connection::ChannelArguments());
  const grpc::Slice slice(request);
  grpc::ClientContext context;
  grpc::ByteBuffer response;
  const grpc::Status status = grpc::internal::BlockingUnaryCall(
      channel.get(), {method, grpc::internal::RpcMethod::NORMAL_RPC}, &context,
      grpc::ByteBuffer(&slice, 1), &response);
  grpc::Slice bytes;
  if (!status.ok() || !response.DumpToSingleSlice(&bytes).ok()) return status.error_message();
  return {bytes.begin(), bytes.end()};
}

TEST(Coordinator, ServesHealthAndReflection) {
  const auto coordinator = Coordinator::Start(On("localhost:0")).value();
  EXPECT_EQ(CallRaw(coordinator->address(), "/grpc.health.v1.Health/Check", ""),
            "\x08\x01");  // SERVING
  EXPECT_THAT(
      CallRaw(coordinator->address(), "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
              "\x3a\x01*"),  // list_services
      HasSubstr("gradgate.v1.Coordinator"));
}

}  // namespace
}  // namespace gradgate
