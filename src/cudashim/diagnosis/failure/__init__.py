"""Why a build under `run` failed."""
