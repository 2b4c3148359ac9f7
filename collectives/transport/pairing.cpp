#include "collectives/transport/pairing.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace stallmap::transport {

int round_count(int nodes) {
  return nodes < 2 ? 0 : nodes - 1 + nodes % 2;
}

int partner_in(int round, int node, int nodes) {
  if (round < 0) {
    const int neighbour = (node + round) % 2 == 0 ? node + 1 : node - 1;
    return neighbour < nodes ? neighbour : -1;
  }
  // Nodes whose numbers add up to twice the round's meet. The one that would meet itself takes the last node.
  const int circle = round_count(nodes);
  if (node == circle) return round;
  if (node == round) return circle < nodes ? circle : -1;
  return (2 * round - node + circle) % circle;
}

std::vector<int> spread_rounds(int nodes) {
  const int count = round_count(nodes);
  // Steps of the golden ratio fill a circle most evenly.
  int stride = std::max(static_cast<int>(0.382 * count), 1);
  while (count > 0 && std::gcd(stride, count) != 1) ++stride;
  std::vector<int> rounds;
  for (int round = 0; std::ssize(rounds) < count; round = (round + stride) % count) rounds.push_back(round);
  return rounds;
}

std::vector<int> sparse_rounds(int nodes) {
  std::vector<int> rounds = spread_rounds(nodes);
  const auto far = static_cast<std::size_t>(std::bit_width(static_cast<unsigned>(nodes)));
  if (rounds.size() <= far + 2) return rounds;
  rounds.resize(far);
  rounds.insert(rounds.begin() + 1, {-1, -2});
  return rounds;
}

}  // namespace stallmap::transport
