#include "tests/engine/catalog/cases.h"

#include <gtest/gtest.h>

#include "engine/catalog/catalog.h"

namespace gradgate {

std::map<std::string, Case> NewCases() {
  std::map<std::string, Case> cases;
  for (const Subject& subject : Catalog()) {
    for (const Case& one : subject.cases) {
      const std::string name = subject.name + "/" + one.name;
      EXPECT_TRUE(cases.emplace(name, one).second) << name << " is there twice";
    }
  }
  return cases;
}

const std::map<std::string, Case>& Cases() {
  static const auto kCases = NewCases();
  return kCases;
}

Setting SettingFor(const Case& chosen, Dtype dtype) {
  Setting setting{.dtype = dtype};
  for (const NamedSize& size : chosen.sizes) setting.sizes[size.name] = size.value;
  return setting;
}

Instance Build(const std::string& name, Dtype dtype) {
  const Case& chosen = Cases().at(name);
  return chosen.build(SettingFor(chosen, dtype));
}

Arrays ValuesOf(const Instance& instance) {
  Arrays values;
  for (const Input& input : instance.inputs) values.push_back(input.value->Clone());
  return values;
}

}  // namespace gradgate
