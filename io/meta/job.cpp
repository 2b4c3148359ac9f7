#include "io/meta/job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <cstring>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "io/bench/bench.hpp"
#include "io/data/shuffle.hpp"
#include "io/meta/rows.hpp"
#include "session/sampling.hpp"
#include "world/placement.hpp"

namespace stallmap::meta {
namespace {

namespace name = bench::io_probe;

/// It says that stallmap made the tree, so that a later run may remove it.
std::string marker(const MetaTree& tree) {
  return tree.top() + "/.stallmap";
}

void require(bool succeeded, const char* verb, const std::string& path) {
  if (!succeeded)
    throw base::MeasurementError(fmt::format("cannot {} {}: {}", verb, path, base::errno_text(errno)));
}

void create_file(const std::string& path, const std::string& data, bool sync) {
  base::FileDescriptor file(path, O_WRONLY | O_CREAT | O_EXCL);
  require(file.valid(), "create", path);
  require(file.write_all(data) == 0 && (!sync || ::fsync(file.get()) == 0) && file.close() == 0, "write", path);
}

void read_file(const std::string& path, std::string& buffer) {
  const base::FileDescriptor file(path, O_RDONLY);
  require(file.valid(), "open", path);
  for (std::size_t done = 0; done < buffer.size();) {
    const ssize_t got = ::read(file.get(), &buffer[done], buffer.size() - done);
    require(got >= 0, "read", path);
    if (got == 0)
      throw base::MeasurementError(
          fmt::format("{} has only {} of the {} bytes of -e", path, done, buffer.size()));
    done += static_cast<std::size_t>(got);
  }
}

/// A file's data begins with a hash of its name, so that another file's would not pass for it.
void stamp(std::string& data, const std::string& path) {
  std::uint64_t hash = 0;
  for (const char letter : std::string_view(path).substr(path.rfind('/')))
    hash = 131 * hash + static_cast<unsigned char>(letter);
  std::memcpy(data.data(), &hash, std::min(sizeof hash, data.size()));
}

/// For the tree of a job that was killed. Its flags are unknown, and removing millions of files would be slow.
void set_aside(const MetaTree& tree) {
  int number = 1;
  while (::rename(tree.top().c_str(), fmt::format("{}.killed-{}", tree.top(), number).c_str()) != 0 &&
         (errno == EEXIST || errno == ENOTEMPTY))
    ++number;
}

void check_existing(const MetaTree& tree, const MetaRequest& request) {
  if (::access(tree.top().c_str(), F_OK) != 0)
    throw base::UsageError(
        fmt::format("there is no {}; make it first, with -C and the same flags", tree.top()));
  if (request.remove && !request.force && ::access(marker(tree).c_str(), F_OK) != 0)
    throw base::UsageError(fmt::format("stallmap did not make {}; give --force to remove it", tree.top()));
}

[[noreturn]] void refuse_to_create(const MetaTree& tree, int error) {
  throw base::UsageError(error == EEXIST
                             ? tree.top() +
                                   " exists; if no other job is using it, remove it with -r and the flags that "
                                   "made it, or choose another -d"
                             : fmt::format("cannot create {}: {}", tree.top(), base::errno_text(error)));
}

/// Changes nothing.
void check_top(const MetaTree& tree, const MetaRequest& request) {
  const bench::WorkNote::Found note = bench::WorkNote::look_at(marker(tree));
  if (note.in_use)
    throw base::UsageError(
        fmt::format("another job is using {}; wait for it, or choose another -d", tree.top()));
  if (!request.create) return check_existing(tree, request);
  if (note.abandoned.empty() && ::access(tree.top().c_str(), F_OK) == 0) refuse_to_create(tree, EEXIST);
  // The folder itself is made if it is missing, but not those above it.
  std::filesystem::path folder = std::filesystem::absolute(request.folder);
  if (::access(folder.c_str(), F_OK) != 0)
    folder = (folder.has_filename() ? folder : folder.parent_path()).parent_path();
  if (::access((folder / ".").c_str(), W_OK) != 0) refuse_to_create(tree, errno);
}

/// Only mdtest's names are removed, and only folders that are then empty.
void remove_leftovers(const MetaTree& tree, int owner, const std::string& made_folder,
                      const base::Workers::StopFlag& stop) {
  for (std::uint64_t item = 0; item < tree.items() && !stop; ++item) {
    ::unlink(tree.item(true, owner, item).c_str());
    ::rmdir(tree.item(false, owner, item).c_str());
  }
  for (std::uint64_t folder = tree.folders(); folder > 0 && !stop; --folder)
    ::rmdir(tree.folder(owner, folder - 1).c_str());
  if (base::names_in(tree.top()).size() != 1) return;
  ::unlink(marker(tree).c_str());
  ::rmdir(tree.top().c_str());
  ::rmdir(made_folder.c_str());
}

}  // namespace

MetaJob::MetaJob(session::Session& session, MetaRequest request)
    : session_(&session), world_(&session.world()), request_(std::move(request)) {
  const MetaTree tree(request_, 0);
  session.record().settings["items_per_rank"] = static_cast<std::int64_t>(tree.items());
}

MetaJob::~MetaJob() {
  if (!unfinished_ || !request_.remove) return;
  const base::Workers tidier(1, [tree = MetaTree(request_, iteration_), owner = world_->rank(),
                                 made = made_folder_ ? request_.folder : ""](int /*index*/, const auto& stop) {
    remove_leftovers(tree, owner, made, stop);
  });
  tidier.await(std::chrono::seconds(3));
}

void MetaJob::run() {
  begin();
  if (const std::string& status = request_.stonewall_file; !status.empty())
    world_->agree("looking at " + status, [&] {
      if (request_.create) return bench::check_stonewall_file(*world_, status);
      stored_items_ = bench::read_stonewall_file(*world_, status);
    });
  world_->open_lifeline();
  for (iteration_ = 0; iteration_ < request_.repetitions; ++iteration_) {
    session_->measure(kMetaProbe, "timing metadata", [&] {
      repeat();
      return session::Result{};
    });
  }
}

std::vector<record::Finding> MetaJob::dry_run() {
  begin();
  return session::refusal("data_unusable", bench::first_refusal(*world_, [&] {
                            if (!world_->is_root()) return;
                            session::off_main_thread(*world_, ("the file system of " + request_.folder).c_str(),
                                                     [request = request_](const auto& /*stop*/) {
                                                       if (!request.stonewall_file.empty())
                                                         bench::try_stonewall_file(request.stonewall_file,
                                                                                   request.create);
                                                       check_top(MetaTree(request, 0), request);
                                                       return true;
                                                     });
                          }));
}

void MetaJob::begin() {
  session_->prepare("looking at the nodes", [&] {
    // mdtest counts -N in nodes. A multiple of a node's ranks is taken as ranks, or it could go all the way
    // round.
    const int stride = bench::node_stride(*session_, world::find_placement(*world_, session_->record()));
    if (stride < world_->size() && request_.shift % stride != 0)
      request_.shift = static_cast<int>(std::int64_t{request_.shift} * stride % world_->size());
    session_->record().settings["shift"] = std::int64_t{request_.shift};
  });
}

void MetaJob::claim_top(const MetaTree& tree) {
  const auto note = note_ = std::make_shared<std::optional<bench::WorkNote>>();
  const auto made = [&] {
    return session::off_main_thread(*world_, ("the file system of " + request_.folder).c_str(),
                                    [tree, note, request = request_](const auto& /*stop*/) {
                                      check_top(tree, request);
                                      if (!request.create) return false;
                                      if (!bench::WorkNote::look_at(marker(tree)).abandoned.empty())
                                        set_aside(tree);
                                      const bool made_folder = ::mkdir(request.folder.c_str(), 0777) == 0;
                                      if (::mkdir(tree.top().c_str(), 0777) != 0) refuse_to_create(tree, errno);
                                      create_file(marker(tree), "", false);
                                      note->emplace(marker(tree)).write("unfinished");
                                      return made_folder;
                                    });
  };
  made_folder_ = world_->on_root([&] { return std::string(made() ? "yes" : ""); }) == "yes" || made_folder_;
  unfinished_ = request_.create || (request_.remove && !request_.force);
  bench::TestFileRow folder =
      session::off_main_thread(*world_, ("the file system of " + request_.folder).c_str(),
                               [top = tree.top()](const auto& /*stop*/) { return bench::describe_file(top); });
  if (folder.block_bytes < 0)
    throw base::UsageError(
        fmt::format("it does not see {}; -d must be on a file system that the nodes share", tree.top()));
  folder.rank = world_->rank();
  session_->store(name::kFiles, {"", {}, {{"ranks", record::to_table(std::vector{folder})}}});
}

void MetaJob::repeat() {
  const MetaTree tree(request_, iteration_);
  claim_top(tree);
  const int rank = world_->rank();
  const std::uint64_t folders = request_.tree_per_rank || world_->is_root() ? tree.folders() : 0;
  if (request_.create) {
    phase("Tree creation", folders, [=](std::uint64_t number) {
      require(::mkdir(tree.folder(rank, number).c_str(), 0777) == 0, "create", tree.folder(rank, number));
    });
  }
  if (request_.folders) run_items(tree, false);
  if (request_.files) run_items(tree, true);
  const auto drop_note = [this] {
    if (!world_->is_root()) return;
    session::off_main_thread(*world_, "the file system of " + request_.folder,
                             [note = note_, kept = !request_.remove](const auto& /*stop*/) {
                               if (*note && kept) (*note)->write("");
                               return note->reset(), true;
                             });
  };
  if (!request_.remove) return drop_note();
  phase("Tree removal", folders, [=](std::uint64_t number) {
    const std::string path = tree.folder(rank, folders - 1 - number);
    require(::rmdir(path.c_str()) == 0, "remove", path);
  });
  drop_note();  // NFS would keep a file that is open, and its folder with it
  if (world_->is_root()) {
    session::off_main_thread(*world_, ("the file system of " + request_.folder).c_str(),
                             [tree, made = made_folder_ ? request_.folder : ""](const auto& /*stop*/) {
                               ::unlink(marker(tree).c_str());
                               return ::rmdir(tree.top().c_str()) == 0 && ::rmdir(made.c_str()) == 0;
                             });
  }
  unfinished_ = false;
}

void MetaJob::run_items(const MetaTree& tree, bool is_file) {
  const std::string kind = is_file ? "File" : "Directory";
  const auto path_for = [&](int shifts) {
    const int owner =
        static_cast<int>((world_->rank() + std::int64_t{shifts} * request_.shift) % world_->size());
    return [tree, is_file, owner](std::uint64_t number) { return tree.item(is_file, owner, number); };
  };
  std::uint64_t count = std::min(tree.items(), stored_items_);
  if (request_.create) {
    const Step create = [path = path_for(0), is_file, data = std::string(request_.write_bytes, 's'),
                         sync = request_.fsync](std::uint64_t number) mutable {
      const std::string own = path(number);
      stamp(data, own);
      is_file ? create_file(own, data, sync) : require(::mkdir(own.c_str(), 0777) == 0, "create", own);
    };
    count = phase(kind + " creation", count, create, request_.stonewall);
    if (!request_.stonewall_file.empty()) bench::write_stonewall_file(*world_, request_.stonewall_file, count);
  }
  const auto order = [count, random = request_.random_stat, seed = request_.seed](std::uint64_t number) {
    return random ? data::shuffled(number, count, seed) : number;
  };
  if (request_.stat) {
    phase(kind + " stat", count, [path = path_for(1), order](std::uint64_t number) {
      const std::string own = path(order(number));
      struct stat status {};
      require(::stat(own.c_str(), &status) == 0, "stat", own);
    });
  }
  if (request_.read && is_file) {
    if (request_.cold && request_.read_bytes > 0)
      phase("", count, [path = path_for(2)](std::uint64_t number) { bench::evict(path(number)); });
    phase(
        "File read", count,
        [path = path_for(2), order, buffer = std::string(request_.read_bytes, '\0'),
         expected = std::string(request_.verify ? request_.read_bytes : 0, 's')](std::uint64_t number) mutable {
          const std::string own = path(order(number));
          read_file(own, buffer);
          stamp(expected, own);
          if (!buffer.starts_with(expected))
            throw base::MeasurementError(own + " does not hold the data that stallmap writes");
        });
  }
  if (!request_.remove) return;
  if (is_file && request_.force && !request_.create)
    phase("", count, [path = path_for(3)](std::uint64_t number) {
      if (struct stat status{}; ::stat(path(number).c_str(), &status) == 0 && (status.st_mode & 0222U) == 0)
        throw base::UsageError(path(number) + " is read-only, so no file is removed");
    });
  phase(kind + " removal", count, [path = path_for(3), is_file](std::uint64_t number) {
    const std::string own = path(number);
    require((is_file ? ::unlink(own.c_str()) : ::rmdir(own.c_str())) == 0, "remove", own);
  });
}

std::uint64_t MetaJob::phase(const std::string& operation, std::uint64_t count, const Step& step,
                             std::optional<base::Seconds> stonewall) {
  const auto done = std::make_shared<std::atomic<std::uint64_t>>(0);
  const std::string what =
      operation.empty() ? "preparing the next phase" : "timing " + base::lower_case(operation);
  const auto run_until = [&](std::uint64_t last, std::optional<base::Seconds> limit) {
    const auto work = [=](int /*index*/, const base::Workers::StopFlag& stop) {
      const base::TimePoint start = base::now();
      for (; *done < last && !stop && !(limit && *done > 0 && base::now() - start > *limit); ++*done)
        step(*done);
    };
    const base::TimePoint began = base::now();
    return session::timed_off_main_thread(*world_, "the file system of " + request_.folder, 1, work, [&] {
      session_->advance(std::fmax(static_cast<double>(*done) / static_cast<double>(last),
                                  limit ? (base::now() - began) / *limit : 0),
                        what);
      return done->load();
    });
  };
  world_->start_together();
  base::Seconds time = run_until(count, stonewall);
  // As in mdtest, every rank catches up with the fastest, so that the later phases find the same items on all.
  if (stonewall)
    time +=
        run_until(static_cast<std::uint64_t>(world_->patient_max(static_cast<double>(*done))), std::nullopt);
  if (request_.sync_phases && !operation.empty()) {
    time += session::timed_off_main_thread(
        *world_, "the file system of " + request_.folder, 1,
        [folder = request_.folder](int /*index*/, const base::Workers::StopFlag& /*stop*/) {
          require(::syncfs(base::FileDescriptor(folder, O_RDONLY).get()) == 0, "sync", folder);
        },
        [] { return std::uint64_t{0}; });
  }
  world_->patient_max(0);
  const MetaRow row{.iteration = iteration_,
                    .rank = world_->rank(),
                    .operation = operation,
                    .items = static_cast<std::int64_t>(*done),
                    .seconds = time.count()};
  const record::Table rows = world_->gather(record::to_table(std::vector{row}));
  if (world_->is_root() && !operation.empty()) session_->append(kMetaProbe, {{"phases", rows}});
  return *done;
}

}  // namespace stallmap::meta
