#include "client/client.h"

#include "absl/cleanup/cleanup.h"
#include "client/exit_status.h"
#include "common/status_macros.h"

namespace gradgate {

Client::Client(Printer printer, Session session)
    : printer_(std::move(printer)), session_(std::move(session)) {}

absl::StatusOr<Client> Client::Open(const Context& context, Printer::Content content,
                                    Session::Options options) {
  ASSIGN_OR_RETURN(Printer printer, Printer::For(context, content));
  ASSIGN_OR_RETURN(Session session,
                   Session::Open(context.server, std::move(options), context.stop.get_token()));
  return Client(std::move(printer), std::move(session));
}

int Client::Print(const google::protobuf::Message& message, const std::string& text) {
  printer_.Print(message, text);
  return kExitOk;
}

absl::StatusOr<v1::Run> Client::Follow(const std::string& id) {
  const absl::Cleanup erase_bar = [&] { printer_.EraseBar(); };
  ASSIGN_OR_RETURN(v1::Run run,
                   session_.Follow(id, [&](const v1::Run& so_far) { printer_.Progress(so_far); }));
  if (run.state() == v1::STATE_REFUSED) return absl::InvalidArgumentError(run.message());
  return run;
}

absl::StatusOr<int> Client::Report(const absl::StatusOr<v1::Run>& run) {
  RETURN_IF_ERROR(run.status());
  printer_.Finish(*run);
  return ExitStatus(*run);
}

absl::StatusOr<int> Client::Await(const absl::StatusOr<v1::Run>& run) {
  RETURN_IF_ERROR(run.status());
  if (session_.detached()) return Print(*run, run->id() + "\n");
  return Report(Follow(run->id()));
}

absl::StatusOr<int> SubmitAndReport(const Context& context, v1::RunSpec spec, FileSources sources,
                                    const SubmitOptions& submit, const ExecutorOptions& executors) {
  RETURN_IF_ERROR(submit.ApplyTo(spec));
  ASSIGN_OR_RETURN(Client client, Client::Open(context, Printer::Content::kRun,
                                               {.executors = executors,
                                                .detach = submit.detach,
                                                .request_id = submit.request_id,
                                                .upcoming = &spec}));
  RETURN_IF_ERROR(client.session().AttachFiles(std::move(sources), spec));
  return client.Await(client.session().Submit(std::move(spec)));
}

}  // namespace gradgate
