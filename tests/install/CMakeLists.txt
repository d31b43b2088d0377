# A project of its own, which uses an installed cubelet.
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES C)

find_package(cubelet REQUIRED)
add_executable(example example.c)
target_link_libraries(example PRIVATE cubelet::cubelet m)
