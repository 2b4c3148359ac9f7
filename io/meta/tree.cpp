#include "io/meta/tree.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace stallmap::meta {

MetaTree::MetaTree(const MetaRequest& request, int iteration)
    : top_(fmt::format("{}/test-dir.{}-0", request.folder, iteration)),
      branching_(request.branching),
      tree_per_rank_(request.tree_per_rank) {
  constexpr std::uint64_t kMostFolders = 10'000'000;
  std::uint64_t on_level = 1;
  for (int level = 0; level < request.depth; ++level) {
    if (request.leaves_only) first_filled_ = folders_;
    on_level *= branching_;
    folders_ += on_level;
    if (folders_ > kMostFolders) throw base::UsageError("-z and -b give a tree of over ten million folders");
  }
  in_folder_ =
      request.items_in_folder > 0 ? request.items_in_folder : request.items / (folders_ - first_filled_);
  if (in_folder_ == 0)
    throw base::UsageError(fmt::format("give -I, or -n of at least {}, which is one item in each folder",
                                       folders_ - first_filled_));
}

std::string MetaTree::folder(int owner, std::uint64_t number) const {
  const std::string parent = number == 0 ? top_ : folder(owner, (number - 1) / branching_);
  return tree_per_rank_ ? fmt::format("{}/mdtest_tree.{}.{}", parent, owner, number)
                        : fmt::format("{}/mdtest_tree.{}", parent, number);
}

std::string MetaTree::item(bool is_file, int owner, std::uint64_t number) const {
  number += first_filled_ * in_folder_;
  return fmt::format("{}/{}.mdtest.{}.{}", folder(owner, number / in_folder_), is_file ? "file" : "dir", owner,
                     number);
}

}  // namespace stallmap::meta
