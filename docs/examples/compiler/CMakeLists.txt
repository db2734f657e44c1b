cmake_minimum_required(VERSION 3.25)
project(MyCompiler LANGUAGES C CXX)

find_package(Attn 0.1 REQUIRED COMPONENTS MLIR)

add_executable(my-compiler main.cpp)
target_link_libraries(my-compiler PRIVATE Attn::MLIR Attn::Runtime)
