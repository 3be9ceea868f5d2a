// Python's `with`, as a Scope. Needs the GIL.
#pragma once

#include <utility>

#include "engine/boundary/framework.h"
#include "engine/tensor/python.h"

namespace gradgate {

class Entered final : public Scope {
 public:
  explicit Entered(py::Object manager) : manager_(std::move(manager)) {
    manager_.Method("__enter__");
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() override {
    py::CleanUp([&] { manager_.Method("__exit__", {std::nullopt, std::nullopt, std::nullopt}); });
  }

  const py::Object& manager() const { return manager_; }

 private:
  const py::Object manager_;
};

}  // namespace gradgate
