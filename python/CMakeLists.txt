# The wheel holds the module, the command and the plugin. pyproject.toml names the Python files.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS
                    native/arrays.cpp native/chunks.cpp native/lent_array.cpp native/module.cpp)
target_link_libraries(_native PRIVATE cubelet_api cubelet_chunk)
get_target_property(linked _native LINK_LIBRARIES)
list(FILTER linked INCLUDE REGEX "^nanobind")
target_compile_options(${linked} PRIVATE -w)
# A process may hold other copies of the CUDA runtime and of Highway.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

install(TARGETS _native DESTINATION cubelet COMPONENT python)
install(TARGETS cubelet DESTINATION cubelet/bin COMPONENT python)
install(TARGETS cubelet_plugin DESTINATION cubelet/bin/plugin COMPONENT python)
