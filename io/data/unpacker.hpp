#pragma once

#include <deque>

#include "io/data/sample_stream.hpp"

namespace stallmap::data {

/// Appends the next few samples of a bundle, each with its part of the bundle's read. Returns whether it has no
/// more. A flaw is noted in `files`, unless that is null.
bool unpack_some(const Sample& packed, RankFiles* files, std::deque<Sample>& into);

/// For a thread that both reads and prepares: turns what its stream gives into single samples.
class Unpacker {
 public:
  struct Spent {
    base::Seconds wall{};
    base::Seconds cpu{};
    double samples = 0;
  };

  explicit Unpacker(RankFiles* files) : files_(files) {}

  /// Once next() has given nothing.
  void add(Sample sample);
  /// Nothing once it needs more.
  std::optional<Sample> next();
  /// On unpacking.
  [[nodiscard]] const Spent& spent() const { return spent_; }

 private:
  RankFiles* files_;
  Sample packed_{};
  std::deque<Sample> ready_;
  Spent spent_;
};

}  // namespace stallmap::data
