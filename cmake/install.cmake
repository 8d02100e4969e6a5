# The library, its headers, and what find_package(proa) and pkg-config read.
include(CMakePackageConfigHelpers)

install(TARGETS proa EXPORT proa INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/proa TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/proa)
install(EXPORT proa NAMESPACE proa:: FILE proa-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(proa-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/proa-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/proa.pc.in proa.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/proa.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# `cpack` in the build folder makes a Debian package of the same files.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A fast inference runtime for ONNX, TFLite and circle models")
set(CPACK_PACKAGE_DESCRIPTION "The library, its C and C++ headers, and the proa command.")
set(CPACK_PACKAGE_CONTACT "The Proa project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# The plug-ins are apart, so that the rest needs no GPU's libraries.
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};proa;Unspecified;/")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/proa RENAME copyright)
include(CPack)
