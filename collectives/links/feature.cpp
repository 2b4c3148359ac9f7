#include <fmt/format.h>

#include "base/text.hpp"
#include "collectives/links/job.hpp"
#include "collectives/links/judge.hpp"
#include "collectives/links/links.hpp"
#include "session/job_settings.hpp"
#include "session/summary_output.hpp"

namespace stallmap::links {
namespace {

constexpr base::Seconds kUsualTime = std::chrono::seconds(60);

base::Bytes parse_transfer_size(const std::string& text) {
  const base::Bytes size = base::parse_size(text);
  if (size < 4 * base::kKiB || size > base::kGiB)
    throw base::UsageError(fmt::format("'{}' must be from 4K to 1G", text));
  return size;
}

std::unique_ptr<session::Job> make_job(session::Session& session, const options::Settings& settings) {
  const std::vector<std::string> memories{"both", "host", "gpu"};
  const std::vector<std::string> schedules{"auto", "all", "sparse"};
  const std::string& memory = memories.at(settings.choice("memory", memories).value_or(0));
  const std::size_t schedule = settings.choice("pairs", schedules).value_or(0);
  LinksRequest request{.time = settings.duration("time").value_or(kUsualTime),
                       .pairs = static_cast<LinksRequest::Pairs>(schedule),
                       .size = settings.parsed("size", parse_transfer_size),
                       .nics = session::nics_of(settings),
                       .from_host = memory != "gpu",
                       .loaded = settings.flag("loaded").value_or(false),
                       .device = session::device_wish(settings),
                       .console = session::json_takes_stdout(settings) ? STDERR_FILENO : STDOUT_FILENO};
  if (memory == "gpu" && request.device == session::DeviceWish::emulated)
    throw base::UsageError("--memory gpu needs a GPU, which --device emulated rules out");
  if (memory != "both")
    request.device = memory == "gpu" ? session::DeviceWish::cuda : session::DeviceWish::emulated;
  session.record().settings.insert({{"time_seconds", request.time.count()},
                                    {"memory", memory},
                                    {"pairs", schedules.at(schedule)},
                                    {"nics", base::join(request.nics, ",")},
                                    {"loaded", std::int64_t{request.loaded ? 1 : 0}}});
  return std::make_unique<LinksJob>(session, std::move(request));
}

}  // namespace

session::Feature feature() {
  const options::OptionGroup method{
      "Method",
      {{"memory", "both|host|gpu",
        "Where the data lies. both (the default) is host memory, and GPU memory if there are GPUs"},
       {"nics", "LIST",
        "The ports to test, such as mlx5_0,mlx5_1 or eth1 (default: the RDMA ports that carry compute traffic, "
        "or else the Ethernet ports)"},
       {"pairs", "auto|all|sparse",
        "all takes n-1 rounds, and sparse about log n. auto (the default) is all up to 64 nodes, if --time "
        "allows"},
       {"size", "SIZE", "The size of a transfer (default: up to 128M, as each link's rate allows)"},
       {"loaded", "",
        "Also time latency and an all-reduce while most nodes send flat out. This disturbs other jobs"},
       {"device", "auto|cuda|emulated", "cuda insists on GPUs, and emulated leaves them out"}}};
  return {
      .command = {.name = "links",
                  .summary = "Measure and judge the links between nodes, by direction and by rail",
                  .operands = {},
                  .examples = {"srun --mpi=pmix --nodes=8 --ntasks-per-node=8 --gpus-per-node=8 stallmap links",
                               "mpirun --map-by ppr:1:node stallmap links --memory host --loaded"},
                  .groups = {method,
                             session::common_options("The most time for the whole command (default 60s)")}},
      .make_job = make_job,
      .fails_on_findings = true,
      .times_mpi = true,
      .avoids_dead_paths = true,
      .judge = diagnose_links,
      .printer = {links_text, add_ports_under_test},
      .add_figures = add_figures};
}

}  // namespace stallmap::links
