pumice_tablegen(pumice/Dialect/Pumice/IR/PumiceOps.td DIALECT pumice
  PumiceAttrs.cpp.inc -gen-attrdef-defs
  PumiceAttrs.h.inc -gen-attrdef-decls
  PumiceDialect.cpp.inc -gen-dialect-defs
  PumiceDialect.h.inc -gen-dialect-decls
  PumiceEnums.cpp.inc -gen-enum-defs
  PumiceEnums.h.inc -gen-enum-decls
  PumiceOps.cpp.inc -gen-op-defs
  PumiceOps.h.inc -gen-op-decls)
pumice_tablegen(pumice/Dialect/Pumice/IR/PumiceInterfaces.td
  PumiceInterfaces.cpp.inc -gen-op-interface-defs
  PumiceInterfaces.h.inc -gen-op-interface-decls)

pumice_tablegen(pumice/Dialect/Kernel/IR/KernelOps.td DIALECT kernel
  KernelAttrs.cpp.inc -gen-attrdef-defs
  KernelAttrs.h.inc -gen-attrdef-decls
  KernelDialect.cpp.inc -gen-dialect-defs
  KernelDialect.h.inc -gen-dialect-decls
  KernelEnums.cpp.inc -gen-enum-defs
  KernelEnums.h.inc -gen-enum-decls
  KernelOps.cpp.inc -gen-op-defs
  KernelOps.h.inc -gen-op-decls
  KernelTypes.cpp.inc -gen-typedef-defs
  KernelTypes.h.inc -gen-typedef-decls)
pumice_tablegen(pumice/Dialect/Kernel/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Kernel")

pumice_tablegen(pumice/Target/Passes.td
  Passes.h.inc "-gen-pass-decls -name Target")

pumice_tablegen(pumice/Dialect/Pumice/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Graph")
pumice_tablegen(pumice/Dialect/Pumice/Transforms/Precision.td
  Precision.cpp.inc -gen-op-interface-defs
  Precision.h.inc -gen-op-interface-decls)
pumice_tablegen(pumice/Schedule/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Schedule")
pumice_tablegen(pumice/Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name Lowering")
