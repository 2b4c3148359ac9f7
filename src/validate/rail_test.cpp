#include "validate/rail_test.hpp"

#include "validate/rounds.hpp"

namespace stallmap::validate {

void test_rail(Fabric& fabric, const Bench& bench) {
  RailTester tester{&fabric, &bench};
  screen_hosts(tester);
  retest_hosts(tester, false);
  load_uplinks(tester);
  retest_hosts(tester, true);
  retest_latencies(tester);
  if (check_leaves(tester)) load_uplinks(tester);
  retest_uplinks(tester);
  seek_slow_paths(tester);
}

void test_hosts(Fabric& fabric, const Bench& bench) {
  RailTester tester{&fabric, &bench};
  screen_hosts(tester);
  for (const bool alone : {false, true}) retest_hosts(tester, alone);
}

}  // namespace stallmap::validate
