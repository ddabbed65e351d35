# cmake -S examples/executorch -B build/host -DCMAKE_PREFIX_PATH="OPSCOPE_ENVIRONMENT;SITE_PACKAGES/executorch"
cmake_minimum_required(VERSION 3.22)
project(executorch_host LANGUAGES CXX)

find_package(executorch REQUIRED)
find_package(opscope REQUIRED)

add_executable(host host.cpp)
# ExecuTorch's own targets need CMake 3.28. Its variables work with any.
target_include_directories(host SYSTEM PRIVATE ${EXECUTORCH_INCLUDE_DIRS})
target_compile_definitions(host PRIVATE ${EXECUTORCH_COMPILE_DEFINITIONS})
target_link_libraries(host PRIVATE opscope::opscope ${EXECUTORCH_LIBRARIES})
