#include "base/files.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/shared_library.hpp"
#include "support/errors.hpp"
#include "support/scoped_variable.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::base {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

TEST(Files, ANewFileNeverReplacesAnOldOne) {
  const test::TempFolder folder;
  EXPECT_EQ(write_new_file(folder / "file", "one"), 0);
  EXPECT_EQ(write_new_file(folder / "file", "two"), EEXIST);
  EXPECT_EQ(test::read_file(folder / "file"), "one");
}

TEST(Files, ReadStartKeepsToItsLimitAndNeverBlocks) {
  const test::TempFolder folder;
  const std::string path = folder.write("file", " abc\n");
  EXPECT_EQ(read_start(path, 3), " ab");
  EXPECT_EQ(read_start(path, 99), " abc\n");
  EXPECT_EQ(read_kernel_file(path), "abc");
  EXPECT_EQ(read_start(folder / "absent", 8), std::nullopt);
  EXPECT_EQ(read_start(folder.path(), 8), std::nullopt);
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(read_start(folder / "pipe", 8), "");
}

TEST(Files, AnEmptyVariableCountsAsUnset) {
  const test::ScopedVariable empty("STALLMAP_TEST_EMPTY", "");
  const test::ScopedVariable full("STALLMAP_TEST_FULL", "x");
  EXPECT_EQ(environment_variable("STALLMAP_TEST_EMPTY"), std::nullopt);
  EXPECT_EQ(environment_variable("STALLMAP_TEST_FULL"), "x");
}

TEST(SharedLibrary, BindsSymbolsAndExplainsWhatIsMissing) {
  const SharedLibrary library("libm.so.6", "");
  double (*root)(double) = nullptr;
  library.bind(root, "sqrt");
  EXPECT_EQ(root(9), 3);
  EXPECT_THAT(library.path(), EndsWith("/libm.so.6"));
  EXPECT_THAT(test::usage_error([&] { library.bind(root, "absent"); }), HasSubstr("has no absent"));
  EXPECT_THAT(test::usage_error([] { return SharedLibrary("libabsent.so.1", "install it"); }),
              EndsWith("; install it"));
}

}  // namespace
}  // namespace stallmap::base
