// The Python interpreter that these tests embed. It starts before the first test.
#pragma once

#include <string>

#include "engine/tensor/python.h"

namespace gradgate {

// Runs statements, with `torch` imported, and returns the dictionary of what they define.
py::Object RunPython(const std::string& source);

// Replaces an attribute, such as "torch.nn.ReLU.forward", by a Python expression, while it lives.
class Patch {
 public:
  Patch(const std::string& target, const std::string& expression);
  Patch(const Patch&) = delete;
  Patch& operator=(const Patch&) = delete;
  ~Patch();

 private:
  py::Object patch_;
};

}  // namespace gradgate
