// PyTorch's functions and modes, in the running interpreter. Needs the GIL, as python.h says.
#pragma once

#include "engine/tensor/python.h"

namespace gradgate {

// torch.NAME, torch.nn.functional.NAME and torch.ops.aten.NAME. The first is the quickest to call.
const py::Object& Torch(py::Name name);
const py::Object& Functional(py::Name name);
py::Object Aten(py::Name name);

// Switches autograd's recording on or off on this thread, while it lives.
class GradMode {
 public:
  explicit GradMode(bool enabled);
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode();

  static bool enabled();

 private:
  const bool before_;
  const bool changed_;
};

}  // namespace gradgate
