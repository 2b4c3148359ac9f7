#include "world/signals.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

namespace stallmap::world {
namespace {

constexpr std::array<std::pair<int, const char*>, 5> kStopSignals{
    {{SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGHUP, "SIGHUP"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}}};

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a handler's only way out
std::atomic<int> arrived = 0;

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

std::optional<std::string> signal_name(int caught) {
  for (const auto& [number, name] : kStopSignals) {
    if (number == caught) return name;
  }
  return std::nullopt;
}

bool ignored(int number) {
  struct sigaction action {};
  return ::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void catch_stop_signals() {
  for (const auto& [number, name] : kStopSignals) {
    if (number == SIGHUP && ignored(number)) continue;  // nohup
    handle(number, [](int caught) { arrived = caught; });
  }
  handle(SIGPIPE, SIG_IGN);
  handle(SIGXFSZ, SIG_IGN);
}

std::optional<std::string> take_stop_signal() {
  return signal_name(arrived.exchange(0));
}

std::optional<std::string> pending_stop_signal() {
  return signal_name(arrived);
}

}  // namespace stallmap::world
