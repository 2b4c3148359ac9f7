#pragma once

#include <fmt/format.h>

#include <functional>

#include "collectives/peer/peer.hpp"
#include "collectives/peer/rows.hpp"
#include "record/inventory_rows.hpp"
#include "support/judging.hpp"

namespace stallmap::test {

/// A record of `peer`, made up. Rates are in GB/s, and a rate of 0 leaves a figure out.
class SyntheticCopies {
 public:
  using PairRate = std::function<double(int from, int to)>;

  SyntheticCopies(int nodes, int gpus_on_node) : gpus_on_node_(gpus_on_node) {
    record.command = "peer";
    record.status = record::run_status::kComplete;
    for (int number = 0; number < nodes * gpus_on_node; ++number) {
      peer::PeerGpuRow& gpu = gpus.emplace_back();
      gpu.gpu = gpu.rank = number;
      gpu.host = fmt::format("n{}", number / gpus_on_node);
      gpu.name = "H100";
      gpu.uuid = fmt::format("GPU-{}", number);
      gpu.pci_address = fmt::format("0000:{:02x}:00.0", number % gpus_on_node);
      gpu.numa_node = gpu.memory_numa_node = 0;
    }
    for (int from = 0; from < std::ssize(gpus); ++from) {
      for (int to = 0; to < std::ssize(gpus); ++to) {
        if (from != to && from / gpus_on_node_ == to / gpus_on_node_)
          paths.push_back({.gpu = from, .peer = to, .path = "ipc", .link = "NVSwitch"});
      }
    }
  }

  void add_pairs(const peer::CopyTest& test, const PairRate& rate) {
    for (const peer::PeerPathRow& path : paths) {
      const auto gpu = static_cast<int>(path.gpu);
      const auto peer = static_cast<int>(path.peer);
      add(gpu / gpus_on_node_ == peer / gpus_on_node_ ? "pairs" : "fabric", test, gpu, peer,
          test.operation == "read" ? rate(peer, gpu) : rate(gpu, peer));
    }
  }

  /// Reads and writes by copy engine.
  void add_pairs(const PairRate& rate) {
    for (const char* operation : {"write", "read"})
      add_pairs({.measure = "bandwidth",
                 .operation = operation,
                 .engine = "copy_engine",
                 .memory = "gpu",
                 .load = "alone"},
                rate);
  }

  void add_host(const std::string& probe, const peer::CopyTest& test, const std::function<double(int)>& rate) {
    for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) add(probe, test, gpu, -1, rate(gpu));
  }

  /// Pinned copies by copy engine, each way.
  void add_host(const std::function<double(int)>& rate) {
    for (const char* operation : {"write", "read"})
      add_host("host",
               {.measure = "bandwidth",
                .operation = operation,
                .engine = "copy_engine",
                .memory = "pinned",
                .load = "alone"},
               rate);
  }

  record::Diagnosis diagnose() {
    record.probe("paths").tables = {{"gpus", record::to_table(gpus)}, {"paths", record::to_table(paths)}};
    for (const auto& [probe, rows] : copies) {
      record.probe(probe).status = record::probe_status::kPassed;
      record.probe(probe).tables["copies"] = record::to_table(rows);
    }
    return test::diagnose(peer::feature(), record);
  }

  /// Each finding as "severity kind hosts device direction".
  std::vector<std::string> findings() {
    std::vector<std::string> lines;
    for (const record::Finding& finding : diagnose().findings) {
      std::string line = name_of(finding.severity) + " " + finding.kind;
      for (const std::string& host : finding.hosts) line += " " + host;
      for (const std::string& part : {finding.device, finding.direction})
        line += part.empty() ? "" : " " + part;
      lines.push_back(line);
    }
    return lines;
  }

  record::RunRecord record;
  std::vector<peer::PeerGpuRow> gpus;
  std::vector<peer::PeerPathRow> paths;
  std::map<std::string, std::vector<peer::CopyRow>> copies;

 private:
  void add(const std::string& probe, const peer::CopyTest& test, int gpu, int peer, double rate) {
    if (!(rate > 0)) return;
    peer::CopyRow& row = copies[probe].emplace_back();
    static_cast<peer::CopyTest&>(row) = test;
    row.gpu = gpu;
    row.peer = peer;
    row.bytes = 1'000'000'000;
    row.samples = row.operations = 3;
    row.seconds = row.least_seconds = row.most_seconds = 1 / rate;
  }

  int gpus_on_node_;
};

}  // namespace stallmap::test
