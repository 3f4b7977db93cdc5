cmake_minimum_required(VERSION 3.25)
project(RunModel LANGUAGES C)

find_package(Pumice 0.1 REQUIRED)
add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE Pumice::pumice)
