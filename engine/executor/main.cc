// The native executor: libtorch, and no Python.
#include <torch/version.h>

#include "engine/catalog/catalog.h"
#include "engine/executor/serve.h"

int main() { gradgate::Serve({.catalog = gradgate::Catalog}, TORCH_VERSION); }
