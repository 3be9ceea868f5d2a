#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/commands/commands.h"
#include "client/exit_status.h"
#include "common/selector.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace gradgate {
namespace {

class ListCommand : public Command {
 public:
  ListCommand() : Command("list", "List subjects", "list 'nn.Conv*' --cases") {
    Add({"PATTERN", &patterns_, "As for check (default: the catalogue)"});
    Add({"--cases", &cases_, "One line for each case"});
    AddFileOptions(*this, files_);
    AddExecutorOptions(*this, executors_);
  }

  absl::StatusOr<int> Run(const Context& context) override {
    if (patterns_.empty()) patterns_ = {"*"};
    ASSIGN_OR_RETURN(v1::RunSpec spec, SpecFrom({.selectors = patterns_}, v1::ACTION_LIST));
    const FileSources sources = files_.ApplyTo(spec);
    ASSIGN_OR_RETURN(Client client, Client::Open(context, Printer::Content::kOther,
                                                 {.executors = executors_, .upcoming = &spec}));
    RETURN_IF_ERROR(client.session().AttachFiles(sources, spec));
    ASSIGN_OR_RETURN(v1::Run run, client.session().Submit(spec));
    ASSIGN_OR_RETURN(run, client.Follow(run.id()));
    client.Print(run, Listing(run));
    return ExitStatus(run);
  }

 private:
  std::string Listing(const v1::Run& run) const {
    std::string text;
    for (const v1::Subject& subject : run.subjects()) {
      if (!cases_) {
        absl::StrAppend(&text, OneLine(subject.name()), "\n");
        continue;
      }
      for (const std::string& name : subject.cases()) {
        absl::StrAppend(&text, OneLine(Selector::Exactly(subject.name(), name)), "\n");
      }
    }
    return text;
  }

  std::vector<std::string> patterns_;
  bool cases_ = false;
  FileOptions files_;
  ExecutorOptions executors_;
};

}  // namespace

std::unique_ptr<Command> MakeListCommand() { return std::make_unique<ListCommand>(); }

}  // namespace gradgate
