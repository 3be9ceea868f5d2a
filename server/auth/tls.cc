#include "server/auth/tls.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/secrets.h"
#include "common/status_macros.h"

namespace gradgate {
namespace {

namespace fs = std::filesystem;

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, decltype([](T* object) { kFree(object); })>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Bio = Owned<BIO, BIO_free>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr int kAuthorityDays = 3650;
// The longest that Apple's systems accept.
constexpr int kServerDays = 825;
// The limit of DNS.
constexpr size_t kMaxHostLength = 253;
// A positive number that fits in 16 bytes.
constexpr int kSerialBits = 127;

struct CertifiedKey {
  Certificate certificate;
  Key key;
};

absl::StatusOr<std::string> Read(const fs::path& file) {
  std::ostringstream text;
  std::error_code error;
  if (fs::is_regular_file(file, error) && text << std::ifstream(file).rdbuf()) return text.str();
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", file.string()));
}

Bio MemoryBio(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

Certificate CertificateIn(const std::string& text) {
  return Certificate(PEM_read_bio_X509(MemoryBio(text).get(), nullptr, nullptr, nullptr));
}

absl::StatusOr<CertifiedKey> ReadCertifiedKey(const fs::path& folder, const std::string& name) {
  const std::string stem = folder / name;
  ASSIGN_OR_RETURN(const std::string certificate, Read(stem + ".pem"));
  ASSIGN_OR_RETURN(const std::string key, Read(stem + ".key"));
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  CertifiedKey pair{
      CertificateIn(certificate),
      Key(PEM_read_bio_PrivateKey(MemoryBio(key).get(), nullptr, no_passphrase, nullptr))};
  if (!pair.certificate || !pair.key ||
      X509_check_private_key(pair.certificate.get(), pair.key.get()) != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(stem, ".pem and ", name,
                     ".key must be a certificate and its own key, in PEM with no passphrase"));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(pair.certificate.get())) <= 0) {
    return absl::InvalidArgumentError(absl::StrCat(stem, ".pem has expired"));
  }
  return pair;
}

// Replaces `file` atomically with what `print` writes.
template <typename Print>
absl::Status Write(const std::string& file, mode_t mode, Print print) {
  const std::string draft = absl::StrCat(file, ".", RandomId());
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor >= 0 && print(Bio(BIO_new_fd(descriptor, BIO_CLOSE)).get()) == 1 &&
      rename(draft.c_str(), file.c_str()) == 0) {
    return absl::OkStatus();
  }
  const int error = errno;
  unlink(draft.c_str());
  return absl::InvalidArgumentError(absl::StrCat("cannot write ", file, ": ", strerror(error)));
}

absl::Status WriteCertifiedKey(const fs::path& folder, const std::string& name,
                               const CertifiedKey& pair) {
  RETURN_IF_ERROR(Write(folder / (name + ".key"), 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, pair.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }));
  return Write(folder / (name + ".pem"), 0644,
               [&](BIO* out) { return PEM_write_bio_X509(out, pair.certificate.get()); });
}

// With no `issuer`, the certificate is self-signed.
absl::StatusOr<CertifiedKey> Issue(const std::string& name, int days, Extensions extensions,
                                   const CertifiedKey* issuer) {
  CertifiedKey pair{Certificate(X509_new()), Key(EVP_EC_gen("P-256"))};
  X509* made = pair.certificate.get();
  const CertifiedKey& signer = issuer != nullptr ? *issuer : pair;
  const Owned<BIGNUM, BN_free> serial(BN_new());
  // It starts a day early, for clocks that are behind.
  bool done = made != nullptr && pair.key && X509_set_version(made, X509_VERSION_3) == 1 &&
              BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
              BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
              X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, nullptr) != nullptr &&
              X509_time_adj_ex(X509_getm_notAfter(made), days - 1, 0, nullptr) != nullptr &&
              X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                         reinterpret_cast<const unsigned char*>(name.c_str()), -1,
                                         -1, 0) == 1 &&
              X509_set_issuer_name(made, X509_get_subject_name(signer.certificate.get())) == 1 &&
              X509_set_pubkey(made, pair.key.get()) == 1;
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), made, nullptr, nullptr, 0);
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != nullptr) extensions.emplace_back(NID_authority_key_identifier, "keyid,issuer");
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        done ? X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()) : nullptr);
    done = extension && X509_add_ext(made, extension.get(), -1) == 1;
  }
  if (done && X509_sign(made, signer.key.get(), EVP_sha256()) > 0) return pair;
  return absl::InternalError("OpenSSL could not make a certificate");
}

// `typed` in the syntax of the extension subjectAltName.
absl::StatusOr<std::string> AlternativeName(const std::string& typed) {
  const std::string host =
      absl::AsciiStrToLower(absl::StripSuffix(absl::StripPrefix(typed, "["), "]"));
  in6_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1 ||
      inet_pton(AF_INET6, host.c_str(), &address) == 1) {
    return "IP:" + host;
  }
  const std::string_view name = absl::StripPrefix(host, "*.");
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
  };
  if (!name.empty() && host.size() <= kMaxHostLength && std::ranges::all_of(name, fits)) {
    return "DNS:" + host;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--host takes a name or an address, with no port, not '", typed, "'"));
}

absl::StatusOr<CertifiedKey> LoadOrCreateAuthority(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / "ca.pem", error)) return ReadCertifiedKey(folder, "ca");
  ASSIGN_OR_RETURN(CertifiedKey made, Issue("gradgate authority " + RandomId(), kAuthorityDays,
                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign,cRLSign"}},
                                            nullptr));
  RETURN_IF_ERROR(WriteCertifiedKey(folder, "ca", made));
  return made;
}

}  // namespace

absl::StatusOr<absl::Time> MakeCertificates(const fs::path& folder,
                                            std::vector<std::string> hosts) {
  hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
  std::set<std::string> names;
  for (const std::string& host : hosts) {
    ASSIGN_OR_RETURN(const std::string name, AlternativeName(host));
    names.insert(name);
  }
  std::error_code reported_on_writing;
  fs::create_directories(folder, reported_on_writing);
  ASSIGN_OR_RETURN(const CertifiedKey authority, LoadOrCreateAuthority(folder));
  ASSIGN_OR_RETURN(const CertifiedKey server,
                   Issue("gradgate server", kServerDays,
                         {{NID_basic_constraints, "critical,CA:FALSE"},
                          {NID_key_usage, "critical,digitalSignature"},
                          {NID_ext_key_usage, "serverAuth"},
                          {NID_subject_alt_name, absl::StrJoin(names, ",")}},
                         &authority));
  RETURN_IF_ERROR(WriteCertifiedKey(folder, "server", server));
  return absl::Now() + absl::Hours(24) * (kServerDays - 1);
}

absl::StatusOr<Identity> Identity::Load(const fs::path& folder) {
  if (const absl::Status status = ReadCertifiedKey(folder, "server").status(); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(status.message(), "; `gradgate certs` writes a new one"));
  }
  Identity identity{folder / "server.pem", folder / "server.key"};
  ASSIGN_OR_RETURN(identity.certificate, Read(identity.certificate_file));
  ASSIGN_OR_RETURN(identity.key, Read(identity.key_file));
  return identity;
}

absl::StatusOr<std::string> ReadAuthority(const fs::path& file) {
  ASSIGN_OR_RETURN(std::string text, Read(file));
  if (CertificateIn(text)) return text;
  return absl::InvalidArgumentError(absl::StrCat(file.string(), " holds no certificate in PEM"));
}

}  // namespace gradgate
