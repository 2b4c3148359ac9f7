#include "io/data/s3/curl/signer.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>

namespace stallmap::data {
namespace {

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string hash_of(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(octets(text), text.size(), reinterpret_cast<unsigned char*>(digest.data()));
  return boost::algorithm::hex_lower(digest);
}

std::string keyed_hash(std::string_view key, std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(text), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

std::string escaped(std::string_view text, std::string_view also_kept) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code < 128 && std::isalnum(code) != 0) || also_kept.find(letter) != std::string_view::npos) {
      result += letter;
    } else {
      result += fmt::format("%{:02X}", code);
    }
  }
  return result;
}

}  // namespace

Signer::Signer(Account account, const std::string& bucket)
    : account_(std::move(account)),
      host_(account_.bucket_in_host ? bucket + "." + account_.authority : account_.authority),
      root_(account_.base_path + (account_.bucket_in_host ? "" : "/" + escaped(bucket, "-._"))) {}

Signer::Signed Signer::sign(const Exchange& request) {
  const std::string path =
      root_ + (request.key.empty() && !root_.empty() ? "" : "/") + escaped(request.key, "-._~/");
  std::string query;
  for (const auto& [name, value] : request.query)
    query.append(query.empty() ? "" : "&").append(name).append("=").append(escaped(value, "-._~"));
  Signed result{
      .url = fmt::format("{}://{}{}{}{}", account_.scheme, host_, path, query.empty() ? "" : "?", query)};

  const std::string now = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr)));
  // Hashing what is uploaded would make the CPU the limit.
  const std::string payload = request.body.size() > base::kMiB ? "UNSIGNED-PAYLOAD" : hash_of(request.body);
  Exchange::Pairs headers = request.headers;
  headers.insert({{"host", host_}, {"x-amz-content-sha256", payload}, {"x-amz-date", now}});
  if (!account_.token.empty()) headers["x-amz-security-token"] = account_.token;
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
    result.headers.push_back(fmt::format("{}: {}", name, value));
  }
  if (account_.key_id.empty()) return result;

  if (!now.starts_with(day_) || day_.empty()) {
    day_ = now.substr(0, 8);
    key_of_day_ = "AWS4" + account_.secret;
    for (const char* part : {day_.c_str(), account_.region.c_str(), "s3", "aws4_request"})
      key_of_day_ = keyed_hash(key_of_day_, part);
  }
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day_, account_.region);
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query, lines, names, payload);
  const std::string signature =
      keyed_hash(key_of_day_, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", now, scope, hash_of(canonical)));
  result.headers.push_back(
      fmt::format("authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  account_.key_id, scope, names, boost::algorithm::hex_lower(signature)));
  return result;
}

}  // namespace stallmap::data
