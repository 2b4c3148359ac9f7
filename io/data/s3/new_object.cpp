#include "io/data/s3/new_object.hpp"

#include <fmt/format.h>

#include <random>

#include "base/error.hpp"
#include "io/data/s3/listing.hpp"

namespace stallmap::data {
namespace {

constexpr const char* kMarkHeader = "x-amz-meta-stallmap";

}  // namespace

NewObject::NewObject(std::shared_ptr<Bucket> bucket, std::string key)
    : bucket_(std::move(bucket)), key_(std::move(key)) {
  std::random_device random;
  for (int word = 0; word < 4; ++word) mark_ += fmt::format("{:08x}", random());
}

NewObject::~NewObject() {
  try {
    give_up();
  } catch (
      const std::exception&) {  // NOLINT(bugprone-empty-catch): the error that led here is the one to report
  }
}

void NewObject::refuse() const {
  throw base::UsageError(
      bucket_->url(key_) +
      " exists, and stallmap changes only objects that the same run has made; give another name");
}

void NewObject::check_free() {
  const std::string problem = bucket_->size(key_).problem;
  if (problem.empty()) refuse();
  if (problem == Bucket::kAbsent) return;
  // Keys that may not read it may still list it.
  if (const ObjectPage page = list_page(*bucket_, key_, 1);
      !page.objects.empty() && page.objects[0].first == key_)
    refuse();
}

std::optional<std::string> NewObject::own_version() {
  Exchange::Answer answer = bucket_->demand({.method = "HEAD", .key = key_}, {403, 404});
  if (answer.status == 403)
    throw base::UsageError("these keys may not read " + bucket_->url(key_) +
                           ", which this run wrote; remove it yourself");
  return answer.headers[kMarkHeader] == mark_ ? std::optional(answer.headers["x-amz-version-id"])
                                              : std::nullopt;
}

void NewObject::publish(Exchange exchange) {
  // Some stores ignore the condition, and some refuse it.
  check_free();
  published_ = true;
  exchange.headers["if-none-match"] = "*";
  Exchange::Answer answer = bucket_->demand(exchange, {400, 404, 412, 501});
  exchange.headers.erase("if-none-match");
  if (answer.status == 501 || answer.status == 400) answer = bucket_->demand(exchange, {404});
  // If an answer was lost, the next try finds its own work done.
  if (answer.status / 100 == 2 || own_version()) return;
  if (answer.status == 412) refuse();
  exchange.answer = answer;
  bucket_->fail(exchange);
}

void NewObject::put(std::string_view bytes) {
  publish({.method = "PUT", .key = key_, .headers = {{kMarkHeader, mark_}}, .body = bytes});
}

void NewObject::begin() {
  tags_.clear();
  const Exchange::Answer answer = bucket_->demand(
      {.method = "POST", .key = key_, .query = {{"uploads", ""}}, .headers = {{kMarkHeader, mark_}}});
  upload_ = text_at(answer.text, "InitiateMultipartUploadResult.UploadId");
  if (upload_.empty())
    throw base::MeasurementError("the object store began no upload of " + bucket_->url(key_));
}

void NewObject::send(Bucket& bucket, std::uint64_t first, std::span<const std::string_view> parts) {
  std::vector<Exchange> exchanges;
  for (const std::string_view part : parts)
    exchanges.push_back(
        {.method = "PUT",
         .key = key_,
         .query = {{"partNumber", std::to_string(first + 1 + exchanges.size())}, {"uploadId", upload_}},
         .body = part});
  bucket.send(exchanges);
  const std::lock_guard lock(mutex_);
  for (Exchange& exchange : exchanges) {
    if (exchange.answer.status / 100 != 2) bucket.fail(exchange);
    tags_[++first] = exchange.answer.headers["etag"];
  }
}

void NewObject::finish() {
  std::string parts = R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  for (const auto& [number, tag] : tags_)
    parts += fmt::format("<Part><ETag>{}</ETag><PartNumber>{}</PartNumber></Part>", tag, number);
  parts += "</CompleteMultipartUpload>";
  publish({.method = "POST", .key = key_, .query = {{"uploadId", upload_}}, .body = parts});
  upload_.clear();
}

void NewObject::give_up() {
  if (!upload_.empty())
    bucket_->demand({.method = "DELETE", .key = key_, .query = {{"uploadId", std::exchange(upload_, "")}}},
                    {404});
}

void NewObject::remove() {
  give_up();
  const std::optional<std::string> version = std::exchange(published_, false) ? own_version() : std::nullopt;
  if (!version) return;
  // A bucket with versions would otherwise keep the bytes.
  if (version->empty() ||
      bucket_->demand({.method = "DELETE", .key = key_, .query = {{"versionId", *version}}}, {403, 404})
              .status == 403)
    bucket_->demand({.method = "DELETE", .key = key_}, {404});
}

}  // namespace stallmap::data
