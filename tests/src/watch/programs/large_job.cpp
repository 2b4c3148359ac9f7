// watch_large_job FILE.h5 NODES RANKS_PER_NODE
//
// Writes the parts of a made-up job whose node1 reads slowly, and beside them the results of its first node
// alone. `stallmap report FILE.h5` then has them all to join.
#include <random>

#include "base/output_file.hpp"
#include "record/schema.hpp"
#include "support/watched_job.hpp"
#include "watch/join.hpp"

int main(int argc, char** argv) try {
  using namespace stallmap;
  if (argc != 4) return 2;
  stallmap::testing::WatchedJob job{
      .nodes = std::stol(argv[2]), .ranks_per_node = std::stol(argv[3]), .steps = 131};
  std::minstd_rand chance(std::random_device{}());
  std::uniform_real_distribution<double> noise(0.99, 1.01);
  job.trainer.num_workers = 4;
  job.trainer.idle_cpus = 4;
  job.change = [&](std::int64_t rank, std::int64_t step, watch::Costs& costs) {
    const bool slow = rank / job.ranks_per_node == 1;
    costs.compute_seconds *= noise(chance);
    costs.host_seconds = 0.001 * noise(chance);
    costs.checkpoint_seconds = rank == 0 && step % 50 == 0 ? 0.1 : 0;
    costs.prep_cpu_seconds = costs.worker_cpu_seconds = 0.1 * noise(chance);
    costs.blocked_seconds = (slow ? 0.7 : 0.05) * noise(chance);
    costs.data_wait_seconds = slow ? 0.097 : 0;
    costs.looks_in_read = 1;
  };
  const std::string path = argv[1];
  const watch::PartsFolder folder{.path = path + ".parts", .prefix = "1.0__"};
  const std::vector<watch::StepLog> logs = job.logs();
  for (std::int64_t node = 0; node < job.nodes; ++node) {
    folder.write(std::to_string(node), job.part(logs, node), true);
    if (node > 0) continue;
    base::OutputFile(path, base::OutputFile::IfItExists::replace, "FILE")
        .write(record::encode(watch::join(folder, {}).value(), nullptr));
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
