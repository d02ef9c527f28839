cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX CUDA)

add_executable(example sum.cu host.cpp)

# The project wants one library from the environment, and gets the whole include directory with it.
# PyTorch does the same when it looks for MKL.
find_path(LIBRARY_INCLUDE some_library.h REQUIRED)
target_include_directories(example PRIVATE "${LIBRARY_INCLUDE}" ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
