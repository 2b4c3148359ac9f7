#include "io/data/s3/account.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "options/text_file.hpp"

namespace stallmap::data {
namespace {

using Entries = std::map<std::string, std::string>;

/// One of AWS's files. Lines that are indented under "s3 =" get keys such as "s3.endpoint_url", which is why no
/// INI library will do.
struct AwsFile {
  AwsFile(const char* variable, const char* usual) {
    const std::string home = base::environment_variable("HOME").value_or("/nonexistent");
    path = base::environment_variable(variable).value_or(home + usual);
    if (path.starts_with("~/")) path.replace(0, 1, home);
    if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return;
    std::string section;
    std::string parent;
    std::size_t parent_indent = 0;
    for (const std::string& line : base::split(options::read_text_file(path, "AWS settings file"), '\n')) {
      const std::string_view text = base::trim(line);
      if (text.empty() || text.starts_with('#') || text.starts_with(';')) continue;
      if (text.starts_with('[')) {
        const std::vector<std::string_view> words = options::words_in(text.substr(1, text.find(']') - 1));
        sections[section = base::join({words.begin(), words.end()}, " ")];
        parent.clear();
        continue;
      }
      const std::size_t equals = std::min(text.find_first_of("=:"), text.size() - 1);
      const std::string key = base::lower_case(base::trim(text.substr(0, equals)));
      const std::string_view value = base::trim(text.substr(equals + 1));
      const std::size_t indent = line.find_first_not_of(" \t");
      if (indent <= parent_indent) parent.clear();
      sections[section][parent + key] = value;
      if (!value.empty() || !parent.empty()) continue;
      parent = key + ".";
      parent_indent = indent;
    }
  }

  std::string path;
  std::map<std::string, Entries> sections;
};

std::string first_of(std::initializer_list<const char*> variables, const std::string& otherwise) {
  for (const char* variable : variables) {
    if (const auto value = base::environment_variable(variable)) return std::string(base::trim(*value));
  }
  return otherwise;
}

void find_keys(Entries& profile, const std::string& where, Account& account) {
  const bool in_variables = !first_of({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}, "").empty();
  account.key_id = in_variables ? first_of({"AWS_ACCESS_KEY_ID"}, "") : profile["aws_access_key_id"];
  account.secret = in_variables ? first_of({"AWS_SECRET_ACCESS_KEY"}, "") : profile["aws_secret_access_key"];
  account.token = in_variables ? first_of({"AWS_SESSION_TOKEN"}, "") : profile["aws_session_token"];
  account.keys_from = in_variables ? "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" : where;
  if (account.key_id.empty() != account.secret.empty())
    throw base::UsageError(
        fmt::format("only one of the key's id and its secret is set, in {}", account.keys_from));
  const std::string all = account.key_id + account.secret + account.token;
  if (std::ranges::any_of(all,
                          [](unsigned char letter) { return letter < ' ' || letter == '"' || letter == '\''; }))
    throw base::UsageError(
        fmt::format("the keys in {} have a quotation mark or a line break in them", account.keys_from));
  for (const char* indirect : {"role_arn", "credential_process", "sso_session", "sso_start_url"}) {
    if (account.key_id.empty() && profile.contains(indirect))
      throw base::UsageError(
          fmt::format("{} gets its keys by {}, which stallmap does not do; first run: eval \"$(aws "
                      "configure export-credentials --format env)\"",
                      where, indirect));
  }
}

void split_endpoint(const std::string& endpoint, Account& account) {
  if (base::without_login(endpoint) != endpoint || endpoint.find('@') != std::string::npos)
    throw base::UsageError(
        "the store's address must hold no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  account.scheme = base::lower_case(endpoint.substr(0, endpoint.find("://")));
  const std::size_t host = account.scheme.size() + 3;
  if ((account.scheme != "http" && account.scheme != "https") || endpoint.size() <= host)
    throw base::UsageError(
        fmt::format("the store's address, {}, must be https://HOST or http://HOST", endpoint));
  const std::size_t slash = std::min(endpoint.find('/', host), endpoint.size());
  account.authority = endpoint.substr(host, slash - host);
  account.base_path = endpoint.substr(slash, endpoint.find_last_not_of('/') + 1 - slash);
}

/// The libcurl of the portable build was made elsewhere, and does not know where this system keeps them.
std::string system_certificates() {
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (::access(path, R_OK) == 0) return path;
  }
  return "";
}

}  // namespace

Account Account::find(const std::string& bucket) {
  const std::string name = first_of({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, "default");
  AwsFile keys("AWS_SHARED_CREDENTIALS_FILE", "/.aws/credentials");
  AwsFile config("AWS_CONFIG_FILE", "/.aws/config");
  if (name != "default" && !keys.sections.contains(name) && !config.sections.contains("profile " + name))
    throw base::UsageError(fmt::format("AWS_PROFILE is {}, and neither {} nor {} has such a profile", name,
                                       keys.path, config.path));
  Entries profile = keys.sections[name];
  const std::string where =
      fmt::format("the profile {} of {}", name, profile.empty() ? config.path : keys.path);
  profile.merge(config.sections["profile " + name]);
  if (name == "default") profile.merge(config.sections[name]);

  Account account;
  find_keys(profile, where, account);
  account.region = first_of({"AWS_REGION", "AWS_DEFAULT_REGION"}, profile["region"]);
  account.certificates = first_of({"AWS_CA_BUNDLE"}, profile["ca_bundle"]);
  if (account.certificates.empty()) account.certificates = system_certificates();
  if (const std::string attempts = first_of({"AWS_MAX_ATTEMPTS"}, profile["max_attempts"]); !attempts.empty()) {
    const double count = options::number_in(attempts).value_or(0);
    if (count < 1 || count > 1000)
      throw base::UsageError("AWS_MAX_ATTEMPTS, or max_attempts, must be from 1 to 1000");
    account.attempts = static_cast<int>(count);
  }
  if (!std::ranges::all_of(account.region, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
      }))
    throw base::UsageError(fmt::format("'{}' is not a region; write one such as us-east-1", account.region));

  const std::string of_service = config.sections["services " + profile["services"]]["s3.endpoint_url"];
  std::string endpoint = first_of({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT_URL"},
                                  !of_service.empty() ? of_service : profile["endpoint_url"]);
  if (endpoint.empty()) endpoint = profile["s3.endpoint_url"];
  if (endpoint.empty() && account.region.empty())
    throw base::UsageError(
        "nothing says where the object store is; set AWS_ENDPOINT_URL to its address, or AWS_REGION for "
        "Amazon's own");
  const std::string style = profile["s3.addressing_style"];
  account.bucket_in_host = style == "virtual" || (endpoint.empty() && style != "path" &&
                                                  bucket.find_first_of("._:") == std::string::npos);
  if (endpoint.empty())
    endpoint = fmt::format("https://s3.{}.amazonaws.com{}", account.region,
                           account.region.starts_with("cn-") ? ".cn" : "");
  split_endpoint(endpoint, account);
  if (account.region.empty()) account.region = "us-east-1";
  return account;
}

}  // namespace stallmap::data
