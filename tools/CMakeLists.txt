pumice_add_tool(pumice-opt pumice-opt/pumice-opt.cpp)
