"""A throwaway machine with only loopback, where the guide's commands run as they are printed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.servers import wait_for

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "mail-servers.md").read_text()
AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "-n"]
NAMESPACES = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]

# We are root already, and there is no systemd: `Machine.follow` does its work.
_PRELUDE = """
set -e -o pipefail
sudo() { "$@"; }
export STREAMNB_DATA_DIR=/var/lib/streamnb
"""
_RESTART = re.compile(r"sudo systemctl (?:restart|enable --now) (.*)")


def snippets(heading, language="sh"):
    """Return the code blocks under one of the guide's headings."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", GUIDE, re.DOTALL | re.MULTILINE)[1]
    return re.findall(f"```{language}\n(.*?)```", section, re.DOTALL)


class Machine:
    def __init__(self):
        script = Path(__file__).with_name("machine.sh")
        self._first = subprocess.Popen(
            [*AS_ROOT, *NAMESPACES, "bash", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        # This is the number that the process has outside.
        self._pid = self._first.stdout.readline().decode().strip()
        assert self._pid.isdigit(), "the namespaces could not be set up"
        self._services = {}
        self.write("/run/bin/systemctl", "#!/bin/sh\n", mode="755")
        # Programs that run as a mail user have no PATH, so the command is where the guide puts it.
        python = shlex.quote(sys.executable)
        program = f'#!/bin/sh\nexec {python} -P -m streamnb "$@"\n'
        self.write("/opt/streamnb/bin/streamnb", program, mode="755")

    def close(self):
        self._first.communicate()
        for process in self._services.values():
            process.wait()

    def run(self, script, stdin=b"", check=True):
        result = subprocess.run(
            self._command(script), input=stdin, capture_output=True, timeout=300
        )
        assert not (check and result.returncode), (script, result, self.logs())
        return result

    def output(self, script, stdin=b""):
        return self.run(script, stdin).stdout.decode()

    def write(self, path, text, mode="644"):
        self.run(f"mkdir -p $(dirname {path}); cat >{path}; chmod {mode} {path}", text.encode())

    def logs(self):
        return self.run("tail -n 30 /var/log/*.log", check=False).stdout.decode(errors="replace")

    def follow(self, snippet):
        """Run a block of the guide, and start or restart the services that it asks for."""
        output = self.output(snippet)
        for name in " ".join(_RESTART.findall(snippet)).split():
            self.stop(name)
            self.start(name)
        return output

    def start(self, name):
        if name == "dovecot":
            self.launch(name, "dovecot -F", "read </dev/tcp/127.0.0.1/143")
        elif name == "rspamd":
            self.launch(name, "rspamd --no-fork --insecure", "echo >/dev/tcp/127.0.0.1/11333")
        elif name == "streamnb-redis":
            self.run("install -d -o streamnb -g streamnb -m 750 /{run,var/lib}/streamnb-redis")
            as_user = "setpriv --reuid streamnb --regid streamnb --clear-groups"
            ping = "redis-cli -e -s /run/streamnb-redis/redis.sock ping"
            self.launch(name, f"{as_user} {self._exec_start(name)}", ping)
        else:
            # As root, because this Python and its compiled kernels may be in a private home.
            # One process starts sooner, and answers only once it is ready.
            command = f"{self._exec_start(name)} --processes 1"
            self.launch(name, command, "spamc -p 7830 --connect-retries=1 --retry-sleep=0 -K")

    def stop(self, name):
        if process := self._services.pop(name, None):
            self.signal(name, "TERM")
            process.wait()

    def signal(self, name, signal):
        self.run(f"kill -{signal} $(cat /run/{name}.pid)")

    def _exec_start(self, name):
        unit = self.output(f"cat /etc/systemd/system/{name}.service").replace("\\\n", "")
        return re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1]

    def launch(self, name, command, probe):
        script = f"echo $$ >/run/{name}.pid; exec {command} >>/var/log/{name}.log 2>&1"
        process = subprocess.Popen(self._command(script), stdin=subprocess.DEVNULL)
        self._services[name] = process

        def answers():
            assert process.poll() is None, self.logs()
            return self.run(probe, check=False).returncode == 0

        wait_for(answers, timeout_seconds=300)

    def _command(self, script):
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--net", "--pid"]
        kept = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "PYTHONPATH")
        variables = [f"{name}={os.environ[name]}" for name in kept if name in os.environ]
        path = "PATH=/run/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        script = f"{_PRELUDE}cd {shlex.quote(str(ROOT))}\n{script}"
        return [*AS_ROOT, *enter, "env", "-i", path, *variables, "bash", "-c", script]
