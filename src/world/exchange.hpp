#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/poll.hpp"
#include "world/messenger.hpp"

namespace stallmap::world {

/// One rank's place in the tree that carries agreement. Nothing else in an exchange knows the tree's shape,
/// so any spanning tree with rank 0 at its root will do, such as one that avoids dead paths.
struct Route {
  int parent = -1;  ///< -1 at the root
  std::vector<int> children;

  static Route balanced(int rank, int size);
};

/// One trip up the tree and down again, without blocking: the basis of barrier, broadcast, gather and vote.
class Exchange {
 public:
  struct Rule {
    /// Folds a child's value into this rank's.
    std::function<void(std::string& value, const std::string& from_child)> combine;
    /// Whether the root's value goes to every rank, or only word that it arrived.
    bool share_result = true;
  };

  /// `number` counts the job's exchanges, and is the same on every rank.
  Exchange(Messenger& messenger, Route route, unsigned number, std::string value, Rule rule);

  base::Poll poll();
  /// Once poll() is done.
  std::string take_result() { return std::move(value_); }

 private:
  enum class Stage { collecting, awaiting_result, sending, done };
  bool advance();
  void pass_down();

  Messenger* messenger_;
  Route route_;
  int up_tag_;
  int down_tag_;
  std::string value_;
  Rule rule_;
  std::size_t children_heard_ = 0;
  Stage stage_ = Stage::collecting;
};

}  // namespace stallmap::world
