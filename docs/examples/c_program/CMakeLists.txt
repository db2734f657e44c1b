cmake_minimum_required(VERSION 3.25)
project(CProgram LANGUAGES C)

find_package(Attn 0.1 REQUIRED)

add_executable(run-kernel main.c)
target_link_libraries(run-kernel PRIVATE Attn::Runtime)
