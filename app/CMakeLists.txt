find_package(cxxopts REQUIRED)

# All but main, so that tests can link it.
add_library(
  cubelet_app STATIC
  arguments.cpp
  array_difference.cpp
  batch.cpp
  bench_timing.cpp
  commands.cpp
  commands/bench.cpp
  commands/compare.cpp
  commands/compress.cpp
  commands/decompress.cpp
  commands/info.cpp
  commands/plugin_path.cpp
  commands/preview.cpp
  commands/verify.cpp
  console.cpp
  convert.cpp
  inputs.cpp
  options.cpp
  preview_figure.cpp
  shard.cpp
  signals.cpp
  text.cpp
  values.cpp)
target_link_libraries(cubelet_app PUBLIC cubelet_formats PRIVATE cxxopts::cxxopts)

set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/cubelet/plugin)
file(RELATIVE_PATH plugin_from_program ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/cubelet/plugin)
set_source_files_properties(
  commands/plugin_path.cpp
  PROPERTIES COMPILE_DEFINITIONS
             "CUBELET_PLUGIN_FROM_PROGRAM=\"${plugin_from_program}\";CUBELET_PLUGIN_NAME=\"libh5cubelet.so\"")

add_executable(cubelet main.cpp)
target_link_libraries(cubelet PRIVATE cubelet_app)
target_link_options(cubelet PRIVATE LINKER:--as-needed)
add_dependencies(cubelet cubelet_plugin)

install(TARGETS cubelet)
install(TARGETS cubelet_plugin DESTINATION ${plugin_dir})
install(FILES ${PROJECT_SOURCE_DIR}/docs/cubelet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cubelet.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME cubelet)
