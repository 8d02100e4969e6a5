# A back end outside Proa's tree. It needs only the installed headers.
cmake_minimum_required(VERSION 3.25)
project(sparse_backend LANGUAGES C)

find_package(proa REQUIRED)
add_library(sparse MODULE sparse_backend.c)
target_link_libraries(sparse PRIVATE proa::proa)
