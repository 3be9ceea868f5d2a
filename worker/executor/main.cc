// The native executor: libtorch, and no Python.
#include <torch/version.h>

#include "worker/catalog/catalog.h"
#include "worker/executor/serve.h"

int main() { gradgate::Serve({.catalog = gradgate::Catalog}, TORCH_VERSION); }
