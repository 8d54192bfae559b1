# One test program for each folder here. Tests that need CUDA's headers are named *.cu.
find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(pgp_test_support STATIC ${support_sources})
target_include_directories(pgp_test_support PUBLIC .)
target_link_libraries(pgp_test_support PUBLIC pgp_engine GTest::gtest_main)

add_custom_target(unit_tests)
file(GLOB suites LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM suites support CMakeLists.txt)
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp ${suite}/*.cu)
  if(NOT PGP_NVCC)
    list(FILTER sources EXCLUDE REGEX "[.]cu$")
  endif()
  add_executable(${suite}_test ${sources})
  target_compile_options(${suite}_test PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>"
                                               "$<$<COMPILE_LANGUAGE:CXX>:-O1>")
  target_link_libraries(${suite}_test PRIVATE pgp_test_support)
  add_dependencies(unit_tests ${suite}_test)
endforeach()
