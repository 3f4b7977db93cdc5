pumice_add_tool(pumice-compile pumice-compile/pumice-compile.cpp)
pumice_add_tool(pumice-opt pumice-opt/pumice-opt.cpp)

install(TARGETS pumice-compile pumice-opt COMPONENT tools)
