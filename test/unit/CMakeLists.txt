# One test program for each folder here. Tests that need CUDA's headers are named *.cu.
find_package(GTest REQUIRED)
# The programs can share a precompiled header with the library only under the same flags.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(pgp_test_support STATIC ${support_sources})
target_include_directories(pgp_test_support PUBLIC .)
target_link_libraries(pgp_test_support PUBLIC pgp_engine GTest::gtest_main)
target_compile_options(pgp_test_support PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-O1>")
target_precompile_headers(pgp_test_support PRIVATE ${common_headers}
                          "$<$<COMPILE_LANGUAGE:CXX>:<gtest/gtest.h$<ANGLE-R>>" <random>)

add_custom_target(unit_tests)
file(GLOB suites LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM suites support CMakeLists.txt)
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp ${suite}/*.cu)
  if(NOT PGP_NVCC)
    list(FILTER sources EXCLUDE REGEX "[.]cu$")
  endif()
  add_executable(${suite}_test ${sources})
  target_compile_options(${suite}_test PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
  target_precompile_headers(${suite}_test REUSE_FROM pgp_test_support)
  target_link_libraries(${suite}_test PRIVATE pgp_test_support)
  add_dependencies(unit_tests ${suite}_test)
endforeach()
