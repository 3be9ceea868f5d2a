// Builds the modules of the interpreter's torch.nn, and calls its operators. Needs the GIL.
#pragma once

#include <string>
#include <vector>

#include "engine/tensor/tensor.h"

namespace gradgate::catalog {

using Keywords = std::vector<py::Keyword>;

// torch.nn.NAME(*arguments, **keywords). Throws Unavailable if this PyTorch has no such class, or
// if the class does not take one of the keywords.
class Module : public py::Object {
 public:
  explicit Module(const std::string& name, py::Arguments arguments = {},
                  const Keywords& keywords = {});

  // For a module that returns one tensor.
  Tensor Forward(py::Arguments arguments, py::Keywords keywords = {}) const;
  // New modules are in training mode.
  void SetTraining(bool training) const;
};

// torch.NAME, torch.nn.functional.NAME and torch.ops.aten.NAME, where they return one tensor.
Tensor CallTorch(py::Name name, py::Arguments arguments, py::Keywords keywords = {});
Tensor CallFunctional(py::Name name, py::Arguments arguments, py::Keywords keywords = {});
Tensor CallAten(py::Name name, py::Arguments arguments);

// An ATen operator whose name is private, by the name that gradgate/_private.py gives it. Throws
// Unavailable if this PyTorch has none.
py::Object PrivateOperator(const char* name);

// While this lives, Python's warnings are not shown. Some options make PyTorch give advice on each
// of thousands of calls.
class WarningsIgnored {
 public:
  WarningsIgnored();
  WarningsIgnored(const WarningsIgnored&) = delete;
  WarningsIgnored& operator=(const WarningsIgnored&) = delete;
  ~WarningsIgnored();

 private:
  const py::Object filters_;
};

}  // namespace gradgate::catalog
