# find_package(opscope) gives two targets:
#   opscope::opscope    the headers and the library
#   opscope::disabled   the headers with every hook compiled out, and no library
if(TARGET opscope::opscope)
  return()
endif()

get_filename_component(_opscope_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(opscope::opscope SHARED IMPORTED)
set_target_properties(opscope::opscope PROPERTIES
  IMPORTED_LOCATION "${_opscope_prefix}/lib/libopscope.so"
  IMPORTED_SONAME libopscope.so
  INTERFACE_INCLUDE_DIRECTORIES "${_opscope_prefix}/include")

add_library(opscope::disabled INTERFACE IMPORTED)
set_target_properties(opscope::disabled PROPERTIES
  INTERFACE_COMPILE_DEFINITIONS OPSCOPE_DISABLE
  INTERFACE_INCLUDE_DIRECTORIES "${_opscope_prefix}/include")

get_property(_opscope_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
if("CXX" IN_LIST _opscope_languages)
  set_property(TARGET opscope::opscope opscope::disabled PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()

unset(_opscope_languages)
unset(_opscope_prefix)
