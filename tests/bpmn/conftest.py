import pytest
from bpmn_models import Rig


@pytest.fixture
def rig(tmp_path, start, clock):
    return Rig(tmp_path / "usecase", start, clock)


@pytest.fixture(params=[False, True], ids=["straight", "restarting"])
def either(request, rig):
    """The rig, once as it is and once with a restart after every step."""
    rig.restarts = request.param
    return rig
