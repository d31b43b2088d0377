find_package(cxxopts REQUIRED)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

# All but main, so that tests can link it.
add_library(
  cubelet_app STATIC
  advice_figure.cpp
  arguments.cpp
  batch.cpp
  bench_timing.cpp
  commands.cpp
  commands/advise.cpp
  commands/bench.cpp
  commands/compare.cpp
  commands/compress.cpp
  commands/decompress.cpp
  commands/filter_args.cpp
  commands/info.cpp
  commands/plugin_path.cpp
  commands/preview.cpp
  commands/verify.cpp
  commands/work.cpp
  console.cpp
  convert.cpp
  convert_file.cpp
  inputs.cpp
  launcher.cpp
  link_survey.cpp
  message.cpp
  options.cpp
  output_names.cpp
  pairs.cpp
  panels.cpp
  policy.cpp
  preview_figure.cpp
  settler.cpp
  shard.cpp
  signals.cpp
  stall_detector.cpp
  summary.cpp
  supervisor.cpp
  text.cpp
  values.cpp
  worker_process.cpp
  workload.cpp)
target_link_libraries(cubelet_app PUBLIC cubelet_formats PRIVATE cxxopts::cxxopts PkgConfig::toml
                      PkgConfig::xxhash)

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
  commands.cpp PROPERTIES COMPILE_DEFINITIONS "CUBELET_GPU_ARCHITECTURES=\"${gpu_architectures}\"")

# Options and reports gain nothing from more, and take twice as long to build.
target_compile_options(cubelet_app PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(cubelet main.cpp)
target_link_libraries(cubelet PRIVATE cubelet_app)
target_link_options(cubelet PRIVATE LINKER:--as-needed)
# libblosc needs libsnappy, which few compute nodes have. Named here, it travels with the program
# when that is copied to one with the libraries that it names.
find_library(SNAPPY_LIBRARY NAMES snappy libsnappy.so.1)
if(SNAPPY_LIBRARY)
  target_link_options(cubelet PRIVATE
                      LINKER:--push-state,--no-as-needed,${SNAPPY_LIBRARY},--pop-state)
endif()
add_dependencies(cubelet cubelet_plugin)

install(TARGETS cubelet)
install(TARGETS cubelet_plugin DESTINATION ${plugin_dir})
install(FILES ${PROJECT_SOURCE_DIR}/docs/cubelet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cubelet.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME cubelet)
