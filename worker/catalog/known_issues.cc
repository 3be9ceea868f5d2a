#include "worker/catalog/known_issues.h"
namespace gradgate::catalog {
std::vector<KnownIssue> KnownIssuesOf(const std::string&) { return {}; }
}  // namespace gradgate::catalog
