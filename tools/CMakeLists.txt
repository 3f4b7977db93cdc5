pumice_add_tool(pumice-compile pumice-compile/pumice-compile.cpp)
pumice_add_tool(pumice-opt pumice-opt/pumice-opt.cpp)
