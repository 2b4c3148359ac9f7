#include "fuzz/parsers.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/transport/log_tap.hpp"
#include "collectives/transport/traffic_plan.hpp"
#include "hang/dumps.hpp"
#include "hang/judge.hpp"
#include "health/expectation.hpp"
#include "health/kernel_log.hpp"
#include "import/readers.hpp"
#include "import/traces/rank_trace.hpp"
#include "io/data/formats/streamed.hpp"
#include "io/data/s3/replies.hpp"
#include "options/settings_file.hpp"
#include "options/text_file.hpp"
#include "site/readers.hpp"
#include "stages/stage.hpp"
#include "stages/synthetic_sample.hpp"
#include "watch/parts.hpp"
#include "watch/rows.hpp"
#include "workload/dlio.hpp"
#include "world/cgroup.hpp"

namespace stallmap::fuzz {
namespace {

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

/// As read_text_file() would hand it on.
std::string text_of(const std::string& bytes) {
  std::string text = options::normalise_text(bytes);
  require(text.find('\r') == std::string::npos, "line ends are line feeds");
  if (text.find('\0') != std::string::npos) throw base::UsageError("not text");
  return text;
}

void quantities(const std::string& text) {
  int accepted = 0;
  const auto attempt = [&](const auto& parse) {
    try {
      const auto value = static_cast<double>(parse(text));
      require(value >= 0 && std::isfinite(value), "a quantity is finite and not negative");
      ++accepted;
    } catch (const base::UsageError&) {  // NOLINT(bugprone-empty-catch): another parser may take it
    }
  };
  attempt(base::parse_size);
  attempt(base::parse_amount);
  attempt(base::parse_share);
  attempt(base::parse_switch);
  attempt([](const std::string& own) { return base::parse_duration(own).count(); });
  attempt([](const std::string& own) { return base::parse_integer(own, 0, 1000); });
  require(base::printable(base::printable(text)) == base::printable(text), "printable text stays as it is");
  if (accepted == 0) throw base::UsageError("no quantity");
}

void hosts(const std::string& text) {
  const std::vector<std::string> names = base::expand_hosts(text);
  const std::vector<std::string> again = base::expand_hosts(base::host_list(names));
  require(std::set(names.begin(), names.end()) == std::set(again.begin(), again.end()),
          "a host list expands to its hosts");
}

void collective_list(const std::string& text) {
  const std::string written = transport::to_text(transport::parse_collectives(text));
  require(transport::to_text(transport::parse_collectives(written)) == written, "a stored list means the same");
}

void topology(const std::string& bytes) {
  const site::Topology parsed = site::parse_topology(text_of(bytes), "t");
  require(parsed.totals.nodes == std::ssize(parsed.leaves) && parsed.totals.roots >= 0,
          "the totals count the rows");
}

void pairs(const std::string& bytes) {
  for (const import::PairRate& pair : import::parse_pair_table(text_of(bytes), "t"))
    require(!(pair.bytes_per_s < 0) && !std::isinf(pair.bytes_per_s) && pair.source != pair.target,
            "a pair has two hosts and no impossible rate");
}

void nccl_log(const std::string& bytes) {
  transport::TransportRow transport;
  for (const std::string& line : base::split(bytes, '\n')) transport::read_nccl_log_line(line, transport);
}

template <data::Parsed (*kParse)(std::string_view, base::Bytes)>
void shard(const std::string& bytes) {
  for (const data::Format* format : {&data::tar_format(), &data::tfrecord_format()})
    format->recognises({.name = "f", .size = bytes.size(), .start = bytes});
  for (std::string_view rest = bytes;;) {
    const data::Parsed found = kParse(rest, rest.size());
    require(found.kind != data::Parsed::Kind::needs_more, "a whole file needs no more");
    if (found.kind == data::Parsed::Kind::end) return;
    if (found.kind != data::Parsed::Kind::sample) throw base::UsageError("damaged");
    require(found.size > 0 && found.size <= rest.size() && found.payload.bytes.size() <= found.size,
            "a sample lies within its file");
    rest.remove_prefix(found.size);
  }
}

std::string labelled_picture(const data::Format& format) {
  const std::unique_ptr<data::SampleWriter> writer = format.writer(2);
  std::string file = writer->add("a.jpg", "picture");
  file += writer->add("a.cls", "");
  return file + writer->finish();
}

void volume(const std::string& bytes) {
  std::vector<std::byte> tensor(256);
  if (stages::make_volume_stage(1)->run(std::as_bytes(std::span(bytes)), tensor) != stages::Flaw::none)
    throw base::UsageError("no array");
}

void cgroups(const std::string& bytes) {
  const std::size_t middle = bytes.find('\n') + 1;
  // So that no mount leads to a real folder.
  std::string mounts = bytes.substr(middle);
  std::ranges::replace(mounts, '/', '_');
  world::read_cgroup_limits(bytes.substr(0, middle), mounts);
}

constexpr const char* kDump =
    R"({"pg_config": {"0": {"desc": "default_pg", "ranks": "[0, 1, 2]"}}, "pg_status": {"1": {"last_completed_collective": "4"}},
"entries": [{"process_group": ["0", ""], "pg_id": 0, "collective_seq_id": 7, "profiling_name": "nccl:all_reduce", "input_sizes": [[8]],
"state": "started", "retired": false, "frames": [{"filename": "a.py", "line": 3, "name": "f"}]},
{"process_group": ["0", ""], "is_p2p": true, "profiling_name": "nccl:send 0->1", "state": "scheduled"}]})";
constexpr const char* kTrace =
    R"({"distributedInfo": {"rank": 1, "world_size": 2, "pg_config": [{"pg_name": "0", "ranks": [0, 1]}]}, "traceEvents": [
{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#3", "tid": 1, "ts": 10, "dur": 900},
{"ph": "X", "cat": "cpu_op", "name": "aten::linear", "tid": 1, "ts": 20, "dur": 30, "args": {"Input Dims": [[4, 8]]}},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 1, "ts": 25, "dur": 5, "args": {"correlation": 1}},
{"ph": "X", "cat": "kernel", "name": "gemm", "ts": 40, "dur": 400, "args": {"correlation": 1, "device": 0, "grid": [2, 1, 1]}},
{"ph": "X", "cat": "kernel", "name": "ncclKernel", "ts": 450, "dur": 300, "args": {"Collective name": "send", "Dst Rank": 0, "Process Group Name": "0"}}]})";

