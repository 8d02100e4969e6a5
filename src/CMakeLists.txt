find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_library(proa_base INTERFACE)
target_include_directories(proa_base INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(proa_base INTERFACE fmt::fmt Threads::Threads)

# Everything behind the C interface, which the tests link directly.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp ir/*.cpp rewrite/*.cpp backend/*.cpp backends/reference/*.cpp
     schedule/*.cpp plan/*.cpp exec/*.cpp tune/*.cpp api/*.cpp)
list(FILTER sources EXCLUDE REGEX "/api/c_[^/]*$")
add_library(proa_internal STATIC ${sources})
target_link_libraries(proa_internal PUBLIC proa_base)
set_source_files_properties(backend/plugin.cpp schedule/timings.cpp PROPERTIES COMPILE_DEFINITIONS PROA_VERSION="${PROJECT_VERSION}")

add_subdirectory(backends/cpu)
add_subdirectory(import)
add_subdirectory(report)
add_subdirectory(backends/gpu_common)

file(GLOB c_interface CONFIGURE_DEPENDS api/c_*.cpp)
add_library(proa SHARED ${c_interface})
target_compile_definitions(proa PRIVATE PROA_VERSION="${PROJECT_VERSION}")
target_include_directories(proa PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(proa PRIVATE proa_internal)
target_link_options(proa PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(proa PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Code that runs once for a model costs more in pages to fetch and keep than in instructions.
file(GLOB_RECURSE run_once import/*.cpp rewrite/*.cpp schedule/*.cpp report/*.cpp tune/*.cpp)
list(FILTER run_once EXCLUDE REGEX "/(device_run_kernel|recorder|peaks|step_timer)\\.cpp$")
set_property(SOURCE ${run_once} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
target_compile_options(proa_base INTERFACE -ffunction-sections)
target_link_options(proa PRIVATE LINKER:--gc-sections)
