#include "client/suite/suite.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/values.h"
#include "common/selector.h"
#include "common/steps.h"
#include "common/text.h"
#include "server/queue/plan.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

using Node = YAML::Node;
using Texts = google::protobuf::RepeatedPtrField<std::string>;
using Reader = std::function<absl::Status(const Node&)>;
// The reader of each key's value.
using Readers = std::map<std::string, Reader>;

constexpr uintmax_t kMaxSuiteBytes = 1 << 20;
// The code of a status whose message already starts with a line number.
constexpr absl::StatusCode kHasLine = absl::StatusCode::kAborted;

absl::Status At(const Node& node, const absl::Status& status) {
  if (status.ok() || status.code() == kHasLine) return status;
  return {kHasLine, absl::StrCat(std::max(node.Mark().line, 0) + 1, ": ", status.message())};
}

absl::Status Bad(const Node& node, std::string_view message) {
  return At(node, absl::InvalidArgumentError(message));
}

absl::StatusOr<std::string> Text(const Node& node) {
  if (!node.IsScalar()) return Bad(node, "expected a single value");
  std::string text(absl::StripAsciiWhitespace(node.Scalar()));
  if (Tail(text) != text) return Bad(node, "the value is not UTF-8, or is too long");
  return text;
}

// Reads each item of a list. A single value counts as a list of one.
absl::Status EachItem(const Node& node, const Reader& read) {
  if (!node.IsSequence()) return At(node, read(node));
  for (const Node& item : node) RETURN_IF_ERROR(At(item, read(item)));
  return absl::OkStatus();
}

absl::Status EachText(const Node& node,
                      const std::function<absl::Status(const std::string&)>& read) {
  return EachItem(node, [&](const Node& item) {
    ASSIGN_OR_RETURN(const std::string text, Text(item));
    return read(text);
  });
}

// Names may also be written `float32, bf16`, as on the command line.
absl::Status EachNames(const Node& node,
                       const std::function<absl::Status(const std::vector<std::string>&)>& read) {
  return EachText(node, [&](const std::string& text) { return read(absl::StrSplit(text, ',')); });
}

absl::Status EachEntry(const Node& node, bool any_case,
                       const std::function<absl::Status(const std::string&, const Node&)>& read) {
  if (!node.IsMap()) return Bad(node, "expected lines of `key: value`");
  std::set<std::string> seen;
  for (const auto& entry : node) {
    ASSIGN_OR_RETURN(std::string key, Text(entry.first));
    if (any_case) key = absl::StrReplaceAll(absl::AsciiStrToLower(key), {{"_", "-"}, {" ", "-"}});
    if (!seen.insert(key).second)
      return Bad(entry.first, absl::StrCat("'", key, "' is given twice"));
    // An empty list would mean "all" to the API, which the writer surely does not intend.
    if (entry.second.IsNull() || (entry.second.IsSequence() && entry.second.size() == 0)) {
      return Bad(entry.first, absl::StrCat("'", key, "' has no value; give one, or leave it out"));
    }
    RETURN_IF_ERROR(At(entry.first, read(key, entry.second)));
  }
  return absl::OkStatus();
}

absl::Status ReadKeys(const Node& node, const Readers& readers) {
  return EachEntry(node, true, [&](const std::string& key, const Node& value) {
    if (readers.contains(key)) return readers.at(key)(value);
    std::vector<std::string> valid;
    for (const auto& [name, reader] : readers) valid.push_back(name);
    return UnknownName("key", key, valid);
  });
}

std::optional<bool> Switch(const Node& node) {
  bool on = false;
  if (!node.IsScalar()) return std::nullopt;
  if (absl::SimpleAtob(node.Scalar(), &on) || YAML::convert<bool>::decode(node, on)) return on;
  return std::nullopt;
}

template <typename Enum>
Reader Enums(google::protobuf::RepeatedField<int>& values) {
  return [&values](const Node& node) {
    values.Clear();
    return EachNames(node, [&](const auto& names) { return ParseAll<Enum>(names, values); });
  };
}

