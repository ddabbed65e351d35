find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opscope_tests ${sources})
target_link_libraries(opscope_tests PRIVATE opscope_analysis opscope_recorder GTest::gtest_main)
target_compile_options(opscope_tests PRIVATE -O0)  # the code under test is optimised; this only saves build time
target_compile_definitions(opscope_tests PRIVATE OPSCOPE_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
set_target_properties(opscope_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
gtest_discover_tests(opscope_tests DISCOVERY_MODE PRE_TEST)
