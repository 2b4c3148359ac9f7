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
        "Send from host memory, from GPU memory, or from both. both leaves GPU memory out if there are no "
        "GPUs. Default both."},
       {"nics", "LIST",
        "Test these ports, as in mlx5_0,mlx5_1 or eth1. Default: the RDMA ports that carry compute traffic, or "
        "else the Ethernet ports."},
       {"pairs", "auto|all|sparse",
        "Choose which pairs of nodes are measured. On n nodes, all takes n-1 rounds, and sparse about log2(n) "
        "+ 3. auto is all on up to 64 nodes, if --time allows. Default auto."},
       {"size", "SIZE",
        "Send this many bytes in each transfer, from 4K to 1G. Default: a size up to 128M that takes each pair "
        "4 to 40 ms."},
       {"loaded", "",
        "Also measure latency and an all-reduce while most nodes send at full rate. It needs four nodes, and "
        "disturbs other jobs."},
       {"device", "auto|cuda|emulated",
        "Choose whether GPUs are tested. cuda insists on them, emulated leaves them out, and auto uses them if "
        "there are any. Default auto."}}};
  return {
      .command = {.name = "links",
                  .summary =
                      "Measure the network between nodes, and name any slow link with its port and direction",
                  .operands = {},
                  .examples = {"srun --mpi=pmix -N 8 --ntasks-per-node=8 --gpus-per-node=8 stallmap links",
                               "mpirun --map-by ppr:1:node stallmap links --memory host --loaded"},
                  .groups = {method,
                             session::common_options(
                                 "Take at most this long. Rounds that do not fit are left out. Default 60s.")}},
      .make_job = make_job,
      .fails_on_findings = true,
      .times_mpi = true,
      .avoids_dead_paths = true,
      .judge = diagnose_links,
      .printer = {links_text, add_ports_under_test},
      .add_figures = add_figures,
      .add_reference = add_reference};
}

}  // namespace stallmap::links
