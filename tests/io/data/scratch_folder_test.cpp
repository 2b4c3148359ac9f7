#include "io/data/scratch_folder.hpp"

#include <gmock/gmock.h>

#include "support/errors.hpp"
#include "support/scoped_variable.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::data {
namespace {

TEST(ScratchFolder, CleansUpAfterItself) {
  const test::TempFolder parent;
  const test::ScopedVariable place("TMPDIR", parent.path());
  {
    ScratchFolder scratch;
    scratch.add("a.jpg", "bytes");
    EXPECT_THAT(scratch.path(), testing::StartsWith(parent / "stallmap-"));
    EXPECT_EQ(test::read_file(scratch.path() + "/a.jpg"), "bytes");
  }
  EXPECT_THAT(base::names_in(parent.path()), testing::IsEmpty());
}

TEST(ScratchFolder, RemovesOnlyWhatItWrote) {
  const test::TempFolder parent;
  const test::ScopedVariable place("TMPDIR", parent.path());
  std::string path;
  {
    ScratchFolder scratch;
    path = scratch.path();
    scratch.add("ours", "");
    ASSERT_EQ(base::write_new_file(path + "/theirs", ""), 0);
  }
  EXPECT_THAT(base::names_in(path), testing::ElementsAre("theirs"));
}

TEST(ScratchFolder, NamesTheCureWhenItCannotBeMade) {
  const test::TempFolder parent;
  const test::ScopedVariable place("TMPDIR", parent / "absent");
  EXPECT_THAT(test::usage_error([] { const ScratchFolder scratch; }), testing::HasSubstr("set TMPDIR"));
}

}  // namespace
}  // namespace stallmap::data
