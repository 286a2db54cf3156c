"""Which accounts can read the pages of `skillc view`."""

import os
import sys

import pytest

from .test_viewer import send_request, start_viewer

OTHER_USER_ID = 65534


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
def test_another_account_is_refused(workspace):
    workspace.copy_example("red-green")
    workspace.run_json("invoke", "red-green")
    with start_viewer(workspace) as url:
        assert "red-green" in send_request(url)[1]
        os.seteuid(OTHER_USER_ID)  # A socket belongs to the user who creates it.
        try:
            status, body, _ = send_request(url)
        finally:
            os.seteuid(0)
    assert status == 403 and "red-green" not in body
