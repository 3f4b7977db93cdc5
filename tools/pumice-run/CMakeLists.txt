find_package(CLI11 2.4 REQUIRED)

add_executable(pumice-run pumice-run.cpp)
target_link_libraries(pumice-run PRIVATE PumiceTools CLI11::CLI11)
install(TARGETS pumice-run COMPONENT tools)
target_compile_definitions(pumice-run PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
