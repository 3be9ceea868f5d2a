#include "client/python_imports.h"

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

// The dotted names that `source` may import; `from a import b` gives `a` and `a.b`. Erring towards
// too many is harmless, since only those that are files count.
std::vector<std::string> ImportedNames(std::string_view source) {
  const std::string text = absl::StrReplaceAll(absl::StripPrefix(source, "\xEF\xBB\xBF"),
                                               {{"\\\r\n", " "}, {"\\\n", " "}});
  std::vector<std::string> names;
  std::string parent;
  bool in_brackets = false;
  for (std::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    line = line.substr(0, line.find('#'));
    for (const std::string_view statement : absl::StrSplit(line, absl::ByAnyChar(";:"))) {
      const std::vector<std::string> words =
          absl::StrSplit(statement, absl::ByAnyChar(" \t,()"), absl::SkipEmpty());
      size_t first = 0;
      if (!in_brackets) {
        if (words.size() >= 3 && words[0] == "from" && words[2] == "import") {
          names.push_back(words[1]);
          parent = absl::StrCat(words[1], words[1].ends_with(".") ? "" : ".");
          first = 3;
        } else if (!words.empty() && words[0] == "import") {
          parent.clear();
          first = 1;
        } else {
          continue;
        }
      }
      for (size_t i = first; i < words.size(); ++i) {
        if (words[i] == "as") {
          ++i;
        } else {
          names.push_back(parent + words[i]);
        }
      }
      in_brackets =
          (in_brackets || absl::StrContains(statement, '(')) && !absl::StrContains(statement, ')');
    }
  }
  return names;
}

bool IsFile(const fs::path& path) {
  std::error_code not_a_file;
  return fs::is_regular_file(path, not_a_file);
}

class Finder {
 public:
  explicit Finder(std::set<fs::path> roots) : roots_(std::move(roots)) {}

  std::set<fs::path> Find(std::vector<fs::path> pending) {
    std::set<fs::path> found;
    while (!pending.empty()) {
      const fs::path file = std::move(pending.back());
      pending.pop_back();
      if (!IsFile(file) || !found.insert(file).second || file.extension() != ".py") continue;
      std::ifstream stream(file);
      for (const std::string& name :
           ImportedNames(std::string(std::istreambuf_iterator<char>(stream), {}))) {
        Resolve(file, name, pending);
      }
    }
    return found;
  }

 private:
  void Resolve(const fs::path& importer, std::string_view name, std::vector<fs::path>& files) {
    if (!name.starts_with(".")) {
      for (const fs::path& root : roots_) Descend(root, name, files);
      return;
    }
    fs::path package = importer;
    while (absl::ConsumePrefix(&name, ".")) package = package.parent_path();
    files.push_back(package / "__init__.py");
    Descend(package, name, files);
  }

  // Importing a.b.c runs a and a.b too.
  static void Descend(fs::path folder, std::string_view name, std::vector<fs::path>& files) {
    for (const std::string_view part : absl::StrSplit(name, '.', absl::SkipEmpty())) {
      if (absl::StrContains(part, '/')) return;
      std::error_code no_folder;
      for (const fs::directory_entry& entry : fs::directory_iterator(folder, no_folder)) {
        // A compiled module may have a tag, as in _C.cpython-313-x86_64-linux-gnu.so.
        const std::string leaf = entry.path().filename();
        if (leaf == absl::StrCat(part, ".py") ||
            (leaf.starts_with(absl::StrCat(part, ".")) && leaf.ends_with(".so"))) {
          files.push_back(entry.path());
        }
      }
      folder /= part;
      files.push_back(folder / "__init__.py");
    }
  }

  const std::set<fs::path> roots_;
};

}  // namespace

std::set<fs::path> LocalImports(const fs::path& file, const fs::path& working_folder) {
  std::vector<fs::path> start = {file};
  fs::path top = file.parent_path();
  for (; top.has_relative_path() && IsFile(top / "__init__.py"); top = top.parent_path()) {
    start.push_back(top / "__init__.py");
  }
  return Finder({file.parent_path(), top, working_folder}).Find(start);
}

}  // namespace gradgate
