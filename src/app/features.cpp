#include "app/program.hpp"
#include "every_feature.inc"

namespace stallmap::app {

session::Features features() {
  // In the order of the help.
  static const std::vector<session::Feature> table{
      watch::feature(),     //
      run::feature(),       //
      validate::feature(),  //
      check::feature(),     //
      sweep::feature(),     //
      links::feature(),     //
      bench::feature(),     //
      meta::feature(),      //
      gpu::feature(),       //
      peer::feature(),      //
      prep::feature(),      //
      dataset::feature(),   //
      report::feature(),    //
      html::feature(),      //
      whatif::feature(),    //
      plan::feature(),      //
      compare::feature(),   //
      import::feature(),    //
      site::feature(),      //
  };
  return session::Features(table);
}

}  // namespace stallmap::app
