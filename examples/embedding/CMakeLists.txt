# Builds against an installed Wavesmith:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(monte_carlo LANGUAGES C)

find_package(wavesmith 0.1 REQUIRED)
add_executable(monte_carlo monte_carlo.c)
target_link_libraries(monte_carlo PRIVATE wavesmith::wavesmith m)
add_executable(equations equations.c)
target_link_libraries(equations PRIVATE wavesmith::wavesmith m)
