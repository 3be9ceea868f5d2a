#include "worker/catalog/catalog.h"

namespace gradgate {

std::vector<Subject> Catalog() {
  std::vector<Subject> all;
  for (const auto family : {catalog::Activations, catalog::Attention, catalog::Layers,
                            catalog::Losses, catalog::Recurrent}) {
    for (Subject& subject : family()) all.push_back(std::move(subject));
  }
  return all;
}

}  // namespace gradgate
