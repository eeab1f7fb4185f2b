# The CUDA sampler, its TensorRT plugin and their tests. The Python package needs none of this.
cmake_minimum_required(VERSION 3.24)
project(thenar LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
include_directories(kernels)

# pip gets here only when asked for the plugin, so then it must not succeed without it.
if(SKBUILD)
  set(missing FATAL_ERROR)
else()
  set(missing STATUS)
endif()

include(CheckLanguage)
check_language(CUDA)
find_path(TensorRT_INCLUDE_DIR NvInferRuntime.h
  HINTS ${TensorRT_ROOT} ENV TensorRT_ROOT PATH_SUFFIXES include)

if(CMAKE_CUDA_COMPILER)
  # Turing to Hopper, with Orin; later GPUs compile the last one's PTX. CUDAARCHS overrides it.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 87-real 90)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  add_library(thenar_sampler STATIC kernels/launch.cu)
  target_link_libraries(thenar_sampler PRIVATE CUDA::cudart_static)
endif()

if(NOT CMAKE_CUDA_COMPILER)
  message(${missing} "Not building the sampler or the plugin: nvcc was not found. Set CUDACXX to it.")
elseif(NOT TensorRT_INCLUDE_DIR)
  message(${missing} "Not building the plugin: TensorRT's headers were not found. Set TensorRT_ROOT.")
else()
  message(STATUS "Building the plugin with the headers in ${TensorRT_INCLUDE_DIR}")
  add_library(tensorrt_headers INTERFACE)
  target_include_directories(tensorrt_headers SYSTEM INTERFACE
    ${TensorRT_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  add_library(thenar_plugin MODULE kernels/plugin/plugin.cpp)
  target_link_libraries(thenar_plugin PRIVATE thenar_sampler tensorrt_headers)
  target_link_options(thenar_plugin PRIVATE -Wl,--no-undefined -Wl,--exclude-libs,ALL)
  install(TARGETS thenar_plugin DESTINATION thenar_kernels)
endif()

if(NOT SKBUILD)
  enable_testing()
  add_subdirectory(kernels/tests)
endif()
