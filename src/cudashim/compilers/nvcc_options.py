"""nvcc's options. `options.py` explains the columns; tests check the rows against nvcc, whose --help omits many."""

from cudashim.compilers.options import Table

_ROWS = """
-I                                   sj=  user
--include-path                       s=   user
-isystem                             s=   system
--system-include                     s=   system
-Xcompiler                           s=   forward
--compiler-options                   s=   forward
-optf                                s=   file
--options-file                       s=   file
-forward-unknown-to-host-compiler    -    forward-unknown
--forward-unknown-to-host-compiler   -    forward-unknown
-forward-unknown-opts                -    forward-unknown
--forward-unknown-opts               -    forward-unknown

# These change which toolkit directories and host compiler nvcc uses, so the probe gets them too.
-ccbin                               s=   probe-path
--compiler-bindir                    s=   probe-path
-target-dir                          s=   probe
--target-directory                   s=   probe
-noprof                              -    probe
--dont-use-profile                   -    probe

-arch                                s=   arch
--gpu-architecture                   s=   arch
-code                                s=   code
--gpu-code                           s=   code
-gencode                             s=   gencode
--generate-code                      s=   gencode
-rdc                                 s=   relocatable
--relocatable-device-code            s=   relocatable
-dc                                  -    relocatable-no-link
--device-c                           -    relocatable-no-link
-dlto                                -    lto
--dlink-time-opt                     -    lto
-lto                                 -    lto
--lto                                -    lto

-x                                   s=   language
--x                                  s=   language
-c                                   -    no-link
--compile                            -    no-link
-dw                                  -    no-link
--device-w                           -    no-link
-cuda                                -    no-link
--cuda                               -    no-link
-cubin                               -    no-link
--cubin                              -    no-link
-fatbin                              -    no-link
--fatbin                             -    no-link
-ptx                                 -    no-link
--ptx                                -    no-link
-optix-ir                            -    no-link
--optix-ir                           -    no-link
-ltoir                               -    no-link
--ltoir                              -    no-link
-E                                   -    preprocess-only
--preprocess                         -    preprocess-only
-M                                   -    preprocess-only
--generate-dependencies              -    preprocess-only
-MM                                  -    user-dependencies-only
--generate-nonsystem-dependencies    -    user-dependencies-only
-MD                                  -    dependencies
--generate-dependencies-with-compile -    dependencies
-MMD                                 -    user-dependencies
--generate-nonsystem-dependencies-with-compile  -  user-dependencies
-D                                   sj=  unread
-o                                   s=   output
--output-file                        s=   output
-MF                                  s=   depfile
-MT                                  s=   unread
--dependency-output                  s=   depfile
-Ofc                                 ?=
--Ofast-compile                      ?=
-hls                                 ?=
--host-linker-script                 ?=
"""

_SEPARATE = """
-L -O -U -Werror -Xarchive -Xcicc -Xcudafe -Xfatbin -Xlinker -Xnvasm -Xnvdisasm -Xnvlink -Xptxas -arbin -brief-diag
-compress-mode -cuda-api-version -cudadevrt -cudart -dQ -ddp -default-stream -device-entity-has-hidden-visibility
-device-stack-protector -diag-error -diag-suppress -diag-warn -dir -dopt -dp -e -fdevice-sanitize
-fdevice-time-trace -fmad -frandom-seed -ftemplate-backtrace-limit -ftemplate-depth -ftz -idp -include -jtd
-keep-dir -l -ldir -m -maxrregcount -no-libdevice -nvvm-version -odir -ok -opt-info -prec-div -prec-sqrt
-qpp-config -run-args -sanitize -split-compile -split-compile-extended -static-global-template-stub -std -t -time
-tool-name -use-cubin
--Werror --all-prefix --archive-options --archiver-binary --brief-diagnostics --cicc-options --cicc-prefix
--cl-version --compress-mode --cpp-prefix --cuda-api-version --cudadevrt --cudafe-options --cudafe-prefix --cudart
--default-stream --define-macro --dependency-drive-prefix --dependency-target-name --device-compilation
--device-entity-has-hidden-visibility --device-stack-protector --diag-error --diag-suppress --diag-warn --dopt
--drive-prefix --entries --export-dir --extern-mode --fatbin-options --fdevice-sanitize --fdevice-time-trace --fmad
--frandom-seed --ftemplate-backtrace-limit --ftemplate-depth --ftz --input-drive-prefix --intern-mode
--jump-table-density --keep-dir --libdevice-directory --library --library-path --linker-options --machine
--maxrregcount --no-libdevice --nvasm-options --nvdisasm-options --nvlink-options --nvlink-prefix --nvvm-version
--okey --optimization-info --optimize --output-directory --pre-include --prec-div --prec-sqrt
--ptxas-options --ptxas-prefix --qpp-config --run-args --sanitize --split-compile --split-compile-extended
--static-global-template-stub --std --threads --time --tool-name --undefine-macro --use-cubin --version-ident
--apply-controls --fdevice-time-trace-granularity --fmax-errors --nvprune-options --stdlib --tile-preview
--tileiras-options -Xnvprune -Xtileiras -apply-controls -fdevice-time-trace-granularity -fmax-errors -stdlib
-tile-preview
"""

NVCC = Table(_ROWS, _SEPARATE)
