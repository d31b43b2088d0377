find_package(cxxopts REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(stb REQUIRED stb)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

cubelet_library(jobs jobs/*.cpp jobs/*/*.cpp archive/*.cpp cluster/*.cpp)
target_link_libraries(cubelet_jobs PUBLIC cubelet_formats PRIVATE PkgConfig::xxhash)

# All else but main, so that tests can link it.
cubelet_library(app cli/*.cpp commands/*.cpp figures/*.cpp supervisor/*.cpp)
target_include_directories(cubelet_app SYSTEM PRIVATE ${stb_INCLUDE_DIRS})
target_link_libraries(cubelet_app PUBLIC cubelet_jobs
                      PRIVATE cxxopts::cxxopts PNG::PNG PkgConfig::toml PkgConfig::xxhash)

set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/cubelet/plugin)
file(RELATIVE_PATH plugin_from_program ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/cubelet/plugin)
set_source_files_properties(
  commands/plugin_path.cpp
  PROPERTIES COMPILE_DEFINITIONS
             "CUBELET_PLUGIN_FROM_PROGRAM=\"${plugin_from_program}\";CUBELET_PLUGIN_NAME=\"libh5cubelet.so\"")

set(gpu_architectures "none (built without CUDA)")
get_target_property(architectures cubelet_cuda CUDA_ARCHITECTURES)
if(architectures)
  list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)$" "sm_\\1 and PTX for later cards")
  list(TRANSFORM architectures REPLACE "^(.+)-real$" "sm_\\1")
  list(TRANSFORM architectures REPLACE "^(.+)-virtual$" "PTX for sm_\\1 and later cards")
  list(JOIN architectures ", " gpu_architectures)
endif()
set_source_files_properties(
  commands/commands.cpp PROPERTIES COMPILE_DEFINITIONS "CUBELET_GPU_ARCHITECTURES=\"${gpu_architectures}\"")

# Options and reports gain nothing from more, and take twice as long to build.
target_compile_options(cubelet_app PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(cubelet main.cpp)
target_link_libraries(cubelet PRIVATE cubelet_app)
target_link_options(cubelet PRIVATE LINKER:--as-needed)
find_package(hwy REQUIRED)
if(hwy_VERSION VERSION_EQUAL 1.0.3 AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(cubelet PRIVATE highway_targets.cpp)
  target_link_libraries(cubelet PRIVATE hwy::hwy)
endif()
# libblosc and libtiff need these, which few compute nodes have. Named here, they travel with the
# program when that is copied to one with the libraries that it names.
foreach(name snappy jbig jpeg Lerc webp)
  find_library(${name}_LIBRARY NAMES ${name} lib${name}.so.1)
  if(${name}_LIBRARY)
    target_link_options(cubelet PRIVATE
                        LINKER:--push-state,--no-as-needed,${${name}_LIBRARY},--pop-state)
  endif()
endforeach()
add_dependencies(cubelet cubelet_plugin)
add_custom_command(TARGET cubelet POST_BUILD COMMAND cubelet --manual > ${PROJECT_BINARY_DIR}/cubelet.1)

install(TARGETS cubelet)
install(TARGETS cubelet_plugin DESTINATION ${plugin_dir})
install(FILES ${PROJECT_BINARY_DIR}/cubelet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cli/cubelet.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME cubelet)
