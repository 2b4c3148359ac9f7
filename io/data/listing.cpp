#include "io/data/listing.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <random>
#include <set>

#include "base/error.hpp"
#include "io/data/manifest.hpp"

namespace stallmap::data {
namespace {

struct CloseFolder {
  void operator()(DIR* folder) const { ::closedir(folder); }
};
using Folder = std::unique_ptr<DIR, CloseFolder>;

/// DT_UNKNOWN for a link that leads nowhere.
int type_of(const Folder& folder, const dirent& entry) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) return entry.d_type;
  struct stat target {};
  return ::fstatat(::dirfd(folder.get()), entry.d_name, &target, 0) == 0
             ? IFTODT(target.st_mode)
             : static_cast<unsigned char>(DT_UNKNOWN);
}

class Walk {
 public:
  Walk(std::string root, const ListingLimits& limits, record::SkipLog& skipped)
      : root_(std::move(root)), limits_(&limits), skipped_(&skipped) {}

  Listing run(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    for (Branch root; !root.done() && within_limits();) take_turn(root, random);
    return std::move(listing_);
  }

 private:
  /// A folder that has entries left to read, in it or below it.
  struct Branch {
    std::string prefix{};
    Folder open{};
    bool read = false;
    std::vector<Branch> below{};
    std::size_t waiting = 0;  ///< for their turn in this round: the first so many below, and at first itself

    [[nodiscard]] bool done() const { return read && below.empty(); }
  };

  /// Siblings get equal turns however many files or subfolders each has, so that a limit cannot leave only the
  /// labels of a set and none of its samples.
  void take_turn(Branch& root, std::mt19937_64& random) {
    std::vector<Branch*> path{&root};
    for (Branch* at = &root;; path.push_back(at)) {
      if (at->waiting == 0) {
        std::ranges::shuffle(at->below, random);
        at->waiting = at->below.size() + (at->read ? 0 : 1);
      }
      if (--at->waiting == at->below.size()) break;
      at = &at->below[at->waiting];
    }
    path.back()->read = read_on(*path.back());
    if (path.back()->read) path.back()->open.reset();
    for (; path.size() > 1 && path.back()->done(); path.pop_back()) {
      std::vector<Branch>& siblings = path[path.size() - 2]->below;
      std::swap(*path.back(), siblings.back());
      siblings.pop_back();
    }
  }

  bool within_limits() {
    const bool late = limits_->out_of_time() && !listing_.files.empty();
    if (late || listing_.files.size() >= limits_->most_files ||
        listing_.files.joined().size() >= limits_->most_name_bytes)
      listing_.complete = false;
    return listing_.complete;
  }

  bool enter(Branch& branch) {
    const std::string& prefix = branch.prefix;
    if (!prefix.empty() && prefix == limits_->held_out)
      return skipped_->add(record::skip_reason::kLabels, prefix), false;
    branch.open.reset(::opendir((root_ + "/" + prefix).c_str()));
    struct stat identity {};
    if (!branch.open || ::fstat(::dirfd(branch.open.get()), &identity) != 0) return fail(prefix, errno), false;
    if (visited_.emplace(identity.st_dev, identity.st_ino).second) return true;
    skipped_->add("link to a folder already listed", prefix);
    return false;
  }

  /// Returns whether it has come to the folder's end.
  bool read_on(Branch& branch) {
    // Few folders can be open at once, since each has given so many of the files that the limit allows.
    constexpr int kFilesInTurn = 2048;
    if (!branch.open && !enter(branch)) return true;
    const Folder& folder = branch.open;
    const std::string& prefix = branch.prefix;
    for (const std::size_t enough = listing_.files.size() + kFilesInTurn; listing_.files.size() < enough;) {
      errno = 0;
      const dirent* entry = ::readdir(folder.get());
      if (entry == nullptr && errno != 0) fail(prefix, errno);
      if (entry == nullptr) return true;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (!within_limits()) break;
      const std::string path = prefix + entry->d_name;
      if (name == kManifestName) {
        refuse_unfinished_set(*open_source(root_ + "/" + prefix));
      } else if (name.starts_with('.')) {
        skipped_->add(record::skip_reason::kHidden, path);
      } else if (const int type = type_of(folder, *entry); type == DT_REG) {
        listing_.files.add(path);
      } else if (type == DT_DIR) {
        branch.below.push_back({.prefix = path + "/"});
      } else {
        skipped_->add(type == DT_UNKNOWN ? "broken link" : "not a regular file", path);
      }
    }
    return false;
  }

  void fail(const std::string& prefix, int error) {
    if (error == EACCES || error == EPERM || error == ENOENT || error == ENAMETOOLONG || error == ELOOP) {
      return skipped_->add("unreadable folder", prefix);
    }
    throw base::MeasurementError(fmt::format("cannot list {}/{}: {}", root_, prefix, base::errno_text(error)));
  }

  std::string root_;
  const ListingLimits* limits_;
  record::SkipLog* skipped_;
  Listing listing_;
  std::set<std::pair<dev_t, ino_t>> visited_;
};

}  // namespace

void check_data_folder(const std::string& folder) {
  if (::faccessat(AT_FDCWD, (folder + "/.").c_str(), R_OK | X_OK, AT_EACCESS) == 0) return;
  const int error = errno;
  const auto refuse = [&](const std::string& problem) {
    throw base::UsageError(fmt::format("the data folder {} {}", folder, problem));
  };

  if (error == ENOENT)
    refuse("does not exist; check --data, and that its file system is mounted on every node");
  if (error == ENOTDIR) refuse("is a file; give --data the folder that holds the samples");
  refuse(fmt::format("cannot be read: {}; get read access to it, or give --data another",
                     base::errno_text(error)));
}

Listing list_tree(const std::string& folder, const ListingLimits& limits, std::uint64_t seed,
                  record::SkipLog& skipped) {
  // A bounded listing may not come across the manifest, and that of a set's subfolder lies above it.
  for (const char* place : {"", "/.."}) refuse_unfinished_set(*open_source(folder + place));
  return Walk(folder, limits, skipped).run(seed);
}

}  // namespace stallmap::data
