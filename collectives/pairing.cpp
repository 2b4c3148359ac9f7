#include "collectives/pairing.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace stallmap::collectives {

int round_count(int nodes) {
  return nodes < 2 ? 0 : nodes - 1 + nodes % 2;
}

int partner_in(int round, int node, int nodes) {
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

int sparse_round_count(int nodes) {
  return std::min(round_count(nodes), 1 + static_cast<int>(std::bit_width(static_cast<unsigned>(nodes))));
}

}  // namespace stallmap::collectives
