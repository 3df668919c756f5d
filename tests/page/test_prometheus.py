"""/metrics, as read by Prometheus's own tools."""

import json
import re
import urllib.error
import urllib.request

from harness import need_tool, run, wait_until
from live import MARKUP, Puppet, Viewer


def test_promtool_accepts_and_prometheus_scrapes_a_running_job(session):
    need_tool("prometheus")
    session.start()
    puppet = Puppet(session, 3)
    puppet.repeat("solve", 7)
    puppet.span(MARKUP + "\udcff", 0)
    puppet.gauge("diverged", "nan")
    puppet.gauge("residual", 0.25)
    viewer = Viewer(session, "--token-file", session.folder / "token")
    wait_until(lambda: "residual" in viewer.get("/metrics"), "the gauge")
    assert run("promtool", "check", "metrics", input=viewer.get("/metrics")).stderr == ""

    config = session.folder / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": [{
        "job_name": "corering",
        "scrape_interval": "1s",
        "authorization": {"credentials_file": str(session.folder / "token")},
        "static_configs": [{"targets": [viewer.address]}],
    }]}))
    log = session.folder / "prometheus.log"
    with open(log, "w") as errors:
        session.spawn("prometheus", f"--config.file={config}", "--web.listen-address=127.0.0.1:0",
                      f"--storage.tsdb.path={session.folder / 'data'}", stderr=errors)
    address = wait_until(lambda: re.search(r'"Listening on" address=(127.0.0.1:\d+)',
                                           log.read_text()), "Prometheus").group(1)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def values(query):
        try:
            with direct.open(f"http://{address}/api/v1/query?query={query}") as response:
                found = json.load(response)["data"]["result"]
            return [float(series["value"][1]) for series in found]
        except urllib.error.HTTPError:  # It is still starting.
            return None

    wait_until(lambda: values('corering_spans_total{name="solve"}') == [7], "a scrape")
    assert values('corering_program_value{name="residual",rank="3"}') == [0.25]
    assert values("corering_dropped_events_total") == [0]
    puppet.repeat("solve", 3)
    wait_until(lambda: values('corering_spans_total{name="solve"}') == [10], "a later scrape")
