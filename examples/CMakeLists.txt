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
