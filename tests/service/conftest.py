import tempfile
from pathlib import Path

import pytest
from servers import ANY_PORT, TOKEN


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("GPUSIM_TOKEN", TOKEN)
    monkeypatch.delenv("GPUSIM_CA", raising=False)


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as folder:  # `tmp_path` can be too long for a socket
        yield Path(folder, "é 100%.sock")


@pytest.fixture(params=["socket", "tcp"])
def anywhere(request, socket_path):
    return socket_path if request.param == "socket" else ANY_PORT
