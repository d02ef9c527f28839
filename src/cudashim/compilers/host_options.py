"""The options that gcc and clang share. `options.py` explains the columns; tests check the rows."""

COMMON_ROWS = """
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
-MD                           -   dependencies
--write-dependencies          -   dependencies
-MMD                          -   user-dependencies
--write-user-dependencies     -   user-dependencies
-ffile-prefix-map             =   prefix-map
-fdebug-prefix-map            =   prefix-map
-fmacro-prefix-map            =   prefix-map
-fpreprocessed                -   preprocessed
-l                            sj  library
-D                            sj  unread
-o                            sj  output
--output                      s=  output
-MF                           sj  depfile
-MT                           sj  unread
-MQ                           sj  unread
"""

COMMON_SEPARATE = """
--assert --define-macro --for-linker --force-link --imacros --include --library-directory --param
--print-file-name --print-prog-name --std --undefine-macro
-A -B -F -L -T -U -Xassembler -Xlinker -dumpdir -e -imacros -include -u -z
"""
