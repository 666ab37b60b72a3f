"""The systemd units, as `workers/install` leaves them."""

import pytest

from tests.programs import require


@pytest.mark.parametrize("name", ["streamnb-redis", "streamnb-serve", "streamnb-work"])
def test_systemd_accepts_each_unit_and_finds_it_confined(site, name):
    require("systemd-analyze")
    unit = f"/etc/systemd/system/{name}.service"
    # An unknown setting is only a warning.
    assert b"streamnb" not in site.run(f"systemd-analyze verify {unit}").stderr
    site.run(f"systemd-analyze security --offline=true --threshold=20 {unit}")


def test_installing_again_keeps_the_settings(site):
    settings = site.output("cat /etc/streamnb/streamnb.toml")
    assert "allow_tell" in settings
    assert site.output("workers/install; cat /etc/streamnb/streamnb.toml") == settings
