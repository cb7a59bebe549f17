"""Link the kernels that have been imported, optimise them for the target, and emit their machine code."""

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock

from nearkin.engine.compile.decorators import KERNELS
from nearkin.engine.compile.entry import entry_module
from nearkin.engine.compile.targets import PLATFORMS, TARGET


@global_compiler_lock
def _linked_module() -> llvm.ModuleRef:
    """Return the IR of all kernels, of which only the entry points are visible from outside."""
    module, exported = llvm.parse_assembly(""), {f"nearkin_{name}" for name in KERNELS}
    for name, kernel in KERNELS.items():
        entry, library = entry_module(name, kernel)
        module.link_in(llvm.parse_assembly(str(entry)))  # first, as only what is called is taken from a library
        module.link_in(library._get_module_for_linking(), preserve=True)
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name in exported:
            symbol.storage_class = "dllexport" if TARGET.platform.startswith("win32") else "default"
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    return module


def object_code() -> bytes:
    """Return the contents of an object file."""
    module = _linked_module()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple, instructions = PLATFORMS[TARGET.platform].triple, TARGET.instructions
    machine = llvm.Target.from_triple(triple).create_target_machine(
        instructions.cpu, instructions.features, opt=3, reloc="pic", codemodel="small"
    )
    module.triple, module.data_layout = triple, str(machine.target_data)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    module.verify()
    return bytes(machine.emit_object(module))
