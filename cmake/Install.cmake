# The library, its CMake package, and the .deb. app/ and formats/ install their own parts.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cubelet)
install(TARGETS cubelet_shared EXPORT cubelet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT cubelet NAMESPACE cubelet:: FILE cubelet-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(cubelet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cubelet-config-version.cmake DESTINATION ${package_dir})

# Its paths start from its own place, so that it holds under any prefix.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cubelet.pc.in cubelet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cubelet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES lib/api/cubelet.f90 TYPE INCLUDE)

install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cubelet project" CACHE STRING "The maintainer named in the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
