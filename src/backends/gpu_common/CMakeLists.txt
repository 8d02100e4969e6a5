# The GPU plug-ins. Each is built where its toolkit is found, and lies beside libproa.
option(PROA_GPU "Build the GPU plug-ins whose toolkits are found" ON)
if(NOT PROA_GPU)
  return()
endif()

include(GNUInstallDirs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(proa_gpu_common STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(proa_gpu_common PUBLIC proa_internal PRIVATE xxhash)

function(add_plugin name)
  file(GLOB sources CONFIGURE_DEPENDS ../${name}/*.cpp)
  add_library(proa_${name} MODULE ${sources})
  target_compile_definitions(proa_${name} PRIVATE PROA_VERSION="${PROJECT_VERSION}")
  target_link_libraries(proa_${name} PRIVATE proa_gpu_common ${ARGN})
  set_target_properties(proa_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS proa_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT plugins)
endfunction()

find_package(CUDAToolkit 12 QUIET)
if(TARGET CUDA::nvrtc AND TARGET CUDA::cuda_driver)
  add_plugin(cuda CUDA::nvrtc CUDA::cuda_driver)
  # Without the folder of the driver's stub, which must never be loaded.
  set_target_properties(proa_cuda PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
endif()

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_plugin(opencl OpenCL::OpenCL)
endif()
