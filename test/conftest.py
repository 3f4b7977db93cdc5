import signal

import pytest

pytest.register_assert_rewrite("support")

import pumice  # noqa: E402
from support.tools import Target, Tools  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--no-validation",
        action="store_true",
        help="for a machine with neither Vulkan's validation layer nor spirv-val",
    )
    parser.addoption(
        "--large",
        action="store_true",
        help="wider sweeps, and shapes that reach production tiles; needs a GPU",
    )
    parser.addoption("--seeds", default="0..7", metavar="FIRST..LAST", help="of the random graphs")
    parser.addoption("--fuzz-seconds", type=int, help="run each fuzzer this long, unseeded")


def pytest_configure(config):
    # A shell that runs the tests in the background has them ignore SIGINT, which some rely on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "matrix: fails on a device without cooperative matrices")
    config.addinivalue_line("markers", "long: takes minutes, so only `-m long` selects it")


@pytest.fixture
def tools(tmp_path, pytestconfig, device):
    validate = not pytestconfig.getoption("--no-validation")
    return Tools(tmp_path, validate, "float64" in device.description["features"])


@pytest.fixture(scope="session")
def checked_device(pytestconfig):
    """For `device=` in the Python API, with every check that it offers."""
    return pumice.Device(validate=not pytestconfig.getoption("--no-validation"), poison=True)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PUMICE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def large(pytestconfig):
    return pytestconfig.getoption("--large")


@pytest.fixture(scope="session")
def device(tmp_path_factory):
    return Target.of_device(tmp_path_factory.mktemp("device"))


@pytest.fixture(params=["device", "portable"])
def target(request):
    if request.param == "device":
        return request.getfixturevalue("device")
    return Target.bundled(request.param)


@pytest.fixture(autouse=True)
def require_matrices(request):
    """A skip would let a run pass without the matrix path."""
    if request.node.get_closest_marker("matrix"):
        has_matrices = request.getfixturevalue("device").has_matrices("f16")
        assert has_matrices, "the device has no f16 cooperative matrices"
