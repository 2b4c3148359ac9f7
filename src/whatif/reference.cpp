#include "attribution/rows.hpp"
#include "whatif/whatif.hpp"

namespace stallmap::whatif {

void add_reference(record::Reference& reference) {
  reference.add_table<attribution::ScenarioRow>("what_if");
  reference.add_table<attribution::LeastRow>("least");
}

}  // namespace stallmap::whatif