Reader Devices(Texts& devices) {
  return [&devices](const Node& node) {
    devices.Clear();
    return EachNames(node, [&](const auto& names) { return ParseDevices(names, devices); });
  };
}

Reader List(Texts& texts, const std::function<absl::Status(const std::string&)>& check) {
  return [&texts, check](const Node& node) {
    texts.Clear();
    return EachText(node, [&](const std::string& text) { return check(*texts.Add() = text); });
  };
}

Reader Labels(LabelMap& labels) {
  return [&labels](const Node& node) {
    return EachEntry(node, false, [&](const std::string& key, const Node& value) {
      ASSIGN_OR_RETURN(labels[key], Text(value));
      return absl::OkStatus();
    });
  };
}

absl::StatusOr<uint64_t> ParseSeed(const std::string& text, const char* key) {
  uint64_t seed = 0;
  if (absl::SimpleAtoi(text, &seed)) return seed;
  return absl::InvalidArgumentError(
      absl::StrCat(key, " takes a whole number from 0, not '", text, "'"));
}

absl::Status IsSelector(const std::string& text) { return Selector::Parse(text).status(); }

absl::Status ReadExclusion(const Node& node, v1::Exclusion& exclusion) {
  const Reader subjects = List(*exclusion.mutable_subjects(), IsSelector);
  if (!node.IsMap()) return subjects(node);
  return ReadKeys(node, {{"subjects", subjects},
                         {"dtypes", Enums<v1::Dtype>(*exclusion.mutable_dtypes())},
                         {"devices", Devices(*exclusion.mutable_devices())}});
}

// One block of checks or timings, or the defaults for all blocks.
struct Block {
  v1::RunSpec step;
  // Each combination is a step.
  std::map<std::string, std::vector<int64_t>> sizes;
};

class SuiteReader {
 public:
  explicit SuiteReader(Suite& suite) : suite_(suite) {}

  absl::Status Read(const Node& root) {
    Block defaults;
    std::optional<Node> checks, timings;
    const auto keep = [](std::optional<Node>& kept) {
      return [&kept](const Node& node) {
        kept.emplace(node);
        return absl::OkStatus();
      };
    };
    Texts includes;
    Readers readers = SharedKeys(defaults);
    readers.insert(
        {{"checks", keep(checks)},
         {"timings", keep(timings)},
         {"workers", Labels(*suite_.spec.mutable_worker_labels())},
         {"labels", Labels(*suite_.spec.mutable_labels())},
         {"include", List(includes, [this](const auto& path) { return Exists(path); })}});
    RETURN_IF_ERROR(ReadKeys(root, readers));
    suite_.includes.assign(includes.begin(), includes.end());
    if (checks) RETURN_IF_ERROR(ReadBlocks(*checks, v1::ACTION_CHECK, defaults));
    if (timings) RETURN_IF_ERROR(ReadBlocks(*timings, v1::ACTION_BENCH, defaults));
    defaults.step.mutable_options()->set_action(v1::ACTION_CHECK);
    if (!checks && !timings) RETURN_IF_ERROR(At(root, AddSteps(defaults)));
    return suite_.spec.steps().empty() ? Bad(root, "the suite has neither checks nor timings")
                                       : absl::OkStatus();
  }

 private:
  absl::Status Exists(const std::string& path) const {
    std::error_code error;
    if (fs::exists(suite_.folder / path, error)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("no such file: ", path, " (paths are relative to the suite file)"));
  }

  absl::Status IsSubject(const std::string& text) const {
    ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
    return selector.file.empty() ? absl::OkStatus() : Exists(selector.file);
  }

  // Reads one value with `parse`, and validates it now so that an error has this line's number.
  template <typename Parse, typename Set>
  static Reader Option(Block& block, const char* key, Parse parse, Set set) {
    return [=, &block](const Node& node) -> absl::Status {
      ASSIGN_OR_RETURN(const std::string text, Text(node));
      ASSIGN_OR_RETURN(const auto value, parse(text, key));
      set(*block.step.mutable_options(), value);
      return ValidateOptions(block.step.options());
    };
  }

