# The pgp_cuda library, for a build with nvcc.
set(CMAKE_CUDA_COMPILER ${PGP_NVCC})
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
# CMake before 3.25.2 does not know that nvcc speaks C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)

# Machine code for each architecture, and PTX of the newest for the GPUs that come after it.
string(REPLACE " " ";" archs "${PGP_CUDA_ARCHS}")
if(NOT archs)
  set(archs 75 80 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND archs 100 120)
  endif()
  # Before CUDA 13, compute capability 11.0 was called 10.1.
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
    list(INSERT archs -1 110)
  endif()
  list(GET archs -1 newest)
  set(cuda_flags -gencode=arch=compute_${newest},code=compute_${newest})
endif()
# Only this form of 9.0 has the warpgroup instructions.
list(TRANSFORM archs REPLACE "^90$" 90a)
foreach(arch IN LISTS archs)
  list(APPEND cuda_flags -gencode=arch=compute_${arch},code=sm_${arch})
endforeach()
list(APPEND cuda_flags --expt-relaxed-constexpr -lineinfo -Xfatbin=-compress-all
     -Xcompiler=-Wall,-Wextra,-ffp-contract=off)
if(PGP_WERROR)
  list(APPEND cuda_flags --Werror=all-warnings)
endif()

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS cuda/*.cu cuda/*.cpp)
list(FILTER cuda_sources EXCLUDE REGEX "/no_cuda.cpp$")
add_library(pgp_cuda STATIC ${cuda_sources})
target_compile_options(pgp_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")

# The static runtime looks for the driver only when first used, so the engine starts without one.
# As a PUBLIC library, its include folders would change the flags of the engine.
target_link_libraries(pgp_cuda PRIVATE CUDA::cudart_static)
