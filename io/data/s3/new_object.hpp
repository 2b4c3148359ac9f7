#pragma once

#include <map>
#include <mutex>

#include "io/data/s3/bucket.hpp"
#include "io/data/s3/location.hpp"

namespace stallmap::data {

/// An object that this run makes. It never replaces another, and it carries a random mark, without which it is
/// not removed. All of it can block, and throws as Bucket does.
class NewObject : base::Immovable {
 public:
  static constexpr base::Bytes kLeastPart = 5 * base::kMiB;
  static constexpr base::Bytes kLargestPart = 5 * base::kGiB;
  static constexpr std::uint64_t kMostParts = 10'000;

  NewObject(std::shared_ptr<Bucket> bucket, std::string key);
  /// Gives up an upload that was not finished, if the store answers.
  ~NewObject();

  /// Throws a UsageError if the key is taken.
  void check_free();
  /// The whole of it, in place of the next three.
  void put(std::string_view bytes);
  void begin();
  /// Parts count from 0. Any thread may send some, through a client of its own.
  void send(Bucket& bucket, std::uint64_t first, std::span<const std::string_view> parts);
  void finish();
  /// It may be called again, and the object may then be made anew.
  void remove();

  [[nodiscard]] Bucket& bucket() const { return *bucket_; }
  [[nodiscard]] const std::string& key() const { return key_; }

 private:
  /// Nothing unless the object has our mark. Empty if the bucket keeps no versions.
  std::optional<std::string> own_version();
  /// Sends the request that gives the object its name.
  void publish(Exchange exchange);
  void give_up();
  [[noreturn]] void refuse() const;

  std::shared_ptr<Bucket> bucket_;
  std::string key_;
  std::string mark_;
  std::string upload_;
  bool published_ = false;
  std::mutex mutex_;
  std::map<std::uint64_t, std::string> tags_;
};

}  // namespace stallmap::data
