# A user's project, in C alone.
cmake_minimum_required(VERSION 3.22)
project(from_c LANGUAGES C)
find_package(opscope REQUIRED)

add_executable(enabled from_c.c)
target_link_libraries(enabled PRIVATE opscope::opscope)
add_executable(disabled from_c.c)
target_link_libraries(disabled PRIVATE opscope::disabled)
