// Between the Python package's objects and the engine's. All need the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>
#include <string>

#include "engine/boundary/subject.h"

namespace gradgate::python {

namespace py = pybind11;

at::Tensor TensorFrom(py::handle tensor);
py::object ToPython(const at::Tensor& tensor);
at::ScalarType DtypeFrom(py::handle dtype);

// From the classes of the same names in _model.py. What these return takes the GIL when it needs
// it.
Case CaseFrom(py::handle description);
Subject SubjectFrom(py::handle description);

// The traceback of an error from Python, or "". Throws Interrupted for Ctrl-C. Takes the GIL.
std::string DescribePythonError(const std::exception& error);

}  // namespace gradgate::python
