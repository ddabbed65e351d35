# The library for C and C++ runtimes.
