"""clang."""

from __future__ import annotations

from cudashim.compilers import command as ranks
from cudashim.compilers.command import AFTER, FLAG, FRONTEND, PAST_BUILT_IN, PREPROCESSOR, SYSTEM, USER
from cudashim.compilers.host import HostDriver
from cudashim.compilers.host_options import COMMON_ROWS, COMMON_SEPARATE
from cudashim.compilers.options import Table
from cudashim.compilers.words import clang_file_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.compilers.command import Command
    from cudashim.compilers.options import Role
    from cudashim.compilers.targets import Request
    from cudashim.system.machine import Machine

_ROWS = """
-cxx-isystem                  sj  c++-system
-iwithsysroot                 sj  sysroot-system
-internal-isystem             s   internal-system
-isystem-after                sj
-Xclang                       s=  frontend
-Xarch_host                   s   host-only
-Xarch_device                 s   device-only
-Xarch_                       b   device-only
-Xoffload-linker              b
-Xopenmp-target=              b
--                            -   end
-cc1                          -   foreign
-cc1as                        -   foreign
-working-directory            s=  foreign
--rsp-quoting=windows         -   foreign
--precompile                  -   no-link
--analyze                     -   no-link
-emit-ast                     -   no-link
--driver-mode                 =   driver-mode

-target                       s   probe
--target                      =   probe
--stdlib                      s=  probe
-nostdlibinc                  -   probe
-nobuiltininc                 -   probe
-ibuiltininc                  -   probe
-nogpuinc                     -   probe
-nocudainc                    -   probe
--offload-inc                 -   probe
--no-offload-inc              -   probe
--cuda-path-ignore-env        -   probe
--gcc-triple                  =   probe
--no-default-config           -   probe
--cuda-path                   =   probe-path
--gcc-toolchain               =   probe-path
--gcc-install-dir             =   probe-path
-resource-dir                 s=  probe-path
-ccc-install-dir              s   probe-path
-stdlib++-isystem             sj  probe-path
--config-system-dir           =   probe-path
--config-user-dir             =   probe-path
--config                      s=  config

--offload-arch                =   arch
--cuda-gpu-arch               =   arch
--no-offload-arch             =   no-arch
--no-cuda-gpu-arch            =   no-arch
-fgpu-rdc                     -   relocatable
-fcuda-rdc                    -   relocatable
-fno-gpu-rdc                  -   not-relocatable
-fno-cuda-rdc                 -   not-relocatable
--cuda-include-ptx            =   ptx
--no-cuda-include-ptx         =   no-ptx

-sectalign                    3
-sectcreate                   3
-sectobjectsymbols            2
-sectorder                    3
-segaddr                      2
-segcreate                    3
-segprot                      3
"""

_SEPARATE = """
--CLASSPATH --analyzer-output --bootclasspath --classpath --dyld-prefix --encoding --extdirs --mhwdiv
--no-system-header-prefix --output-class-directory --resource --rtlib --serialize-diagnostics --system-header-prefix
-G -MJ -V -Xanalyzer -Xclangas -Xcuda-fatbinary -Xcuda-ptxas -Xmicrosoft-visualc-tools-root
-Xmicrosoft-visualc-tools-version -Xmicrosoft-windows-sdk-root -Xmicrosoft-windows-sdk-version
-Xmicrosoft-windows-sys-root -Xopenmp-target -Zlinker-input -alias_list -allowable_client -arch -arch_only
-arcmt-migrate-report-output -b -bundle_loader -ccc-arcmt-migrate -ccc-gcc-name -ccc-objcmt-migrate -client_name
-compatibility_version -current_version -darwin-target-variant -darwin-target-variant-triple -dependency-dot
-dependency-file -dsym-dir -dylib_file -dylinker_install_name -exported_symbols_list -fdebug-compilation-dir
-fexperimental-openacc-macro-override -filelist -fmodule-implementation-of -fmodules-user-build-path
-fnew-alignment -force_load -framework -ftrapv-handler -gen-cdb-fragment-path -hlsl-entry -iapinotes-modules
-iframework -iframeworkwithsysroot -image_base -include-pch -init -install_name -interface-stub-version=
-ivfsoverlay -lazy_framework -lazy_library -meabi -mllvm -mmlir -module-dependency-dir -mthread-model
-multiply_defined -multiply_defined_unused -object-file-name -pagezero_size -read_only_relocs -reexport_framework
-reexport_library -rpath -seg1addr -seg_addr_table -seg_addr_table_filename -segs_read_only_addr
-segs_read_write_addr -serialize-diagnostics -sub_library -sub_umbrella -umbrella -undefined
-unexported_symbols_list -vfsoverlay -weak_framework -weak_library -weak_reference_mismatches
"""

_LATE_PREFIXED = (ranks.LATE_PREFIXED, ranks.LATE_PREFIXED_PREPROCESSOR, ranks.LATE_PREFIXED_FRONTEND)
_STEPS: dict[Role, tuple[int, tuple[int, ...]]] = {
    "user": (USER, (FLAG, PREPROCESSOR, ranks.LATE_FRONTEND)),
    "prefixed-user": (USER, _LATE_PREFIXED),
    "system": (SYSTEM, (FLAG, PREPROCESSOR, FRONTEND)),
    "sysroot-system": (SYSTEM, (FLAG, PREPROCESSOR, FRONTEND)),
    "c++-system": (SYSTEM, (ranks.CXX_FLAG, ranks.CXX_PREPROCESSOR, ranks.CXX_FRONTEND)),
    "internal-system": (PAST_BUILT_IN, (FLAG, FLAG, FLAG)),
    "prefixed": (PAST_BUILT_IN, _LATE_PREFIXED),
    "after": (AFTER, (FLAG, PREPROCESSOR, FRONTEND)),
}
_SLOTS = {role: tuple((tier, step) for step in steps) for role, (tier, steps) in _STEPS.items()}


class Clang(HostDriver):
    name = "clang"
    borrows_gcc = True
    table = Table(COMMON_ROWS + _ROWS, COMMON_SEPARATE + _SEPARATE)
    slots = _SLOTS
    languages = ("c", "c++", "cuda")
    default_prefix = ""
    sysroot_marks = ("=",)
    prefix_maps_since = (10,)
    config_files_since = (16,)

    def file_words(self, machine: Machine, compiler: str, data: bytes) -> list[str]:
        return clang_file_words(data)

    def preprocessor_words(self, value: str) -> list[str]:
        return [word for word in value.split(",") if word]

    def as_listed(self, path: str) -> str:
        return path.rstrip("/") or "/"

    def request(self, machine: Machine, compiler: str, command: Command) -> Request:
        from cudashim.compilers.targets import ClangRequest

        return ClangRequest(machine, compiler, command)


DRIVER = Clang()