  static absl::Status ReadSizes(const Node& node, Block& block) {
    block.sizes.clear();
    return EachEntry(node, false, [&](const std::string& name, const Node& values) {
      return EachText(values, [&](const std::string& text) {
        v1::Options alone;
        ASSIGN_OR_RETURN((*alone.mutable_sizes())[name], ParseWhole(text, name));
        block.sizes[name].push_back(alone.sizes().at(name));
        return ValidateOptions(alone);
      });
    });
  }

  Readers SharedKeys(Block& block) const {
    v1::RunSpec& step = block.step;
    v1::Options& options = *step.mutable_options();
    const auto exclude = [&step](const Node& node) {
      return EachItem(
          node, [&](const Node& item) { return ReadExclusion(item, *step.add_exclusions()); });
    };
    return {
        {"subjects",
         List(*step.mutable_selectors(), [this](const auto& text) { return IsSubject(text); })},
        {"dtypes", Enums<v1::Dtype>(*step.mutable_dtypes())},
        {"devices", Devices(*step.mutable_devices())},
        {"modes", Enums<v1::Mode>(*step.mutable_modes())},
        {"variants", Enums<v1::Variant>(*step.mutable_variants())},
        {"sizes", [&block](const Node& node) { return ReadSizes(node, block); }},
        {"inputs", List(*options.mutable_inputs(), [](const auto&) { return absl::OkStatus(); })},
        {"libraries",
         List(*options.mutable_libraries(), [this](const auto& path) { return Exists(path); })},
        {"seed", Option(block, "seed", ParseSeed, std::mem_fn(&v1::Options::set_seed))},
        {"timeout",
         Option(block, "timeout", ParseSeconds, std::mem_fn(&v1::Options::set_timeout_seconds))},
        {"exclude", exclude}};
  }

  static Readers CheckKeys(Block& block) {
    v1::Options& options = *block.step.mutable_options();
    const auto kinds = [&options](const Node& node) {
      return EachNames(node, [&](const auto& names) { return ParseChecks(names, options); });
    };
    const auto exhaustive = [&options](const Node& node) {
      options.set_exhaustive(Switch(node).value_or(false));
      return Switch(node) ? absl::OkStatus() : Bad(node, "exhaustive takes true or false");
    };
    return {{"kinds", kinds}, {"exhaustive", exhaustive}};
  }

  Readers TimingKeys(Block& block) const {
    const auto against = [this, &block](const Node& node) {
      ASSIGN_OR_RETURN(*block.step.mutable_against(), Text(node));
      return IsSubject(block.step.against());
    };
    const auto against_python = [&block](const Node& node) {
      ASSIGN_OR_RETURN(*block.step.mutable_against_python(), Text(node));
      return absl::OkStatus();
    };
    const auto set_threads = [](v1::Options& options, int64_t threads) {
      options.set_threads(threads > 0 && std::in_range<int>(threads) ? static_cast<int>(threads)
                                                                     : -1);
    };
    return {{"phases", Enums<v1::Phase>(*block.step.mutable_options()->mutable_phases())},
            {"threads", Option(block, "threads", ParseWhole, set_threads)},
            {"budget",
             Option(block, "budget", ParseSeconds, std::mem_fn(&v1::Options::set_budget_seconds))},
            {"threshold",
             Option(block, "threshold", ParseFraction, std::mem_fn(&v1::Options::set_threshold))},
            {"against", against},
            {"against-python", against_python}};
  }

