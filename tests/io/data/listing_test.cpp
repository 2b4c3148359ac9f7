#include "io/data/listing.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "support/errors.hpp"
#include "support/ordinary_user.hpp"
#include "support/temp_folder.hpp"

namespace stallmap::data {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class ListingTest : public testing::Test {
 protected:
  std::multiset<std::string> list(const ListingLimits& limits = {}, std::uint64_t seed = 1) {
    const Listing listing = list_tree(folder.path(), limits, seed, skipped);
    complete = listing.complete;
    const FileList sent(listing.files.joined());
    std::multiset<std::string> names;
    for (std::size_t file = 0; file < sent.size(); ++file) names.emplace(sent[file]);
    return names;
  }
  static std::string refusal(const std::string& path) {
    return test::usage_error([&] { check_data_folder(path); });
  }
  test::TempFolder folder;
  record::SkipLog skipped;
  bool complete = false;
};

TEST_F(ListingTest, ALimitLeavesSomeOfEachSiblingFolder) {
  folder.write("first", "");
  for (const char* place : {"images", "labels"}) fs::create_directory(folder.path() + "/" + place);
  for (int file = 0; file < 3000; ++file) {
    for (const char* place : {"/images/", "/labels/"})
      fs::create_hard_link(folder.path() + "/first", folder.path() + place + std::to_string(file));
  }
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const std::multiset<std::string> names = list({.most_files = 3000}, seed);
    EXPECT_THAT(names, testing::Contains(testing::StartsWith("images/")));
    EXPECT_THAT(names, testing::Contains(testing::StartsWith("labels/")));
  }
}

TEST_F(ListingTest, FindsFilesOfAnyNameAtAnyDepth) {
  for (const char* name : {"top", "a/b/c/deep", "a/new\nline \xe9"}) folder.write(name, "");
  EXPECT_THAT(list(), ElementsAre("a/b/c/deep", "a/new\nline \xe9", "top"));
  EXPECT_TRUE(complete);
  EXPECT_THAT(skipped.totals(), ElementsAre());
}

TEST_F(ListingTest, FollowsLinksButNotRoundALoop) {
  const test::TempFolder elsewhere;
  fs::create_symlink(elsewhere.write("far", ""), folder / "file_link");
  fs::create_symlink(elsewhere.path(), folder / "folder_link");
  folder.write("a/near", "");
  fs::create_symlink("..", folder / "a/up");
  fs::create_symlink("absent", folder / "dangling");
  fs::create_symlink("self", folder / "self");
  EXPECT_THAT(list(), ElementsAre("a/near", "file_link", "folder_link/far"));
  EXPECT_THAT(skipped.totals(), ElementsAre(FieldsAre("broken link", 2, "dangling"),
                                            FieldsAre("link to a folder already listed", 1, "a/up/")));
}

TEST_F(ListingTest, CountsHiddenAndSpecialEntries) {
  for (const char* name : {"seen", "._seen", ".git/config"}) folder.write(name, "");
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(list(), ElementsAre("seen"));
  EXPECT_THAT(skipped.totals(),
              ElementsAre(FieldsAre("hidden", 2, "._seen"), FieldsAre("not a regular file", 1, "pipe")));
}

TEST_F(ListingTest, AnUnreadableFolderIsSkippedOrRefused) {
  folder.write("seen", "");
  fs::create_directory(folder / "closed");
  fs::permissions(folder / "closed", fs::perms::none);
  test::as_ordinary_user([&] {
    EXPECT_THAT(list(), ElementsAre("seen"));
    EXPECT_THAT(refusal(folder / "closed"), HasSubstr("cannot be read: Permission denied"));
  });
  fs::permissions(folder / "closed", fs::perms::owner_all);
  EXPECT_THAT(skipped.totals(), ElementsAre(FieldsAre("unreadable folder", 1, "closed/")));
}

TEST_F(ListingTest, ALimitGivesARandomPart) {
  for (int file = 0; file < 20; ++file) folder.write(std::to_string(file) + "/sample", "");
  const auto part = list({.most_files = 5}, 1);
  EXPECT_EQ(part.size(), 5);
  EXPECT_FALSE(complete);
  EXPECT_EQ(list({.most_files = 5}, 1), part);
  EXPECT_NE(list({.most_files = 5}, 2), part);
  EXPECT_EQ(list({.most_files = 20}).size(), 20);
  EXPECT_TRUE(complete);
}

TEST_F(ListingTest, OutOfTimeItStillFindsAFile) {
  for (const char* name : {"a/b/1", "a/b/2"}) folder.write(name, "");
  EXPECT_EQ(list({.out_of_time = [] { return true; }}).size(), 1);
  EXPECT_FALSE(complete);
}

TEST_F(ListingTest, NamesWhatIsWrongWithTheFolder) {
  EXPECT_NO_THROW(check_data_folder(folder.path()));
  EXPECT_THAT(refusal(folder / "absent"), HasSubstr("absent does not exist"));
  EXPECT_THAT(refusal(folder.write("file", "")), HasSubstr("is a file"));
}

}  // namespace
}  // namespace stallmap::data
