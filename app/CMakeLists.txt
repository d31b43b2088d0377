find_package(cxxopts REQUIRED)

# All but main, so that tests can link it.
add_library(
  cubelet_app STATIC
  arguments.cpp
  batch.cpp
  bench.cpp
  bench_timing.cpp
  commands.cpp
  compare.cpp
  compress.cpp
  console.cpp
  convert.cpp
  decompress.cpp
  difference.cpp
  info.cpp
  inputs.cpp
  options.cpp
  plugin_path.cpp
  preview.cpp
  preview_figure.cpp
  shard.cpp
  signals.cpp
  text.cpp
  values.cpp
  verify.cpp)
target_link_libraries(cubelet_app PUBLIC cubelet_formats PRIVATE cxxopts::cxxopts)

set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/cubelet/plugin)
file(RELATIVE_PATH plugin_from_program ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR}/cubelet/plugin)
set_source_files_properties(
  plugin_path.cpp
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
