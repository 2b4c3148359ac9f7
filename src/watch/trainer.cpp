#include "watch/trainer.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/collective.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "collectives/transport/log_tap.hpp"

namespace stallmap::watch {
namespace {

constexpr std::array kLookColumns{&Costs::looks_in_read, &Costs::looks_in_open, &Costs::looks_in_socket,
                                  &Costs::looks_elsewhere};
constexpr std::size_t kMostLogBytes = 64 * base::kMiB;

double unix_time() {
  return base::Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void read_loader(const nlohmann::json& loader, TrainerRow& row) {
  for (const auto& [name, member] : {std::pair("kind", &TrainerRow::loader),
                                     {"dataset", &TrainerRow::dataset},
                                     {"data", &TrainerRow::data},
                                     {"start_method", &TrainerRow::start_method}})
    row.*member = loader.value(name, "");
  for (const auto& [name, member] : {std::pair("batch_size", &TrainerRow::batch_size),
                                     {"num_workers", &TrainerRow::num_workers},
                                     {"prefetch_factor", &TrainerRow::prefetch_factor},
                                     {"persistent_workers", &TrainerRow::persistent_workers},
                                     {"pin_memory", &TrainerRow::pin_memory}})
    row.*member = loader.value(name, std::int64_t{0});
}

}  // namespace

Trainer::Trainer(const std::string& path) : path_(path), channel_(path) {
  read_facts();
}

Trainer::~Trainer() {
  remove_channel(path_);
}

void Trainer::place(std::int64_t rank, std::int64_t ranks_in_job) {
  row.rank = binding.rank = rank;
  log_.emplace(rank, ranks_in_job);
  most_exchanges_ = std::min(attribution::kMostExchanges / ranks_in_job, Channel::kExchangeCapacity / 4);
}

void Trainer::read_facts() {
  const auto text = base::read_start(path_ + ".json", base::kMiB);
  if (!text && log_) return;
  const auto facts = nlohmann::json::parse(text.value_or(""));
  columns_.clear();
  for (const std::string name : facts.at("columns")) {
    const auto known =
        std::ranges::find_if(Costs::columns(), [&](const auto& column) { return column.name == name; });
    columns_.push_back(known != Costs::columns().end() ? known->member : nullptr);
  }
  if (!log_) {
    row.rank = facts.value("rank", std::int64_t{0});
    row.world_size = facts.value("world_size", std::int64_t{0});
  }
  row.started = facts.at("started");
  row.device = facts.at("device");
  row.torch = facts.at("torch");
  row.python = facts.at("python");
  row.parameters = facts.at("parameters");
  read_loader(facts.at("loader"), row);
  const auto buckets = facts.at("bucket_bytes").get<std::vector<std::int64_t>>();
  row.buckets = std::ssize(buckets);
  row.gradient_bytes = std::accumulate(buckets.begin(), buckets.end(), std::int64_t{0});
  row.first_bucket_bytes = buckets.empty() ? 0 : buckets.front();
  row.last_bucket_bytes = buckets.empty() ? 0 : buckets.back();
  facts.at("cpus").get_to(cpus);
  const std::string listed = base::rank_list(cpus);
  binding.cpu_list = listed.substr(listed.find(' ') + 1);
  binding.cores = -1;
  binding.gpu_name = facts.at("gpu").value("name", "");
  binding.gpu_uuid = facts.at("gpu").value("uuid", "");
  binding.gpu_pci_address = facts.at("gpu").value("pci_address", "");
  groups.clear();
  for (const auto& group : facts.at("groups")) {
    groups.push_back({.name = group.at("name"),
                      .backend = group.at("backend"),
                      .size = group.at("size"),
                      .ranks = group.at("ranks")});
  }
  facts.at("call_groups").get_to(call_groups_);
  facts.at("call_operations").get_to(call_operations_);
  meeting_place = facts.at("meeting_place");
  nccl_log_ = facts.at("nccl_log");
  nccl_mark_ = facts.at("nccl_mark");
}

std::int64_t Trainer::read_steps() {
  const std::int64_t before = row.steps;
  const std::int64_t written = channel_.count(Channel::kRows);
  const std::int64_t first = std::max(before, written - static_cast<std::int64_t>(Channel::kStepCapacity));
  row.dropped += first - before;
  for (std::int64_t step = first; step < written; ++step) {
    const std::size_t start =
        Channel::kHeader + static_cast<std::size_t>(step) % Channel::kStepCapacity * (columns_.size() + 2);
    // The writer goes forwards, so a row that is whole at its end first and at its start last was whole
    // throughout.
    const bool begun = channel_.count(start + columns_.size() + 1) == step;
    Costs costs;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      if (columns_[column] != nullptr) costs.*columns_[column] = channel_.at(start + 1 + column);
    }
    if (!begun || channel_.count(start) != step) {
      ++row.dropped;
      continue;
    }
    for (std::size_t kind = 0; step + 1 == written && kind < looks_.size(); ++kind) {
      const double total = channel_.at(Channel::kLooks + kind);
      costs.*kLookColumns.at(kind) = total - std::exchange(looks_.at(kind), total);
    }
    log_.value().add(step, costs);
  }
  if (written <= before) return 0;
  row.steps = written;
  read_exchanges();
  row.last_step_at = unix_time();
  return written - before;
}

/// A step's are written just before the step itself.
void Trainer::read_exchanges() {
  if (!exchange_channel_ && ::access((path_ + ".exchanges").c_str(), F_OK) != 0) return;
  const Channel& ring =
      exchange_channel_ ? *exchange_channel_ : exchange_channel_.emplace(path_ + ".exchanges");
  const auto place_of = [](std::int64_t number) {
    return Channel::kHeader +
           static_cast<std::size_t>(number % Channel::kExchangeCapacity) * Channel::kExchangeColumns;
  };
  const auto name = [&](const std::vector<std::string>& names, std::int64_t number) {
    if (number >= std::ssize(names)) read_facts();
    return number < std::ssize(names) ? names[static_cast<std::size_t>(number)] : "";
  };
  const std::int64_t written = ring.count(Channel::kRows);
  // A step that has lost some matches no other rank's, and is left out for that.
  exchanges_read_ = std::max(exchanges_read_, written - Channel::kExchangeCapacity * 3 / 4);
  while (exchanges_read_ < written && ring.count(place_of(exchanges_read_)) < row.steps) {
    const std::int64_t step = ring.count(place_of(exchanges_read_));
    std::vector<attribution::ExchangeRow>& rows = exchanges_.emplace_back();
    for (; exchanges_read_ < written && ring.count(place_of(exchanges_read_)) == step; ++exchanges_read_) {
      const std::size_t at = place_of(exchanges_read_);
      rows.push_back({.rank = row.rank,
                      .step = step,
                      .group = name(call_groups_, ring.count(at + 1)),
                      .operation = base::operation_name(name(call_operations_, ring.count(at + 2))),
                      .peer = ring.at(at + 3) < 0 ? -1 : ring.count(at + 3),
                      .bytes = ring.count(at + 4),
                      .in_forward = ring.count(at + 5),
                      .posted_at = ring.at(at + 6),
                      .posted_compute = ring.at(at + 7),
                      .wait_from = ring.at(at + 8),
                      .wait_until = ring.at(at + 9),
                      .waited_compute = ring.at(at + 10)});
    }
    attribution::condense(rows);
  }
  constexpr std::size_t kMostSteps = 128;
  std::int64_t kept = 0;
  for (const auto& rows : exchanges_) kept += std::ssize(rows);
  for (; kept > most_exchanges_ || exchanges_.size() > kMostSteps; exchanges_.pop_front())
    kept -= std::ssize(exchanges_.front());
}

std::vector<attribution::ExchangeRow> Trainer::latest_exchanges() const {
  std::vector<attribution::ExchangeRow> all;
  for (const auto& rows : exchanges_) all.insert(all.end(), rows.begin(), rows.end());
  return all;
}

std::vector<CallRow> Trainer::latest_calls(std::size_t most) const {
  const auto name = [](const std::vector<std::string>& names, std::int64_t number) {
    return number < std::ssize(names) ? names[static_cast<std::size_t>(number)] : "";
  };
  const std::size_t ring = Channel::kHeader + Channel::kStepCapacity * (columns_.size() + 2);
  const auto written = static_cast<std::size_t>(channel_.count(Channel::kCalls));
  std::vector<CallRow> calls;
  // The older half may be overwritten meanwhile.
  for (std::size_t call = written - std::min({written, most, Channel::kCallCapacity / 2}); call < written;
       ++call) {
    const std::size_t at = ring + call % Channel::kCallCapacity * Channel::kCallColumns;
    calls.push_back({.rank = row.rank,
                     .step = channel_.count(at),
                     .group = name(call_groups_, channel_.count(at + 1)),
                     .sequence = channel_.count(at + 2),
                     .operation = name(call_operations_, channel_.count(at + 3)),
                     .bytes = channel_.count(at + 4)});
  }
  return calls;
}

void Trainer::read_nccl_log() {
  // A log that goes to a terminal or a pipe is the user's to read.
  struct stat status {};
  if (nccl_log_.starts_with("/dev/std") || ::stat(nccl_log_.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return;
  const base::FileDescriptor file(nccl_log_, O_RDONLY);
  if (!transport) transport = {.rank = row.rank};
  const std::size_t end = std::min(static_cast<std::size_t>(status.st_size), kMostLogBytes);
  if (end <= nccl_log_read_) return;
  std::string text(end - nccl_log_read_, '\0');
  const ssize_t got = ::pread(file.get(), text.data(), text.size(), static_cast<off_t>(nccl_log_read_));
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  text.resize(text.rfind('\n') + 1);
  nccl_log_read_ += text.size();
  for (const std::string& line : base::split(text, '\n')) {
    if (line.find(nccl_mark_) != std::string::npos) transport::read_nccl_log_line(line, *transport);
  }
}

}  // namespace stallmap::watch
