find_package(GTest REQUIRED)
pumice_add_tool(pumice-compiler-tests ArenaTest.cpp IndexTest.cpp RoundingTest.cpp)
target_link_libraries(pumice-compiler-tests PRIVATE GTest::gtest_main)
