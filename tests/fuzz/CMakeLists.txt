stallmap_test_program(properties_test SOURCES parsers.cpp properties_test.cpp LIBRARIES stallmap_app GTest::gmock_main)
add_test(NAME properties COMMAND properties_test --gtest_brief=1)
set_tests_properties(properties PROPERTIES TIMEOUT ${suite_timeout_seconds})

if(STALLMAP_SANITIZE MATCHES fuzzer-no-link)
  stallmap_test_program(fuzzer SOURCES parsers.cpp fuzzer.cpp LIBRARIES stallmap_app)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # Never built; it gives the linter the file's flags.
  add_library(fuzzer_entry OBJECT EXCLUDE_FROM_ALL fuzzer.cpp)
  target_link_libraries(fuzzer_entry PRIVATE test_support)
endif()
