"""`--toolkit` and `--arch`: choosing, completing and downloading a toolchain that fits."""
