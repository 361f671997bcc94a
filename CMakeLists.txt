cmake_minimum_required(VERSION 3.20)
project(restride LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

option(RESTRIDE_EMULATE_AVX512 "Build the AVX-512 kernels on SIMDe, to test them on any x86" OFF)
option(RESTRIDE_REPLAY "Build a test program, which needs no Python, in place of the module" OFF)

# The kernels are written with the vector types and attributes of GCC and Clang. GCC for Windows
# does not align the stack for AVX.
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "On Windows restride needs Clang, and this is ${CMAKE_CXX_COMPILER_ID}. "
    "Unset the environment variable CXX, and pip fetches Clang by itself.")
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
endif()

find_package(Threads REQUIRED)
set(engine
  csrc/box.cpp
  csrc/computation.cpp
  csrc/program.cpp
  csrc/jobs/box_groups.cpp
  csrc/jobs/computed_box.cpp
  csrc/jobs/computed_tiles.cpp
  csrc/jobs/direct_copy.cpp
  csrc/jobs/gather.cpp
  csrc/jobs/job.cpp
  csrc/jobs/prefetch_list.cpp
  csrc/jobs/tile_builder.cpp
  csrc/jobs/tile_shape.cpp
  csrc/jobs/tile_reader.cpp
  csrc/jobs/tiled_copy.cpp
  csrc/select/box_kernel.cpp
  csrc/select/chains.cpp
  csrc/select/formula.cpp
  csrc/select/interleave.cpp
  csrc/system/cpu_features.cpp
  csrc/system/pages.cpp
  csrc/system/thread_pool.cpp)

if(RESTRIDE_REPLAY)
  add_executable(_core ${engine} checks/native/computations.cpp checks/native/replay.cpp)
  set_target_properties(_core PROPERTIES OUTPUT_NAME replay)
else()
  enable_language(C)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_core NOMINSIZE ${engine} csrc/system/output_pool.cpp
    csrc/python/answer.cpp csrc/python/arrays.cpp csrc/python/compute.cpp csrc/python/frame_slots.c
    csrc/python/keys.cpp csrc/python/module.cpp csrc/python/records.cpp csrc/python/watch.cpp)
  target_sources(_core PRIVATE csrc/python/instruction_events.cpp)
  target_link_libraries(_core PRIVATE Python::NumPy)
endif()
target_include_directories(_core PRIVATE csrc)
target_compile_options(_core PRIVATE -Wall -Wextra)
target_link_libraries(_core PRIVATE Threads::Threads)

# The kernels are compiled once per instruction set, and one set is chosen at run time.
function(add_kernels name lanes)
  add_library(kernels_${name} OBJECT csrc/kernels/arithmetic.cpp csrc/kernels/kernels.cpp)
  target_include_directories(kernels_${name} PRIVATE csrc)
  target_compile_definitions(kernels_${name} PRIVATE
    RESTRIDE_KERNELS=${name}_kernels RESTRIDE_ARITHMETIC=${name}_arithmetic RESTRIDE_LANES=${lanes})
  target_compile_options(kernels_${name} PRIVATE
    -Wall -Wextra -Wno-psabi -ffp-contract=off -ftrapping-math ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${name})
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" RESTRIDE_X86)
if(RESTRIDE_X86)
  add_kernels(baseline 1 -mssse3)
  add_kernels(avx2 2 -mavx2 -mf16c -mfma)
  if(RESTRIDE_EMULATE_AVX512)
    add_compile_definitions(RESTRIDE_EMULATE_AVX512)
    add_kernels(avx512 4 -mavx2)
  else()
    add_kernels(avx512 4 -mavx512f -mavx512bw -mavx512vbmi)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # GCC 12 warns about its own intrinsics
      target_compile_options(kernels_avx512 PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
    endif()
  endif()
else()
  add_kernels(baseline 1)
endif()

if(MSVC)  # clang-cl would ignore these options, or read them as MSVC's
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "^(_core|kernels_.*)$")
  foreach(target ${targets})
    get_target_property(options ${target} COMPILE_OPTIONS)
    list(TRANSFORM options PREPEND /clang: REGEX "^-")
    set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options}")
  endforeach()
endif()

install(TARGETS _core LIBRARY DESTINATION restride)
