# What reading ExecuTorch's files adds to opscope_analysis. Of FlatBuffers, the headers are enough.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h)
pkg_check_modules(zip QUIET IMPORTED_TARGET libzip)
if(NOT FLATBUFFERS_INCLUDE_DIR OR NOT zip_FOUND)
  message(FATAL_ERROR "opscope needs more libraries. On Debian or Ubuntu:\n"
                      "  sudo apt-get install libflatbuffers-dev libzip-dev")
endif()
target_include_directories(opscope_analysis SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(opscope_analysis PRIVATE PkgConfig::zip)
