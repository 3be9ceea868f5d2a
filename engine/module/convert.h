// From the classes of the same names in python/gradgate/_model.py to the engine's. Needs the GIL.
#pragma once

#include "engine/boundary/subject.h"
#include "engine/tensor/python.h"

namespace gradgate {

Case CaseFrom(const py::Object& description);
Subject SubjectFrom(const py::Object& description);

std::vector<std::string> StringsFrom(const py::Object& strings);

}  // namespace gradgate
