#include "validate/rail_test.hpp"

#include "validate/rounds.hpp"

namespace stallmap::validate {

void test_rail(Fabric& fabric, const Bench& bench) {
  RailTester tester{&fabric, &bench};
  screen_hosts(tester);
  retest_hosts(tester, false);
  load_uplinks(tester);
  retest_hosts(tester, true);
  if (check_leaves(tester)) load_uplinks(tester);
  retest_uplinks(tester);
  seek_slow_paths(tester);
}

}  // namespace stallmap::validate
