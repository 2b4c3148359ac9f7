#include "io/data/s3/listing.hpp"

#include <algorithm>
#include <deque>
#include <random>

#include "base/error.hpp"
#include "io/data/manifest.hpp"

namespace stallmap::data {
namespace {

constexpr int kFullPage = 1000;

struct Turn {
  std::string prefix;
  bool by_folder = false;
  std::string token{};
};

}  // namespace

ObjectPage list_page(Bucket& bucket, const std::string& prefix, int most, bool by_folder,
                     const std::string& token) {
  Exchange request{.query = {{"list-type", "2"},
                             {"encoding-type", "url"},
                             {"max-keys", std::to_string(most)},
                             {"prefix", prefix}}};
  if (by_folder) request.query["delimiter"] = "/";
  if (!token.empty()) request.query["continuation-token"] = token;
  const Exchange::Answer answer = bucket.demand(request, {400, 404, 405});
  if (std::optional<ObjectPage> page = parse_page(answer.text)) return std::move(*page);
  if (!text_at(answer.text, "Error.Code").empty()) {
    request.answer = answer;
    bucket.fail(request);
  }
  throw base::UsageError(
      "the server that was asked for " + bucket.url(prefix) +
      " does not answer as an S3 store does; check the port in AWS_ENDPOINT_URL, and whether it needs https");
}

Listing list_objects(Bucket& bucket, const std::string& prefix, const ListingLimits& limits, std::uint64_t seed,
                     record::SkipLog& skipped, ObjectSizes& sizes) {
  Listing listing;
  const auto add = [&](const std::string& key, base::Bytes size) {
    const std::string name = key.substr(std::min(prefix.size(), key.size()));
    const std::size_t hidden = ("/" + name).find("/.");
    if (name.empty() || name.ends_with('/') || name.find(kManifestName) != std::string::npos) return;
    if (!limits.held_out.empty() && name.starts_with(limits.held_out))
      return skipped.add(record::skip_reason::kLabels, limits.held_out);
    if (hidden != std::string::npos || name.find('\0') != std::string::npos)
      return skipped.add(record::skip_reason::kHidden, name.substr(0, name.find('/', hidden)));
    if (sizes.emplace(name, size).second) listing.files.add(name);
  };
  // A small set needs only this one request, however many folders it has.
  const ObjectPage first = list_page(bucket, prefix, kFullPage);
  std::deque<Turn> turns;
  if (first.next.empty()) {
    for (const auto& [key, size] : first.objects) add(key, size);
  } else {
    turns.push_back({prefix, true});
  }
  std::mt19937_64 random(seed);
  for (; !turns.empty(); turns.pop_front()) {
    listing.complete = !(limits.out_of_time() && !listing.files.empty()) &&
                       listing.files.size() < limits.most_files &&
                       listing.files.joined().size() < limits.most_name_bytes;
    if (!listing.complete) break;
    const Turn turn = turns.front();
    ObjectPage page = list_page(bucket, turn.prefix, kFullPage, turn.by_folder, turn.token);
    for (const auto& [key, size] : page.objects) add(key, size);
    std::ranges::shuffle(page.folders, random);
    for (const std::string& folder : page.folders) turns.push_back({folder});
    if (!page.next.empty() && page.next != turn.token)
      turns.push_back({turn.prefix, turn.by_folder, page.next});
  }
  return listing;
}

}  // namespace stallmap::data