std::string pickled_dump() {
  using namespace std::string_literals;
  return "\x80\x02}q\x00(\x8c\x07"s + "entries]q\x01}(\x8c\x0dprocess_group\x8c\x01" +
         "0N\x86\x8c\x06seq_idK\x07\x8c\x07retired\x89uah\x01h\x00u."s;
}

/// As the dump of one rank, beside a sound one of another.
void flight_recorder(const std::string& bytes) {
  hang::Dumps dumps;
  dumps.add(0, hang::parse_dump(bytes).root());
  dumps.add(1, hang::parse_dump(kDump).root());
  record::RunRecord record;
  dumps.scene(3).store(record.probe(hang::kHangProbe));
  record::Diagnosis diagnosis;
  const bool hangs = !hang::add_hang(record, diagnosis).empty();
  require(hangs != diagnosis.findings.empty(), "a hang has a finding");
}

void trace(const std::string& bytes) {
  std::string_view rest = bytes;
  const import::RankTrace read = import::steps_of(import::parse_trace([&](std::span<char> buffer) {
    const std::size_t count = rest.copy(buffer.data(), buffer.size());
    rest.remove_prefix(count);
    return count;
  }));
  for (const auto& [number, step] : read.steps) {
    require(step.costs.step_seconds > 0 && std::isfinite(step.costs.step_seconds) &&
                step.costs.compute_seconds >= 0,
            "a step takes time");
  }
}

constexpr const char* kLog =
    R"(# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0
# Using devices
#  Rank  0 Group  0 Pid  11 on  a1 device  0 [0x07] NVIDIA H100
#  Rank  1 Group  0 Pid  12 on  a2 device  0 [0x07] NVIDIA H100
NCCL version 2.21.5+cuda12.4
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
0:     1048576        262144     float     sum      -1    50.00   20.97   20.97      0    50.00   20.97   20.97      0
a2: Test NCCL failure common.cu:958 'unhandled system error'
# Out of bounds values : 0 OK
)";
constexpr const char* kDlio =
    R"(model: {name: m, model_size_bytes: 1000, transformer: {hidden_size: 8, ffn_hidden_size: 8, vocab_size: 9}, num_layers: 2}
workflow: {train: true, checkpoint: true}
dataset: {data_folder: d, format: npz, num_files_train: 8, num_samples_per_file: 1, record_length_bytes: 1_000, record_length_bytes_stdev: 9}
reader: {batch_size: 4, read_threads: 2, prefetch_size: 2}
train: {computation_time: 0.5}
checkpoint: {steps_between_checkpoints: 5, layer_parameters: [1, 2]}
metric: {au: 0.9}
)";

