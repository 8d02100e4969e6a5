# Tests that see only what a user sees: the public headers and libproa.
find_package(GTest REQUIRED)

set(demo ${PROJECT_SOURCE_DIR}/demo)

add_executable(proa_c_test c_test.c)
target_link_libraries(proa_c_test PRIVATE proa)
target_compile_options(proa_c_test PRIVATE -std=c99 -Wpedantic)
add_test(NAME c_interface COMMAND proa_c_test WORKING_DIRECTORY ${demo})

add_executable(proa_wrapper_test wrapper_test.cpp extend_test.cpp profile_test.cpp requests_test.cpp)
target_link_libraries(proa_wrapper_test PRIVATE proa GTest::gtest_main)
add_test(NAME cpp_wrapper COMMAND proa_wrapper_test WORKING_DIRECTORY ${demo})

# These replace malloc, as the sanitizers do too.
if(NOT PROA_SANITIZED)
  add_executable(proa_allocation_test allocation_test.c)
  target_link_libraries(proa_allocation_test PRIVATE proa)
  add_test(NAME steady_runs_allocate_nothing COMMAND proa_allocation_test WORKING_DIRECTORY ${demo})
  add_executable(proa_out_of_memory_test out_of_memory_test.c)
  target_link_libraries(proa_out_of_memory_test PRIVATE proa)
  add_test(NAME any_allocation_may_fail COMMAND proa_out_of_memory_test WORKING_DIRECTORY ${demo})
endif()

# The Python tests run real models through this.
add_executable(proa_run_from_c installed/run_from_c.c)
target_link_libraries(proa_run_from_c PRIVATE proa)
