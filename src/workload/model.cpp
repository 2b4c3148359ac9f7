#include "workload/model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "collectives/transport/traffic_plan.hpp"
#include "workload/options.hpp"

namespace stallmap::workload {
namespace {

using base::Collective;
using transport::Grouping;
using transport::StepCollective;

constexpr double kBytesPerNumber = 2;
constexpr double kFlopsPerSecond = 400e12;
constexpr double kMostCalls = 10'000;

double parse_parameters(std::string text) {
  if (text.ends_with('B') || text.ends_with('b')) text.back() = 'G';
  const double count = base::parse_amount(text);
  if (count < 1e4)
    throw base::UsageError(
        fmt::format("{} parameters are too few for a transformer; write 7 billion as 7B", count));
  return count;
}

/// Ranks are laid out as in Megatron-LM: tensor groups of neighbours, then their copies, then the stages.
struct Model {
  Model(const options::Settings& settings, int job_ranks) : ranks(job_ranks) {
    const auto count = [&](const char* name, std::int64_t otherwise) {
      return static_cast<int>(settings.integer(name, 1, 10'000'000).value_or(otherwise));
    };
    parameters = settings.parsed("parameters", parse_parameters).value();
    // A dense layer has 12 h^2 parameters, and common models have a layer for each 128 of h.
    layers = count("layers", std::max<std::int64_t>(std::llround(std::cbrt(parameters / 12 / 128 / 128)), 1));
    hidden = count("hidden-size", std::max<std::int64_t>(std::llround(std::sqrt(parameters / 12 / layers)), 1));
    sequence = count("sequence-length", 2048);
    tensor = count("tensor-parallel", 1);
    stages = count("pipeline-parallel", 1);
    experts = count("expert-parallel", 1);
    experts_per_token = count("experts-per-token", 2);
    interleave = count("interleave", 1);
    sharding = settings.choice("sharding", {"none", "optimizer", "full"}).value_or(0);
    if (interleave > 1 && stages == 1) throw base::UsageError("--interleave needs --pipeline-parallel");
    const std::int64_t in_copy = std::int64_t{tensor} * stages;
    if (ranks % in_copy != 0) {
      throw base::UsageError(fmt::format(
          "--tensor-parallel {} and --pipeline-parallel {} need a multiple of {} ranks, and the job has {}",
          tensor, stages, in_copy, ranks));
    }
    copies = ranks / static_cast<int>(in_copy);
    if (ranks / stages % experts != 0)
      throw base::UsageError(fmt::format("--expert-parallel {} does not divide the {} of a stage", experts,
                                         base::counted(static_cast<std::size_t>(ranks / stages), "rank")));
    if (experts > 1 && !(settings.has("layers") && settings.has("hidden-size")))
      throw base::UsageError(
          "--expert-parallel needs --layers and --hidden-size, since experts hide them in --parameters");
    if (layers < std::int64_t{stages} * interleave)
      throw base::UsageError(fmt::format("{} stages need a layer each, and the model has only {}",
                                         std::int64_t{stages} * interleave, layers));
    samples = static_cast<double>(settings.integer("batch-size", 1, kLargestBatch).value() * in_copy);
    micro_batches =
        count("micro-batches", stages > 1 ? std::min<std::int64_t>(std::llround(samples), 10'000'000) : 1);
    if (micro_batches > samples) {
      throw base::UsageError(
          fmt::format("--micro-batches {} is more than the {} that a copy of the model has in a step: "
                      "--batch-size, times its {}",
                      micro_batches, base::counted(static_cast<std::size_t>(samples), "sample"),
                      base::counted(static_cast<std::size_t>(in_copy), "rank")));
    }
  }

  /// A token passes through attention, and through some experts that are each as large as a dense layer's rest.
  [[nodiscard]] double active_parameters() const {
    return experts > 1 ? std::min(parameters, (4 + 8.0 * experts_per_token) * hidden * hidden * layers)
                       : parameters;
  }