std::string watch_part() {
  record::RunRecord part{.command = "watch", .settings = {{"tasks", std::int64_t{2}}, {"job", "7.0"}}};
  part.probe(watch::kJobProbe).tables["flows"] = record::to_table(std::vector{watch::FlowRow{.source = "a"}});
  return watch::encode_part(part);
}

}  // namespace

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all{
      {"quantities", {"1.5GiB", "250us", "24.6e9", "8%", "off"}, quantities},
      {"hosts", {"gpu[017-019,32],login1", "r[1-2]n[08-10]-ib"}, hosts},
      {"collectives",
       {"all_gather:100M:node:on:4,alltoall:1K:every-2,all_reduce:8:every-2-of-4",
        "operation=broadcast bytes=8 group=2"},
       collective_list},
      {"settings",
       {"timeout = 30s # c\n[run]\ndata = 'a b'\n",
        "batch_size: 2\nrun:\n  collectives:\n  - {operation: alltoall, bytes: 1K}\n"},
       [](const std::string& bytes) { options::parse_settings(text_of(bytes), "t"); }},
      {"expect",
       {"gpus = 8\n[h100]\nhosts = n[1-2]\nports = 8x400, 2\nmemory = 2T\ngemm_fp8 = 1.1 PFLOP/s\nlink_rate = "
        "45 GB/s\n"},
       [](const std::string& bytes) { health::parse_expectations(text_of(bytes), "t"); }},
      {"kernel_log",
       {"4,8,51,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=1\n SUBSYSTEM=pci\n3,9,52,-;nvidia-nvswitch0: SXid "
        "(PCI:0000:05:00.0): 20034, Fatal\n"},
       [](const std::string& bytes) { health::kernel_events(bytes, 1); }},
      {"dlio", {kDlio}, [](const std::string& bytes) { workload::parse_dlio(text_of(bytes), "t"); }},
      {"topology",
       {"SwitchName=a Nodes=n[1-2],\\\n n3\nSwitchName=top Switches=\"a\"\n",
        "BlockName=b Nodes=n[1-4]\nBlockSizes=4\n",
        "- topology: t\n  cluster_default: true\n  tree:\n    switches:\n    - {switch: a, nodes: 'n[1-2]'}\n  "
        "  - {switch: b, children: a}\n"},
       topology},
      {"pairs",
       {"source,target,GB/s\na,b,1.5\nb,\"a\",2e1\n",
        "\xef\xbb\xbfTitle\r\nsource;target;Gbit/s\r\na;b;1.234,5\r\n"},
       pairs},
      {"nccl_tests",
       {kLog},
       [](const std::string& bytes) { import::parse_nccl_tests_log(text_of(bytes), "t"); }},
      {"nccl_log",
       {"a:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] [send] via NET/IB/0/GDRDMA\na:1:2 [0] NCCL INFO "
        "NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0:10.0.0.1<0>\na:1:2 [0] NCCL INFO Using network IB\n"},
       nccl_log},
      {"ibnetdiscover",
       {"Ca\t1 \"H-0a\"\t\t# \"n1 mlx5_0\"\n[1](0a) \t\"S-0b\"[7]\t\t# lid 2 lmc 0 \"MF0;leaf1:MQM8700/U1\" "
        "lid 1 4xHDR\n"},
       [](const std::string& bytes) { site::parse_ibnetdiscover(text_of(bytes), "t"); }},
      {"tar", {labelled_picture(data::tar_format())}, shard<data::parse_tar>},
      {"tfrecord", {labelled_picture(data::tfrecord_format())}, shard<data::parse_tfrecord>},
      {"jsonl", {"\xef\xbb\xbf{\"a\": 1}\r\n\n[2]"}, shard<data::parse_jsonl>},
      {"object_page",
       {"<ListBucketResult><EncodingType>url</EncodingType><Contents><Key>a%20b</Key><Size>3</Size></"
        "Contents></ListBucketResult>"},
       [](const std::string& bytes) {
         if (!data::parse_page(bytes)) throw base::UsageError("no listing");
       }},
      {"volume", {stages::synthetic_volume(1, 512)}, volume},
      {"cgroups",
       {"0::/job/step\n30 24 0:26 / /none rw - cgroup2 cgroup2 rw\n31 24 0:27 /job /none rw - cgroup cgroup "
        "rw,cpu,cpuacct\n"},
       cgroups},
      {"flight_recorder", {kDump, pickled_dump()}, flight_recorder},
      {"trace", {kTrace}, trace},
      {"watch_part", {watch_part()}, [](const std::string& bytes) { watch::decode_part(bytes); }},
  };
  return all;
}

}  // namespace stallmap::fuzz
