"""gcc's and clang's options. `options.py` explains the columns; tests check the rows against the compilers."""

from cudashim.parse.options import Table

_COMMON = """
-I                            sj  user
--include-directory           s=  user
-isystem                      sj  system
-idirafter                    sj  after
--include-directory-after     s=  after
-iquote                       sj  quote
-iprefix                      sj  prefix
--include-prefix              s=  prefix
-iwithprefix                  sj  prefixed
--include-with-prefix         s=  prefixed
--include-with-prefix-after   s=  prefixed
-iwithprefixbefore            sj  prefixed-user
--include-with-prefix-before  s=  prefixed-user
-Wp,                          j   preprocessor-list
-Xpreprocessor                s   preprocessor

# These change the built-in directories, so the probe gets them too.
--sysroot                     s=  probe-path
-isysroot                     sj  probe-path
-B                            sj  probe-path
--prefix                      s=  probe-path
-specs                        s=  probe-path
--specs                       s=  probe-path
-imultilib                    sj  probe
-nostdinc                     -   probe
--no-standard-includes        -   probe
-nostdinc++                   -   probe
-stdlib                       =   probe
-no-canonical-prefixes        -   probe
-m16                          -   probe
-m32                          -   probe
-mx32                         -   probe
-m64                          -   probe

-x                            sj  language
--language                    s=  language
-c                            -   no-link
--compile                     -   no-link
-S                            -   no-link
--assemble                    -   no-link
-E                            -   preprocess-only
--preprocess                  -   preprocess-only
-M                            -   preprocess-only
--dependencies                -   preprocess-only
-fsyntax-only                 -   no-link
-MM                           -   user-dependencies-only
--user-dependencies           -   user-dependencies-only
-MMD                          -   user-dependencies
--write-user-dependencies     -   user-dependencies
-ffile-prefix-map             =   prefix-map
-fdebug-prefix-map            =   prefix-map
-fmacro-prefix-map            =   prefix-map
-fpreprocessed                -   preprocessed
-l                            sj  library
-D                            sj  unread
-o                            sj  unread
-MF                           sj  unread
-MT                           sj  unread
-MQ                           sj  unread
"""

_COMMON_SEPARATE = """
--assert --define-macro --for-linker --force-link --imacros --include --library-directory --output --param
--print-file-name --print-prog-name --std --undefine-macro
-A -B -F -L -T -U -Xassembler -Xlinker -dumpdir -e -imacros -include -u -z
"""

_GCC = """
-imultiarch                   sj  probe
--include-barrier             -   barrier
-dumpbase                     s   unread
"""

_GCC_SEPARATE = """
--dump --dumpbase --dumpbase-ext --dumpdir --entry --for-assembler --intrinsic-modules-path --output-pch=
-Hd -Hf -J -R -Tbss -Tdata -Ttext -Xf -aux-info -dumpbase-ext -fintrinsic-modules-path -gnatO -h -wrapper
"""

# cc1 and cc1plus, which the gcc driver runs, get the depfile's name after these.
_GCC_BACKEND = """
-MD                           s   unread
-MMD                          s   user-dependencies
"""

_CLANG = """
-cxx-isystem                  sj  c++-system
-iwithsysroot                 sj  sysroot-system
-internal-isystem             s   internal-system
-isystem-after                sj
-Xclang                       s=  frontend
-Xarch_host                   s   host-only
-Xarch_device                 s
-Xarch_                       b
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

_CLANG_SEPARATE = """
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

GCC = Table(_COMMON + _GCC, _COMMON_SEPARATE + _GCC_SEPARATE, abbreviations=True)
GCC_BACKEND = Table(_COMMON + _GCC + _GCC_BACKEND, _COMMON_SEPARATE + _GCC_SEPARATE)
CLANG = Table(_COMMON + _CLANG, _COMMON_SEPARATE + _CLANG_SEPARATE)
