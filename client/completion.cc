#include "client/completion.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/catalog_names.h"
#include "client/printer.h"
#include "client/session.h"
#include "common/names.h"
#include "common/selector.h"
#include "common/text.h"
#include "report/phrases.h"

namespace gradgate {
namespace {

// Words, with their descriptions.
using Candidates = std::vector<std::pair<std::string, std::string>>;

const std::map<std::string, std::string>& Scripts() {
  static const std::map<std::string, std::string> kScripts = {{"bash", R"(_gradgate() {
  local line=${COMP_LINE:0:COMP_POINT}
  local word=${line##* }
  mapfile -t COMPREPLY < <("$1" __complete "$line" 2>/dev/null | cut -f 1)
  # Bash replaces only what follows the word's last colon or equals sign.
  COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
}
complete -o default -F _gradgate gradgate
)"},
                                                              {"zsh", R"zsh(_gradgate() {
  local -a found=(${(f)"$($words[1] __complete "${(j: :)words[1,CURRENT]}" 2>/dev/null)"})
  found=(${${found//:/\\:}/$'\t'/:})
  _describe gradgate found || _files
}
compdef _gradgate gradgate
)zsh"},
                                                              {"fish", R"(function __gradgate
  set -l found (gradgate __complete (commandline -cp) 2>/dev/null)
  if set -q found[1]
    printf '%s\n' $found
  else
    __fish_complete_path (commandline -ct)
  end
end
complete -c gradgate -f -a '(__gradgate)'
)"}};
  return kScripts;
}

template <typename Names>
Candidates Plain(const Names& names) {
  Candidates candidates;
  for (const auto& name : names) candidates.emplace_back(name, "");
  return candidates;
}

std::vector<std::string> Shells() {
  std::vector<std::string> shells;
  for (const auto& [shell, script] : Scripts()) shells.push_back(shell);
  return shells;
}

Candidates NamesOf(const google::protobuf::EnumDescriptor& type) {
  Candidates candidates;
  for (int value = 1; value < type.value_count(); ++value)
    candidates.emplace_back(NameOf(type, value), "");
  if (&type == v1::Check_descriptor()) candidates.emplace_back("all", "");
  return candidates;
}

absl::StatusOr<Candidates> Stored(bool runs, const std::string& server) {
  ASSIGN_OR_RETURN(const Session session, Session::Open(server, {}, {}));
  Candidates candidates;
  if (runs) {
    ASSIGN_OR_RETURN(const auto listed, session.connection().ListRuns(v1::ListRunsRequest()));
    for (const v1::Run& run : listed.runs()) {
      candidates.emplace_back(run.id(), absl::StrCat(StatusText(run), ": ", CommandText(run)));
    }
  } else {
    ASSIGN_OR_RETURN(const auto listed, session.connection().EditSchedules(v1::ScheduleRequest()));
    for (const v1::Schedule& one : listed.schedules())
      candidates.emplace_back(one.name(), one.cron());
  }
  return candidates;
}

// Only the catalogue's subjects, since listing a file's subjects would run that file.
Candidates Subjects(const std::string& typed) {
  const std::string family = typed.substr(0, typed.find('.') + 1);
  // The first call starts an executor, so do not make it for what may be a file's name.
  if (family.size() < 2 || absl::StrContains(family, '/') ||
      Selector::KindOf(typed) != Selector::Kind::kCatalog) {
    return {};
  }
  Candidates candidates;
  for (const v1::Subject& subject : CatalogSubjects()) {
    if (!absl::StrContains(typed, '/')) {
      candidates.emplace_back(subject.name(), "");
      continue;
    }
    for (const std::string& name : subject.cases())
      candidates.emplace_back(Selector::Exactly(subject.name(), name), "");
  }
  return candidates;
}

Candidates ValuesOf(const Syntax::Word& word, const std::string& typed, const std::string& server) {
  static const std::map<std::string, const google::protobuf::EnumDescriptor*> kEnums = {
      {"--checks", v1::Check_descriptor()}, {"--dtype", v1::Dtype_descriptor()},
      {"--mode", v1::Mode_descriptor()},    {"--phase", v1::Phase_descriptor()},
      {"--role", v1::Role_descriptor()},    {"--variant", v1::Variant_descriptor()}};
  if (kEnums.contains(word.name)) return NamesOf(*kEnums.at(word.name));
  if (word.name == "--device") return Plain(std::array{"cpu", "cuda"});
  if (word.name == "--format") return Plain(Printer::FormatNames());
  if (word.value == "SHELL") return Plain(Shells());
  if (word.value == "SUBJECT" || word.value == "PATTERN") return Subjects(typed);
  const bool runs = word.value == "RUN" || word.value == "BASELINE";
  if (runs || word.value == "SCHEDULE") return Stored(runs, server).value_or(Candidates());
  return {};
}

// Follows a command line word by word.
struct Reader {
  void Read(const std::string& word) {
    if (awaited != nullptr) {
      if (std::exchange(awaited, nullptr)->name == "--server") server = word;
    } else if (word.starts_with('-')) {
      const Syntax::Word* flag = Flag(word);
      if (flag != nullptr && !flag->value.empty()) awaited = flag;
    } else if (const auto next = std::ranges::find(command->commands, word, &Syntax::name);
               next != command->commands.end()) {
      command = &*next;
    } else {
      ++positionals;
    }
  }

  const Syntax::Word* Flag(const std::string& name) const {
    const auto found = std::ranges::find(command->flags, name, &Syntax::Word::name);
    return found == command->flags.end() ? nullptr : &*found;
  }

  Candidates Next(const std::string& typed) const {
    if (awaited != nullptr) return ValuesOf(*awaited, typed, server);
    Candidates candidates;
    if (typed.starts_with('-')) {
      for (const Syntax::Word& flag : command->flags) candidates.emplace_back(flag.name, flag.help);
    } else if (!command->positionals.empty()) {
      const size_t which = std::min(positionals, command->positionals.size() - 1);
      return ValuesOf(command->positionals[which], typed, server);
    }
    for (const Syntax& next : command->commands) candidates.emplace_back(next.name, next.help);
    return candidates;
  }

  const Syntax* command;
  std::string server;
  // The flag whose value comes next.
  const Syntax::Word* awaited = nullptr;
  size_t positionals = 0;
};

}  // namespace

absl::StatusOr<std::string> CompletionScript(const std::string& shell) {
  if (!Scripts().contains(shell)) return UnknownName("shell", shell, Shells());
  return Scripts().at(shell);
}

std::string Completions(const Syntax& syntax, std::string_view line) {
  const size_t last = line.rfind(' ') + 1;
  const std::vector<std::string> words =
      absl::StrSplit(line.substr(0, last), absl::ByAnyChar(" ="), absl::SkipEmpty());
  const char* server = std::getenv("GRADGATE_SERVER");
  Reader reader{&syntax, server != nullptr ? server : ""};
  for (size_t i = 1; i < words.size(); ++i) reader.Read(words[i]);

  // In `--dtype=float64,bf`, only the part after the last `=` or `,` is completed.
  const std::string word(line.substr(last));
  if (word.starts_with('-') && absl::StrContains(word, '='))
    reader.Read(word.substr(0, word.find('=')));
  const size_t kept = reader.awaited != nullptr ? word.find_last_of("=,") + 1 : 0;
  const std::string typed = word.substr(kept);
  std::string text;
  for (const auto& [name, help] : reader.Next(typed)) {
    if (!name.starts_with(typed)) continue;
    absl::StrAppend(&text, word.substr(0, kept), name, help.empty() ? "" : "\t",
                    Printable(help.substr(0, help.find('\n'))), "\n");
  }
  return text;
}

}  // namespace gradgate