  // `node` is a switch, the names of checks or phases, a block, or a list of blocks.
  absl::Status ReadBlocks(const Node& node, v1::Action action, const Block& defaults) {
    const bool checking = action == v1::ACTION_CHECK;
    const auto read_block = [&](const Node& item) {
      if (Switch(item) == false) return absl::OkStatus();
      Block block = defaults;
      block.step.mutable_options()->set_action(action);
      Readers readers = SharedKeys(block);
      readers.merge(checking ? CheckKeys(block) : TimingKeys(block));
      if (item.IsMap()) {
        RETURN_IF_ERROR(ReadKeys(item, readers));
      } else if (!Switch(item)) {
        RETURN_IF_ERROR(readers.at(checking ? "kinds" : "phases")(item));
      }
      return AddSteps(block);
    };
    return node.IsSequence() && node[0].IsMap() ? EachItem(node, read_block)
                                                : At(node, read_block(node));
  }

  absl::Status AddSteps(const Block& block) {
    if (block.step.selectors().empty())
      return absl::InvalidArgumentError("no `subjects` are given");
    RETURN_IF_ERROR(ValidateStep(block.step));
    std::vector<v1::RunSpec> steps = {block.step};
    const auto too_many = [&] { return suite_.spec.steps_size() + steps.size() > kMaxSteps; };
    for (const auto& [name, values] : block.sizes) {
      for (const v1::RunSpec& model : std::exchange(steps, {})) {
        for (const int64_t value : values) {
          if (!too_many())
            (*steps.emplace_back(model).mutable_options()->mutable_sizes())[name] = value;
        }
      }
    }
    if (too_many()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a suite has at most ", kMaxSteps, " blocks, counting each combination of sizes"));
    }
    suite_.spec.mutable_steps()->Add(steps.begin(), steps.end());
    return absl::OkStatus();
  }

  Suite& suite_;
};

// Looks for mistakes that are hard to see, and that YAML's own errors do not name.
std::string Hint(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  for (int number = 1; std::getline(stream, line); ++number) {
    if (line.starts_with("```")) {
      return absl::StrCat(" (line ", number, " is a Markdown fence, which is not YAML)");
    }
    if (absl::StrContains(absl::StripTrailingAsciiWhitespace(line), '\r')) {
      return " (its lines end with a carriage return alone; save it with LF or CRLF)";
    }
    const bool tab = line.find('\t') < line.find_first_not_of(" \t");
    if (tab || absl::StrContains(line, "\u00A0")) {
      return absl::StrCat(" (line ", number, " has a ", tab ? "tab" : "no-break space",
                          "; YAML needs plain spaces)");
    }
  }
  return "";
}

absl::Status Read(const fs::path& file, Suite& suite) {
  try {
    std::vector<Node> documents;
    for (const Node& document : YAML::LoadAllFromFile(file)) {
      if (!document.IsNull()) documents.push_back(document);
    }
    if (documents.empty()) return absl::InvalidArgumentError("1: the suite is empty");
    if (documents.size() > 1) return Bad(documents[1], "a suite is one YAML document");
    return SuiteReader(suite).Read(documents[0]);
  } catch (const YAML::DeepRecursion& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(std::max(error.mark.line, 0) + 1, ": lists and keys are nested too deeply"));
  } catch (const YAML::Exception& error) {
    const bool alias = error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR) ||
                       error.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND;
    return absl::InvalidArgumentError(
        absl::StrCat(std::max(error.mark.line, 0) + 1, ": ", error.msg,
                     alias ? "; put a pattern that starts with * in quotes" : ""));
  }
}

}  // namespace

absl::StatusOr<Suite> ReadSuite(const fs::path& file, const std::string& name) {
  std::error_code error;
  const uintmax_t bytes = fs::file_size(file, error);
  if (error) return absl::NotFoundError(absl::StrCat("cannot read ", name, ": ", error.message()));
  if (bytes > kMaxSuiteBytes) return absl::InvalidArgumentError(name + " is over 1 MiB");
  Suite suite{.folder = fs::absolute(file).lexically_normal().parent_path()};
  suite.spec.set_suite(name);
  suite.spec.mutable_options()->set_action(v1::ACTION_SUITE);
  const absl::Status status = Read(file, suite);
  if (status.ok()) return suite;
  return absl::InvalidArgumentError(absl::StrCat(name, ":", status.message(), Hint(file)));
}

}  // namespace gradgate
