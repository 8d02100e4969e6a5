file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(proa_internal PRIVATE ${sources})

# Compiles the kernels of the given KINDS (float, integer) into the namespace `isa`, with the given FLAGS.
function(proa_add_isa isa)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "KINDS;FLAGS")
  list(TRANSFORM arg_KINDS REPLACE "(.+)" "simd/\\1_*.cpp")
  file(GLOB kernels CONFIGURE_DEPENDS ${arg_KINDS})
  add_library(proa_${isa} OBJECT ${kernels})
  target_link_libraries(proa_${isa} PRIVATE proa_base)
  # Only Highway's headers are used: its library takes milliseconds to load.
  target_include_directories(proa_${isa} SYSTEM PRIVATE ${PROA_libhwy-dev_INCLUDE})
  target_compile_definitions(proa_${isa} PRIVATE PROA_ISA=${isa} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  # Contraction is off so that a kernel rounds where its source says it does.
  target_compile_options(proa_${isa} PRIVATE ${arg_FLAGS} -ffp-contract=off -fno-trapping-math -fno-math-errno)
  target_sources(proa_internal PRIVATE $<TARGET_OBJECTS:proa_${isa}>)
endfunction()

# Highway's assertions, which debug builds and Clang's sanitizers turn on, do need its library.
if(PROA_FUZZ OR NOT CMAKE_BUILD_TYPE MATCHES "Rel|Dev")
  target_link_libraries(proa_internal PRIVATE hwy)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # The narrowest comes first, so that the linker keeps its copy of any inline function that several share.
  proa_add_isa(sse4 KINDS float integer FLAGS -march=x86-64-v2)
  proa_add_isa(avx2 KINDS float integer FLAGS -march=x86-64-v3)
  proa_add_isa(avx512 KINDS float FLAGS -march=x86-64-v4 -mprefer-vector-width=512)
  proa_add_isa(avx512_vnni KINDS integer FLAGS -march=x86-64-v4 -mavx512vnni -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway declares its functions for +crypto. No such instruction is used, so processors without them run this too.
  proa_add_isa(neon KINDS float integer FLAGS -march=armv8-a+crypto)
  proa_add_isa(neon_dot KINDS integer FLAGS -march=armv8.2-a+crypto+dotprod)
endif()
