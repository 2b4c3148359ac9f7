#include "world/exchange.hpp"

#include <algorithm>

#include "world/tags.hpp"

namespace stallmap::world {

Route Route::balanced(int rank, int size) {
  constexpr int kFanOut = 32;
  Route route;
  if (rank > 0) route.parent = (rank - 1) / kFanOut;
  for (int child = rank * kFanOut + 1; child < std::min(size, (rank + 1) * kFanOut + 1); ++child) {
    route.children.push_back(child);
  }
  return route;
}

Exchange::Exchange(Messenger& messenger, Route route, unsigned number, std::string value, Rule rule)
    : messenger_(&messenger),
      route_(std::move(route)),
      up_tag_(tag::kFirstExchange + 2 * static_cast<int>(number % tag::kExchanges)),
      down_tag_(up_tag_ + 1),
      value_(std::move(value)),
      rule_(std::move(rule)) {}

base::Poll Exchange::poll() {
  base::Poll poll;
  while (advance()) poll.advanced = true;
  poll.done = stage_ == Stage::done;
  return poll;
}

bool Exchange::advance() {
  switch (stage_) {
    case Stage::collecting:
      if (children_heard_ < route_.children.size()) {
        const auto message = messenger_->receive(up_tag_);
        if (!message) return false;
        if (rule_.combine) rule_.combine(value_, message->body);
        ++children_heard_;
      } else if (route_.parent < 0) {
        pass_down();
      } else {
        messenger_->send(route_.parent, up_tag_, std::move(value_));
        stage_ = Stage::awaiting_result;
      }
      return true;
    case Stage::awaiting_result:
      if (auto message = messenger_->receive(down_tag_)) {
        value_ = std::move(message->body);
        pass_down();
        return true;
      }
      return false;
    case Stage::sending:
      // A long message moves only while its sender calls MPI, which it may not do again for a while.
      if (messenger_->flushed()) stage_ = Stage::done;
      return false;
    case Stage::done:
      break;
  }
  return false;
}

void Exchange::pass_down() {
  for (const int child : route_.children) messenger_->send(child, down_tag_, rule_.share_result ? value_ : "");
  stage_ = Stage::sending;
}

}  // namespace stallmap::world
