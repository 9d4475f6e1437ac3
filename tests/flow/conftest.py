from laws.conftest import begin, outside, rig, staged, twice  # noqa: F401
