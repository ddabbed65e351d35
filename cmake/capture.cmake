# What runs inside the profiled program.
opscope_sources(sources format/*)
add_library(opscope_format STATIC ${sources})
target_link_libraries(opscope_format PUBLIC opscope_options)

# This goes into the user's process, and links no third-party library.
opscope_sources(sources recorder/*)
add_library(opscope_recorder STATIC ${sources})
target_link_libraries(opscope_recorder PUBLIC opscope_format Threads::Threads)

opscope_sources(sources adapters/python/* adapters/torch/* bindings/capture)
nanobind_add_module(_capture NB_DOMAIN opscope NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP LTO ${sources})
target_compile_options(_capture PRIVATE -fno-plt)
target_link_libraries(_capture PRIVATE opscope_recorder ${CMAKE_DL_LIBS})

install(TARGETS _capture DESTINATION opscope)
install(DIRECTORY src/adapters/torch/shim/ DESTINATION opscope/_shim_source)