  [[nodiscard]] std::vector<StepCollective> collectives() const {
    std::vector<StepCollective> list;
    const auto add = [&](Collective collective, double bytes, Grouping group, bool overlap, double calls) {
      const double count = std::clamp(std::round(calls), 1.0, kMostCalls);
      if (bytes * calls / count > 1e15) throw base::UsageError("--parameters: the model is too large");
      list.push_back({collective, static_cast<base::Bytes>(std::max(bytes * calls / count, 4.0)), group,
                      overlap, static_cast<std::size_t>(count)});
    };
    const double own_layers = static_cast<double>(layers) / stages;
    const double activations = samples / micro_batches * sequence * hidden * kBytesPerNumber;
    // After attention and after the feed-forward part, in each pass.
    if (tensor > 1)
      add(Collective::all_reduce, activations, {Grouping::Kind::neighbours, tensor}, false,
          4 * own_layers * micro_batches);
    if (experts > 1)
      add(Collective::alltoall, activations * experts_per_token / tensor, {Grouping::Kind::neighbours, experts},
          false, 4 * own_layers * micro_batches);
    if (stages > 1)
      add(Collective::sendrecv, activations / tensor, {Grouping::Kind::stride, ranks / stages}, false,
          2.0 * micro_batches * interleave);

    const double dense = experts > 1 ? std::min(parameters, 4.0 * hidden * hidden * layers) : parameters;
    // The ranks of a stage that hold the same weights.
    const auto share_weights = [&](double count, int apart) {
      const int holders = ranks / stages / apart;
      if (holders < 2 || count <= 0) return;
      const double bytes = count / stages / apart * kBytesPerNumber;
      const Grouping group = holders == ranks
                                 ? Grouping{}
                                 : Grouping{Grouping::Kind::stride, apart, stages > 1 ? ranks / stages : 0};
      if (sharding == 0) return add(Collective::all_reduce, bytes, group, true, 1);
      const double pieces = sharding == 2 ? own_layers : 1;
      // FSDP gathers and scatters for each micro-batch, but in a pipeline it keeps the weights for the step.
      const double calls = pieces * (sharding == 2 && stages == 1 ? micro_batches : 1);
      add(Collective::all_gather, bytes / pieces, group, true, sharding == 2 ? 2 * calls : 1);
      add(Collective::reduce_scatter, bytes / pieces, group, true, calls);
    };
    share_weights(dense, tensor);
    share_weights(parameters - dense, experts);
    // The gradient's norm.
    if (copies < 2) add(Collective::all_reduce, 4, {}, false, 1);
    return list;
  }

  int ranks;
  double parameters = 0;
  int layers = 1;
  int hidden = 1;
  int sequence = 1;
  int tensor = 1;
  int stages = 1;
  int experts = 1;
  int experts_per_token = 1;
  int interleave = 1;
  int copies = 1;
  int micro_batches = 1;
  double samples = 1;  ///< of one copy, in a step
  std::size_t sharding = 0;
};

}  // namespace

options::OptionGroup model_options() {
  return {"A transformer model",
          {{"parameters", "NUMBER",
            "Model a transformer with this many parameters, experts included, as in 7e9 or 7B. The collectives "
            "and the step time then follow from the model, and the default workload is llm."},
           {"layers", "N",
            "Give the model this many layers. Default: as many as common dense models of its size have."},
           {"hidden-size", "N",
            "Give the model this hidden size. Default: what follows from the parameters and the layers."},
           {"sequence-length", "N", "Put this many tokens in a sample. Default 2048."},
           {"tensor-parallel", "N", "Split each layer over this many neighbouring ranks. Default 1."},
           {"pipeline-parallel", "N", "Split the layers into this many pipeline stages. Default 1."},
           {"micro-batches", "N",
            "Split each step into this many micro-batches. Default: one for each sample if there are pipeline "
            "stages, and otherwise 1."},
           {"interleave", "N", "Give each rank this many virtual pipeline stages. Default 1."},
           {"expert-parallel", "N",
            "Spread each layer's experts over this many neighbouring ranks. It needs --layers and "
            "--hidden-size. Default 1."},
           {"experts-per-token", "N", "Send each token to this many experts. Default 2."},
           {"sharding", "none|optimizer|full",
            "Choose what the data-parallel copies of the model split between them: none as in DDP, optimizer "
            "as in ZeRO-1, or full as in FSDP. Default none."},
           {"bubble", "RATIO",
            "Keep each GPU idle for this many times its compute, as a pipeline's bubble does. It also works "
            "without --parameters. Default: what follows from the stages and micro-batches."}}};
}

void derive_from_model(options::Settings& settings, int ranks, record::Attributes& stored) {
  for (const options::Option& option : model_options().options) {
    if (!settings.has("parameters") && settings.has(option.name) && option.name != "bubble" &&
        option.name != "sequence-length")
      throw base::UsageError(options::needs(settings.all().at(option.name), "parameters"));
  }
  if (!settings.has("parameters")) return;
  const Model model(settings, ranks);
  const auto derive = [&](const char* name, const std::string& value) {
    settings.add({{name, value, "--parameters"}});
  };
  if (!settings.has("collectives")) derive("collectives", transport::to_text(model.collectives()));
  if (!settings.has("bubble") && model.stages > 1)
    derive("bubble", fmt::format("{:.6f}", (model.stages - 1.0) / model.micro_batches / model.interleave));
  stored.insert({{"parameters", model.parameters},
                 {"layers", std::int64_t{model.layers}},
                 {"hidden_size", std::int64_t{model.hidden}},
                 {"micro_batches", std::int64_t{model.micro_batches}}});
  if (settings.has("step-time")) return;
  const double flops =
      6 * model.active_parameters() * model.sequence * model.samples / model.tensor / model.stages;
  derive("step-time", fmt::format("{:.3f}us", std::max(1e6 * flops / kFlopsPerSecond, 1.0)));
  const std::string before = record::text_of(stored, "workload_assumed");
  stored["workload_assumed"] = before + (before.empty() ? "" : "\n") +
                               "--step-time: 6 operations for each parameter and token, at 400 TFLOP/s";
}

}  // namespace stallmap::workload
