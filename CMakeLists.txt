# Builds everything that does not touch PostgreSQL. The Makefile calls this and links the result.
cmake_minimum_required(VERSION 3.22)
project(pg_patterns LANGUAGES CXX)

set(PGP_NVCC "" CACHE FILEPATH "The CUDA compiler; empty gives a CPU-only build")
set(PGP_CUDA_ARCHS "" CACHE STRING "Compute capabilities, such as 90; empty builds all current ones")
set(PGP_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")
option(PGP_TESTS "Build the unit tests" OFF)
option(PGP_FAULTS "Let tests inject failures" OFF)
option(PGP_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Without NDEBUG, since the assertions are cheap. Users then run the code that the tests have run.
set(CMAKE_CXX_FLAGS_RELEASE -O3)
set(CMAKE_CUDA_FLAGS_RELEASE -O3)

# Contraction is off so that a formula gives the same bits wherever it is inlined.
set(host_flags -Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno -ffunction-sections)
# GCC takes a file that another includes for a header, where no class may use a file-local type.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND host_flags -Wno-subobject-linkage)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Every core has NEON, so each kernel has one version. Highway marks its vectors as needing the AES
  # instructions, and a std::array can hold them only under the same flag. No such instruction is used.
  list(APPEND host_flags -march=armv8-a+crypto -Wno-psabi)
  set(highway_targets HWY_COMPILE_ONLY_STATIC)
else()
  set(highway_targets HWY_WANT_AVX3_DL HWY_DISABLED_TARGETS=HWY_SSSE3)
endif()
if(PGP_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(PGP_SANITIZE)
  list(APPEND host_flags -g1 -fsanitize=${PGP_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${PGP_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>")

find_package(Threads REQUIRED)
find_path(HWY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_library(HWY_LIBRARY hwy REQUIRED)

# Compiles each folder of a library as one file, so that its templates are instantiated once. The
# files of a folder therefore share their anonymous namespace.
function(compile_by_folder library)
  set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${library} SOURCES)
  foreach(source IN LISTS sources)
    if(source MATCHES "/([^/]+)/[^/]+[.]cpp$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
    endif()
  endforeach()
endfunction()

# A target of its own, since CMake rebuilds a whole target when the flags of one file change.
add_library(pgp_faults OBJECT src/core/base/faults.cpp)
target_include_directories(pgp_faults PRIVATE src)
target_compile_definitions(pgp_faults PRIVATE PGP_FAULTS=$<BOOL:${PGP_FAULTS}>)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/core/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/base/faults.cpp$")
add_library(pgp_core STATIC ${core_sources} $<TARGET_OBJECTS:pgp_faults>)
# cmake/no_postgres holds a postgres.h that stops the build.
target_include_directories(pgp_core PUBLIC src PRIVATE cmake/no_postgres)
target_link_libraries(pgp_core PUBLIC Threads::Threads)

# pgp_simd is what a backend needs to decode rows, and pgp_cpu has the kernels.
file(GLOB simd_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
file(GLOB cpu_sources CONFIGURE_DEPENDS src/cpu/*/*.cpp)
foreach(part simd cpu)
  add_library(pgp_${part} STATIC ${${part}_sources})
  target_include_directories(pgp_${part} PRIVATE cmake/no_postgres)
  target_include_directories(pgp_${part} SYSTEM PRIVATE ${HWY_INCLUDE_DIR})
  target_compile_definitions(pgp_${part} PRIVATE ${highway_targets})
endforeach()
target_link_libraries(pgp_simd PUBLIC pgp_core ${HWY_LIBRARY})
target_link_libraries(pgp_cpu PUBLIC pgp_simd)

get_filename_component(hwy_folder ${HWY_LIBRARY} DIRECTORY)
# Only the tests and some versions' assertions call into the library; see src/cpu/dispatch.h.
set(link_flags "-Wl,--as-needed ${HWY_LIBRARY}")
if(NOT hwy_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  string(APPEND link_flags " -Wl,-rpath,${hwy_folder}")
endif()

if(PGP_NVCC)
  include(cmake/cuda.cmake)
else()
  add_library(pgp_cuda STATIC cuda/runtime/no_cuda.cpp)
endif()
target_include_directories(pgp_cuda PUBLIC . PRIVATE cmake/no_postgres)
target_link_libraries(pgp_cuda PUBLIC pgp_core)

file(GLOB client_sources CONFIGURE_DEPENDS src/engine/client/*.cpp src/engine/protocol/*.cpp)
file(GLOB engine_sources CONFIGURE_DEPENDS src/engine/*/*.cpp)
list(REMOVE_ITEM engine_sources ${client_sources})
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/* cuda/*)
add_custom_command(
  OUTPUT build_id.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${CMAKE_BINARY_DIR}/build_id.cpp -P cmake/build_id.cmake
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  DEPENDS ${all_sources}
  COMMENT "")
add_library(pgp_client STATIC ${client_sources} build_id.cpp)
target_include_directories(pgp_client PUBLIC . PRIVATE cmake/no_postgres)
target_link_libraries(pgp_client PUBLIC pgp_core)
add_library(pgp_engine STATIC ${engine_sources})
target_include_directories(pgp_engine PRIVATE cmake/no_postgres)
target_link_libraries(pgp_engine PUBLIC pgp_client pgp_cpu pgp_cuda)

# Parsing the standard library would otherwise be a third of the build.
set(common_headers algorithm array atomic bit chrono cmath condition_variable cstring functional
                   list map memory mutex numeric optional span string thread vector)
list(TRANSFORM common_headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
target_precompile_headers(pgp_core PRIVATE ${common_headers})
foreach(part simd cpu client engine)
  target_precompile_headers(pgp_${part} REUSE_FROM pgp_core)
endforeach()
foreach(part core client engine)
  compile_by_folder(pgp_${part})
endforeach()

add_executable(pg_patterns_engine src/engine/main.cpp)
target_link_options(pg_patterns_engine PRIVATE LINKER:--as-needed,--gc-sections)
target_link_libraries(pg_patterns_engine PRIVATE pgp_engine)
# It is installed as it is built.
set_target_properties(pg_patterns_engine PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                    INSTALL_RPATH_USE_LINK_PATH ON)

# What the Makefile adds when it links the extension.
file(CONFIGURE OUTPUT link_flags CONTENT "${link_flags}\n")

if(PGP_TESTS)
  add_subdirectory(test/unit)
endif()
