# A project that uses the installed runtime:
#
#   cmake -S examples/runtime -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.18)
project(run_model C)

find_package(qmill REQUIRED)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE qmill::qmill)
