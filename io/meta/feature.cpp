#include <unistd.h>

#include "io/bench/bench.hpp"
#include "io/meta/foreign_flags.hpp"
#include "io/meta/job.hpp"
#include "io/meta/judge.hpp"
#include "io/meta/meta.hpp"
#include "session/job_settings.hpp"

namespace stallmap::meta {
namespace {

/// With both -n and -I, mdtest fills one folder after another.
void spread_over_folders(MetaRequest& request) {
  if (request.items == 0 || request.items_in_folder == 0) return;
  if (request.depth > 0 || request.items % request.items_in_folder != 0)
    throw base::UsageError("with both -n and -I, -n must be a multiple of -I, and -z must be 0");
  request.branching = request.items / request.items_in_folder;
  request.depth = request.branching > 1 ? 1 : 0;
  request.leaves_only = true;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  for (const std::string& notice : options::refuse_foreign(settings, kForeignFlags)) session.announce(notice);
  options::refuse_foreign(settings, bench::kPosixFlags);
  const auto on = [&](const char* name) { return settings.flag(name).value_or(false); };
  const auto number = [&](const char* name, std::int64_t least, std::int64_t most) {
    return settings.integer(name, least, most).value_or(least);
  };
  const auto bytes = [&](const char* name) {
    return settings
        .parsed(name,
                [](const std::string& text) {
                  const base::Bytes size = base::parse_size(text);
                  if (size > base::kGiB)
                    throw base::UsageError("it is over 1G; stallmap io is for large files");
                  return size;
                })
        .value_or(0);
  };
  constexpr std::int64_t kMany = 1'000'000'000;
  MetaRequest request{.folder = settings.text("folder").value_or("./out"),
                      .items = static_cast<std::uint64_t>(number("items", 0, kMany)),
                      .items_in_folder = static_cast<std::uint64_t>(number("items-per-folder", 0, kMany)),
                      .depth = static_cast<int>(number("depth", 0, 100)),
                      .branching = static_cast<std::uint64_t>(number("branching", 1, 1'000'000)),
                      .write_bytes = bytes("write-bytes"),
                      .read_bytes = bytes("read-bytes"),
                      .repetitions = static_cast<int>(number("repetitions", 1, 10'000))};
  if (on("create") || on("stat") || on("read") || on("remove"))
    std::tie(request.create, request.stat, request.read, request.remove) =
        std::tuple(on("create"), on("stat"), on("read"), on("remove"));
  request.files = on("files-only") || !on("folders-only");
  request.folders = on("folders-only") || !on("files-only");
  request.tree_per_rank = on("tree-per-rank");
  request.leaves_only = on("leaves-only");
  request.seed = static_cast<std::uint64_t>(number("random-seed", 0, INT32_MAX));
  request.random_stat = on("random-stat") || request.seed > 0;
  request.sync_phases = on("sync-each-phase");
  request.verify = on("verify-read");
  request.stonewall_file = settings.text("stonewall-file").value_or("");
  if (on("time-own-folder") && request.tree_per_rank)
    throw base::UsageError("-t with -u cannot be honoured; the trees are made outside the timed phases");
  if (request.verify && request.read_bytes == 0)
    throw base::UsageError("-X needs -e, or there is no data to check");
  request.fsync = on("sync-files");
  request.shift = static_cast<int>(number("shift", 0, kMany));
  request.cold = settings.choice("cache", {"cold", "warm"}) != 1;
  request.force = on("force");
  if (const std::int64_t seconds = number("stonewall", 0, kMany); seconds > 0)
    request.stonewall = base::Seconds(seconds);
  // Creating is usually the slowest of the up to seven phases.
  if (const auto time = settings.duration("time"))
    request.stonewall = std::min(request.stonewall.value_or(*time), *time / (8 * request.repetitions));
  spread_over_folders(request);
  if (!request.stonewall_file.empty() && ((request.files && request.folders) || request.repetitions > 1))
    throw base::UsageError("-x holds one count, so it needs -F or -D, and one repetition");
  if (request.folder.find('@') != std::string::npos && ::access(request.folder.c_str(), F_OK) != 0)
    throw base::UsageError(
        "-d with @ cannot be honoured; start a job for each folder, or make the folder first if @ is in its "
        "name");
  if (request.create && request.read && request.read_bytes > request.write_bytes)
    throw base::UsageError("-e reads more than -w writes");
  if (request.stonewall && request.create && !request.remove && request.stonewall_file.empty())
    throw base::UsageError(
        "-W and --time need -x FILE, or -r in the same run, since a later run would not know how many items "
        "were made");
  session.record().settings.insert({{"path", request.folder},
                                    {"repetitions", std::int64_t{request.repetitions}},
                                    {"shift", std::int64_t{request.shift}},
                                    {"write_bytes", static_cast<std::int64_t>(request.write_bytes)},
                                    {"read_bytes", static_cast<std::int64_t>(request.read_bytes)},
                                    {"cache", request.cold ? "cold" : "warm"},
                                    {"device", "emulated"}});
  return std::make_unique<MetaJob>(session, std::move(request));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup mdtest{
      "The flags of mdtest",
      {{"folder", "DIR", "Make the tree of test items in this folder, which all nodes must see. Default ./out.",
        'd'},
       {"items", "N", "Have each rank make this many items. An item is a file or a folder.", 'n'},
       {"items-per-folder", "N",
        "Have each rank make this many items in each folder of the tree. With -n too, the items fill n/I "
        "folders.",
        'I'},
       {"depth", "N", "Make the tree this many levels deep. Default 0.", 'z'},
       {"branching", "N", "Give each folder of the tree this many subfolders. Default 1.", 'b'},
       {"write-bytes", "SIZE", "Write this many bytes to each file. Default 0.", 'w'},
       {"read-bytes", "SIZE", "Read this many bytes from each file. Default 0.", 'e'},
       {"repetitions", "N", "Repeat the test this many times. Default 1.", 'i'},
       {"create", "",
        "Run the phase that creates the items. With none of -C, -T, -E and -r, all four phases run.", 'C'},
       {"stat", "", "Run the phase that calls stat on each item.", 'T'},
       {"read", "", "Run the phase that opens and reads each file.", 'E'},
       {"remove", "", "Run the phase that removes the items.", 'r'},
       {"files-only", "", "Test only files. Default: files and folders.", 'F'},
       {"folders-only", "", "Test only folders. Default: files and folders.", 'D'},
       {"tree-per-rank", "", "Give each rank a tree of its own. Default: one shared tree.", 'u'},
       {"leaves-only", "", "Put items only in the deepest folders of the tree.", 'L'},
       {"random-stat", "", "Stat and read the items in a random order.", 'R'},
       {"random-seed", "N", "Stat and read the items in the random order that this seed gives."},
       {"verify-read", "", "Check the data that -e reads. stallmap must have written it, and not mdtest.", 'X'},
       {"sync-each-phase", "", "Sync the file system at the end of each phase, and count that time.", 'Y'},
       {"stonewall-file", "FILE", "Note in this file how many items -C made, so that later runs can find them.",
        'x'},
       {"time-own-folder", "", "Accepted and ignored without -u, and refused with it.", 't'},
       {"sync-files", "", "Call fsync on each file after writing it.", 'y'},
       {"shift", "N",
        "Stat, read and remove the items of the ranks 1, 2 and 3 times this many nodes on, so that no node's "
        "own cache answers. A multiple of the ranks on a node counts ranks. Default 0.",
        'N'},
       {"stonewall", "SECONDS",
        "Stop creating items after this many seconds. All ranks then catch up with the fastest. Default: no "
        "limit.",
        'W'},
       {"cache", "cold|warm",
        "cold evicts the files' data from the page cache before -e reads it, and warm leaves it there. Default "
        "cold."}}};
  return {.command = {.name = "meta",
                      .summary =
                          "Measure how fast files are created, examined and removed, with the flags of mdtest",
                      .operands = {},
                      .examples = {"stallmap meta -n 1000 -d /scratch/test",
                                   "srun --mpi=pmix --ntasks-per-node=8 stallmap meta -n 10000 -F -u -N 1 -w "
                                   "4k -e 4k -d /scratch/test"},
                      .groups = {mdtest, options::foreign_group("mdtest", kForeignFlags),
                                 options::foreign_group("mdtest's POSIX back end", bench::kPosixFlags),
                                 session::common_options("Stop creating items early, so that the command takes "
                                                         "about this long. Default: no limit.")}},
          .make_job = make_job,
          .fails_on_findings = true,
          .judge = diagnose_meta,
          .printer = {meta_text},
          .add_figures = add_figures,
          .add_reference = add_reference};
}

}  // namespace stallmap::meta
