// The built-in subjects.
#pragma once

#include <vector>

#include "worker/subjects/subject.h"

namespace gradgate {

std::vector<Subject> Catalog();

namespace catalog {

// One for each family, in the file of its name.
std::vector<Subject> Activations();
std::vector<Subject> Attention();
std::vector<Subject> Layers();
std::vector<Subject> Losses();
std::vector<Subject> Recurrent();

}  // namespace catalog
}  // namespace gradgate
