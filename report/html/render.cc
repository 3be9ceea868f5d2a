#include "report/html/render.h"

#include <inja/inja.hpp>
#include <map>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/bundle.h"

namespace gradgate::html {
namespace {

struct Templates {
  Templates() {
    environment.set_html_autoescape(true);
    environment.set_search_included_templates_in_files(false);
    environment.set_lstrip_blocks(true);
    const std::map<std::string, std::string_view> files = {
#include "report/html/templates.inc"
    };
    for (const auto& [name, text] : files) {
      environment.include_template(name, parsed[name] = environment.parse(text));
    }
  }

  inja::Environment environment;
  std::map<std::string, inja::Template> parsed;
};

std::string HashOf(const std::string& name) {
  std::string digest;
  CHECK(absl::HexStringToBytes(Digest(Render(name, nlohmann::json::object())), &digest));
  return absl::StrCat("'sha256-", absl::Base64Escape(digest), "'");
}

}  // namespace

std::string Render(const std::string& name, const nlohmann::json& data) {
  static Templates templates;
  return templates.environment.render(templates.parsed.at(name), data);
}

const std::string& ContentSecurityPolicy() {
  static const std::string kPolicy = absl::StrCat(
      "default-src 'none'; base-uri 'none'; form-action 'self'; connect-src 'self'; img-src data:; "
      "style-src ",
      HashOf("style.css"), "; script-src ", HashOf("script.js"));
  return kPolicy;
}

}  // namespace gradgate::html
