find_package(OpenMP COMPONENTS C)
# OpenMP's runtime hides its synchronisation from the sanitizers.
if(OpenMP_C_FOUND AND NOT PROA_SANITIZED)
  add_executable(openmp_pool openmp_pool.c)
  target_link_libraries(openmp_pool PRIVATE proa OpenMP::OpenMP_C)
  add_test(NAME example_openmp_pool COMMAND openmp_pool ${PROJECT_SOURCE_DIR}/demo/digits.onnx)
endif()

if(PROA_CLI)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
  foreach(language c cpp)
    add_executable(classify_${language} classify.${language})
    target_link_libraries(classify_${language} PRIVATE proa PkgConfig::stb)
    add_test(NAME example_classify_${language} COMMAND classify_${language} digits.onnx seven.png
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/demo)
    set_tests_properties(example_classify_${language} PROPERTIES PASS_REGULAR_EXPRESSION "^class 7,")
  endforeach()
endif()

add_executable(custom_operator custom_operator.c)
target_link_libraries(custom_operator PRIVATE proa)
add_test(NAME example_custom_operator COMMAND custom_operator ${PROJECT_SOURCE_DIR}/demo/digits.onnx)
set_tests_properties(example_custom_operator PROPERTIES PASS_REGULAR_EXPRESSION "^0*10*\n$")

# So that it is linted. tests/python/install_test.py builds it as its users do.
add_library(sparse MODULE EXCLUDE_FROM_ALL sparse_backend/sparse_backend.c)
target_link_libraries(sparse PRIVATE proa)
