#include "io/data/s3/bucket.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/data/s3/location.hpp"
#include "io/data/s3/replies.hpp"

namespace stallmap::data {
namespace {

std::string header_of(const Exchange::Answer& answer, const char* name) {
  const auto found = answer.headers.find(name);
  return found != answer.headers.end() ? found->second : "";
}

/// A POST can fail after it has answered 200. The store's own sentence is never shown, since it can quote the
/// keys.
std::string error_of(const Exchange& exchange) {
  const bool may_have = exchange.answer.status >= 300 || std::string_view(exchange.method) == "POST";
  std::string code = may_have ? text_at(exchange.answer.text, "Error.Code").substr(0, 64) : "";
  std::erase_if(code, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return code;
}

bool is_busy(const Exchange& exchange) {
  const long status = exchange.answer.status;
  const std::string code = error_of(exchange);
  return status == 408 || status == 429 || (status >= 500 && status != 501) || code == "RequestTimeout" ||
         code == "SlowDown" || code == "InternalError" || code == "ConditionalRequestConflict";
}

/// Of an object, where the rest of the bucket may be sound.
std::string problem_of(const Exchange& exchange) {
  const std::string code = error_of(exchange);
  if (exchange.answer.status == 404 && code != "NoSuchBucket") return Bucket::kAbsent;
  return exchange.answer.status == 403 && (code.empty() || code == "AccessDenied") ? "access denied" : "";
}

/// At random, so that the clients of a busy store do not all come back at once.
base::Seconds pause_after(int attempts) {
  thread_local std::minstd_rand random(std::random_device{}());
  return base::Seconds(std::uniform_real_distribution(0.5, 1.0)(random) *
                       std::min(0.025 * std::exp2(attempts), 2.0));
}

}  // namespace

Bucket::Bucket(const std::string& name)
    : name_(name), account_(Account::find(name)), connections_(make_connections(account_, name)) {}

std::string Bucket::url(const std::string& key) const {
  return fmt::format("{}{}/{}", kS3, name_, key);
}

bool Bucket::book(const Exchange& exchange) {
  using Outcome = Exchange::Outcome;
  const Exchange::Answer& answer = exchange.answer;
  if (answer.outcome == Outcome::untrusted) fail(exchange);
  counts_.connections += answer.connections;
  counts_.broken_retries += std::max(answer.sendings - 1, 0);
  reached_ = reached_ || answer.status != 0;
  // One that ignores a range sends too much, and is cut off.
  const bool broken =
      answer.outcome == Outcome::unreachable ||
      (answer.outcome == Outcome::broken && (exchange.into.empty() || answer.received < exchange.into.size()));
  if (broken || is_busy(exchange)) {
    ++(broken ? counts_.broken_retries : counts_.busy_retries);
    counts_.retry_seconds += answer.time.count();
    return true;
  }
  if (answer.status == 0) return false;
  ++counts_.requests;
  counts_.request_seconds += answer.time.count();
  counts_.first_byte_seconds += answer.first_byte.count();
  return false;
}

void Bucket::send(std::span<Exchange> exchanges, const base::Workers::StopFlag& stop) {
  std::vector<Exchange*> pending;
  for (Exchange& exchange : exchanges) pending.push_back(&exchange);
  for (int attempts = 1; !pending.empty(); ++attempts) {
    connections_->run(pending, stop);
    std::erase_if(pending, [&](const Exchange* exchange) { return !book(*exchange); });
    if (pending.empty()) return;
    // An address that has never answered is most likely wrong.
    if (attempts >= (reached_ ? account_.attempts : std::min(account_.attempts, 4))) fail(*pending.front());
    for (Exchange* exchange : pending) exchange->answer = {};
    if (stop && pending.front() != exchanges.data()) return;
    const base::Seconds pause = pause_after(attempts);
    std::this_thread::sleep_for(pause);
    counts_.retry_seconds += pause.count() * static_cast<double>(pending.size());
  }
}

Exchange::Answer Bucket::demand(Exchange exchange, std::initializer_list<long> allowed) {
  send({&exchange, 1});
  const long status = exchange.answer.status;
  if ((status / 100 != 2 || !error_of(exchange).empty()) && std::ranges::count(allowed, status) == 0)
    fail(exchange);
  return std::move(exchange.answer);
}

void Bucket::fail(const Exchange& exchange) const {
  const Exchange::Answer& answer = exchange.answer;
  const std::string store = account_.endpoint();
  const std::string code = error_of(exchange);
  const std::string region = header_of(answer, "x-amz-bucket-region");
  const auto refuse_if = [&](bool wrong, const std::string& message) {
    if (wrong) throw base::UsageError(base::printable(message));
  };
  refuse_if(
      answer.outcome == Exchange::Outcome::untrusted,
      fmt::format("the certificate of {} is not trusted ({}); set AWS_CA_BUNDLE to the file of its authority",
                  store, answer.failure));
  refuse_if(!reached_, fmt::format("cannot reach the object store at {} ({}); check AWS_ENDPOINT_URL, and "
                                   "whether it needs http or https",
                                   store, answer.failure));
  refuse_if(code == "NoSuchBucket", fmt::format("the object store at {} has no bucket {}", store, name_));
  refuse_if(code == "InvalidAccessKeyId",
            fmt::format("the object store at {} does not know the key; check {}", store, account_.keys_from));
  refuse_if(code == "SignatureDoesNotMatch",
            fmt::format("the object store at {} says that the secret key is wrong; check {}", store,
                        account_.keys_from));
  refuse_if(code == "ExpiredToken" || code == "InvalidToken",
            fmt::format("the session token that goes with {} has expired or is wrong; get new keys",
                        account_.keys_from));
  refuse_if(code == "RequestTimeTooSkewed",
            fmt::format("this node's clock is too far from that of {}; set it right", store));
  refuse_if(
      answer.status >= 300 && answer.status <= 400 && !region.empty() && region != account_.region,
      fmt::format("the bucket {} is in {}, and not in {}; set AWS_REGION", name_, region, account_.region));
  refuse_if(
      code == "AuthorizationHeaderMalformed",
      fmt::format("the object store at {} is not in the region {}; set AWS_REGION", store, account_.region));
  const char* verb = exchange.method[0] == 'P'   ? "write"
                     : exchange.method[0] == 'D' ? "remove"
                     : exchange.key.empty()      ? "list"
                                                 : "read";
  const std::string what = fmt::format("cannot {} {} at {}", verb, url(exchange.key), store);
  refuse_if(answer.status == 401 || answer.status == 403,
            account_.key_id.empty()
                ? what +
                      ": access denied, and no keys were found; set AWS_ACCESS_KEY_ID and "
                      "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                : fmt::format("{}: access denied to the keys in {}", what, account_.keys_from));
  const std::string why = !answer.failure.empty()
                              ? answer.failure
                              : fmt::format("it answered {}{}{}", answer.status, code.empty() ? "" : " ", code);
  const bool tried_again = !answer.failure.empty() || is_busy(exchange);
  throw base::MeasurementError(base::printable(fmt::format(
      "{}: {}{}", what, why, tried_again ? fmt::format(", on the last of {} tries", account_.attempts) : "")));
}

Attempt<base::Bytes> Bucket::size(const std::string& key) {
  // The answer to a HEAD would not say what is wrong.
  std::byte first{};
  const Attempt<Read> found = read(key, 0, {&first, 1}, 1, {});
  return {found.value.object_size, found.problem};
}

Attempt<Bucket::Read> Bucket::read(const std::string& key, base::Bytes offset, std::span<std::byte> into,
                                   base::Bytes part, const base::Workers::StopFlag& stop) {
  std::vector<Exchange> parts;
  for (base::Bytes at = 0; at < into.size(); at += part) {
    const std::span<std::byte> own = into.subspan(at, std::min(part, into.size() - at));
    parts.push_back(
        {.key = key,
         .headers = {{"range", fmt::format("bytes={}-{}", offset + at, offset + at + own.size() - 1)}},
         .into = own});
  }
  const base::TimePoint began = base::now();
  send(parts, stop);
  Read result{.idle = base::now() - began};
  for (const Exchange& exchange : parts) {
    const Exchange::Answer& answer = exchange.answer;
    // 416: the object ends before the range.
    if (answer.status == 0 || answer.status == 416) continue;
    if (const std::string problem = problem_of(exchange); !problem.empty()) return {.problem = problem};
    if (answer.status / 100 != 2) fail(exchange);
    const auto start = static_cast<base::Bytes>(exchange.into.data() - into.data());
    const std::string range =
        answer.status == 206 ? header_of(answer, "content-range") : header_of(answer, "content-length");
    if (answer.status != 206 && offset + start > 0)
      throw base::MeasurementError(
          fmt::format("the object store at {} does not serve parts of objects", account_.endpoint()));
    result.object_size = std::strtoull(range.c_str() + (range.find('/') + 1), nullptr, 10);
    result.arrived += answer.received;
    if (start == result.in_order) result.in_order += answer.received;
    result.idle = std::min(result.idle, answer.first_byte);
  }
  return {result};
}

}  // namespace stallmap::data
