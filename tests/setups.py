"""Real clusters, Sentinels and certificates on loopback. `url` is what a user would write."""

import subprocess
from contextlib import ExitStack

from redis.crc import key_slot

from tests.programs import require
from tests.servers import RedisServer, free_port, wait_for

_QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


class _SetUp(ExitStack):
    def __init__(self, program, *options, durable=False):
        super().__init__()
        self._program, self._options, self._durable = program, options, durable

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _server(self, *options):
        options = (*_QUICK_SYNC, *self._options, *options)
        server = RedisServer(self._program, *options, durable=self._durable, tcp=True)
        return self.enter_context(server)


class Single(_SetUp):
    def _start(self):
        self.servers = [self._server()]
        self.url = f"redis://{self.servers[0].address}"

    def owner(self, key):
        return self.servers[0]


class Cluster(_SetUp):
    """Three primaries."""

    def _start(self):
        self.servers = []
        for first, last in ((0, 5460), (5461, 10922), (10923, 16383)):
            node = self._node()
            _cluster(node, "ADDSLOTSRANGE", first, last)
            _cluster(node, "SET-CONFIG-EPOCH", len(self.servers) + 1)
            self._join(node)
        self.url = "redis+cluster://" + ",".join(node.address for node in self.servers)
        self.wait_until_agreed()

    def wait_until_agreed(self):
        def agreed():
            views = {repr(_slots(node)) for node in self.servers}
            states = [node.client.execute_command("CLUSTER INFO") for node in self.servers]
            return len(views) == 1 and all(state["cluster_state"] == "ok" for state in states)

        wait_for(agreed)

    def owner(self, key):
        self.wait_until_agreed()
        slot = key_slot(key.encode())
        (port,) = (port for low, high, port in _slots(self.servers[0]) if low <= slot <= high)
        return next(node for node in self.servers if node.port == port)

    def add_replica(self, primary):
        node, name = self._node(), _cluster(primary, "MYID")
        self._join(node)
        self.wait_until_agreed()
        _cluster(node, "REPLICATE", name)
        wait_for(lambda: is_in_step(node))
        known = [each for each in self.servers if each is not node]
        wait_for(lambda: all(_cluster(each, "REPLICAS", name) for each in known))
        return node

    def migration(self, key):
        """Move a key's slot to the next node as redis-cli does, yielding after each step."""
        slot, source = key_slot(key.encode()), self.owner(key)
        target = self.servers[(self.servers.index(source) + 1) % 3]
        _cluster(target, "SETSLOT", slot, "IMPORTING", _cluster(source, "MYID"))
        _cluster(source, "SETSLOT", slot, "MIGRATING", _cluster(target, "MYID"))
        yield
        while keys := _cluster(source, "GETKEYSINSLOT", slot, 1):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 20_000)
            yield
        for node in (target, source):
            _cluster(node, "SETSLOT", slot, "NODE", _cluster(target, "MYID"))

    def _node(self):
        bus = free_port()
        options = ("--cluster-enabled", "yes", "--cluster-port", str(bus))
        node = self._server(*options, "--cluster-node-timeout", "2000")
        node.bus = bus
        return node

    def _join(self, node):
        for other in self.servers:
            _cluster(node, "MEET", "127.0.0.1", other.port, other.bus)
        self.servers.append(node)


class Sentinel(_SetUp):
    """A primary, its replica, and one Sentinel that has a password of its own."""

    def _start(self):
        self.primary = self._server()
        self.replica = self._server("--replicaof", "127.0.0.1", str(self.primary.port))
        self.servers = [self.primary, self.replica]
        wait_for(lambda: is_in_step(self.replica))
        settings = (
            f"sentinel monitor mail 127.0.0.1 {self.primary.port} 1\n"
            "sentinel down-after-milliseconds mail 1500\n"
            "sentinel failover-timeout mail 3000\n"
            "requirepass watch\n"
        )
        self.sentinel = self.enter_context(
            RedisServer(self._program, "--sentinel", durable=False, tcp=True, file=settings)
        )
        self.sentinel.client.get_connection_kwargs()["password"] = "watch"
        self.sentinel.client.connection_pool.reset()
        self.url = f"redis+sentinel://{self.sentinel.address}/mail?sentinel_password=watch"
        wait_for(self._knows_replica)

    def owner(self, key):
        return self.primary

    def fail_over(self):
        """Kill the primary. Once the Sentinel has replaced it, start it again as the replica."""
        self.primary.kill()
        self.await_promotion()

    def await_promotion(self):
        wait_for(lambda: self.sentinel.client.sentinel_master("mail")["port"] == self.replica.port)
        self.primary, self.replica = self.replica, self.primary
        self.replica.start("--replicaof", "127.0.0.1", str(self.primary.port))
        wait_for(lambda: is_in_step(self.replica) and self._knows_replica())

    def _knows_replica(self):
        replicas = self.sentinel.client.sentinel_slaves("mail")
        return any(each["master-link-status"] == "ok" for each in replicas)


def is_in_step(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def make_certificate(folder):
    """Return the files of a self-signed certificate for 127.0.0.1, and of its key."""
    require("openssl")
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    extensions = ["subjectAltName=IP:127.0.0.1", "keyUsage=digitalSignature,keyCertSign"]
    options = [word for each in extensions for word in ("-addext", each)]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *options, *files], check=True, capture_output=True)
    return str(certificate), str(key)


def _cluster(node, *arguments):
    return node.client.execute_command("CLUSTER", *arguments)


def _slots(node):
    return sorted((low, high, primary[1]) for low, high, primary, *_ in _cluster(node, "SLOTS"))
