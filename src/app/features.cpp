#include "app/program.hpp"
#include "collectives/links/links.hpp"
#include "collectives/peer/peer.hpp"
#include "collectives/sweep/sweep.hpp"
#include "compare/compare.hpp"
#include "gpu/gpu.hpp"
#include "import/import.hpp"
#include "io/bench/bench.hpp"
#include "io/dataset/dataset.hpp"
#include "io/meta/meta.hpp"
#include "plan/plan.hpp"
#include "prep/prep.hpp"
#include "report/report.hpp"
#include "run/run.hpp"
#include "site/site.hpp"
#include "validate/validate.hpp"
#include "whatif/whatif.hpp"

namespace stallmap::app {

session::Features features() {
  // In the order of the help.
  static const std::vector<session::Feature> table{
      run::feature(),       //
      validate::feature(),  //
      sweep::feature(),     //
      links::feature(),     //
      bench::feature(),     //
      meta::feature(),      //
      gpu::feature(),       //
      peer::feature(),      //
      prep::feature(),      //
      dataset::feature(),   //
      report::feature(),    //
      whatif::feature(),    //
      plan::feature(),      //
      compare::feature(),   //
      import::feature(),    //
      site::feature(),      //
  };
  return session::Features(table);
}

}  // namespace stallmap::app
