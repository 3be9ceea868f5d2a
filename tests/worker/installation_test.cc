#include "worker/installation.h"

#include <gtest/gtest.h>

#include <fstream>

namespace gradgate {
namespace {

namespace fs = std::filesystem;

class FindPythonTest : public testing::Test {
 protected:
  void SetUp() override { Clear(); }
  void TearDown() override { Clear(); }

  void Clear() const {
    for (const char* name : {"GRADGATE_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"}) unsetenv(name);
    fs::remove_all(root_);
  }

  std::string Write(const fs::path& name, const std::string& text = "") const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
    return root_ / name;
  }

  // Makes an environment with no packages active, and returns its interpreter.
  std::string Activate(const char* variable, const fs::path& name) const {
    setenv(variable, (root_ / name).c_str(), 1);
    return Write(name / "bin/python");
  }

  std::string Found(const std::string& chosen = "") const { return FindPython(chosen, root_); }

  // A path's wildcards are no pattern.
  const fs::path root_ = fs::path(testing::TempDir()) / "my [1] {a,b} folder";
};

TEST_F(FindPythonTest, EachSourceOutranksThoseAfterIt) {
  EXPECT_EQ(Found(), "python3");
  const std::string pinned = Write("pinned/bin/python");
  Write("default_python.txt", pinned + "\nanother line\n");
  EXPECT_EQ(Found(), pinned);
  Write("conda/lib/python3.12/site-packages/torch/__init__.py");
  const std::string conda = Activate("CONDA_PREFIX", "conda");
  EXPECT_EQ(Found(), conda);
  Write("venv/lib/python3.10/site-packages/torch/__init__.py");
  const std::string venv = Activate("VIRTUAL_ENV", "venv");
  EXPECT_EQ(Found(), venv);
  setenv("GRADGATE_PYTHON", "", 1);
  EXPECT_EQ(Found(), venv);
  setenv("GRADGATE_PYTHON", "named", 1);
  EXPECT_EQ(Found(), "named");
  EXPECT_EQ(Found("chosen"), "chosen");
}

TEST_F(FindPythonTest, SkipsAnEnvironmentWithoutPyTorchAndADefaultThatIsGone) {
  Activate("VIRTUAL_ENV", "venv");
  Activate("CONDA_PREFIX", "conda");
  Write("venv/lib/python3.12/site-packages/torchvision/__init__.py");
  Write("venv/lib/python3.12/site-packages/torch-tb-profiler/METADATA");
  Write("default_python.txt", root_ / "gone/python");
  EXPECT_EQ(Found(), "python3");
}

TEST_F(FindPythonTest, SeesAnEditableInstall) {
  const std::string venv = Activate("VIRTUAL_ENV", "venv");
  Write("venv/lib/python3.12/site-packages/torch-2.17.0a0.dist-info/METADATA");
  EXPECT_EQ(Found(), venv);
}

TEST_F(FindPythonTest, SeesTheSystemsPyTorchOnlyIfTheEnvironmentDoes) {
  const std::string venv = Activate("VIRTUAL_ENV", "venv");
  Write("usr/local/lib/python3.12/dist-packages/torch/__init__.py");
  const std::string home = "home = " + (root_ / "usr/bin").string() + "\n";
  Write("venv/pyvenv.cfg", home + "include-system-site-packages = false\n");
  EXPECT_EQ(Found(), "python3");
  Write("venv/pyvenv.cfg", home + "include-system-site-packages = true\n");
  EXPECT_EQ(Found(), venv);
}

}  // namespace
}  // namespace gradgate
