"""Fresh servers on loopback, each with the variables that point its provider at it."""

import contextlib
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from calls import Call
from processes import CannotCompare, Processes
from recorder import Recorder

# Nothing listens there, so a request for any other host fails.
DEAD_END = {"HTTP_PROXY": "http://127.0.0.1:1", "HTTPS_PROXY": "http://127.0.0.1:1"}


@dataclass(frozen=True)
class Server:
    address: str
    variables: dict[str, str]
    take_calls: Callable[[], list[Call]]
    # Attributes that count the server's own work too.
    counters: list[str] = field(default_factory=list)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Site:
    """A folder for one server, which any user can reach."""

    def __init__(self, processes: Processes, cleanup: contextlib.ExitStack) -> None:
        self.processes = processes
        self.folder = Path(tempfile.mkdtemp(prefix="compare-server-"))
        cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **DEAD_END}
        self.user: str | None = None

    def log(self, program: str) -> Path:
        return self.folder / f"{Path(program).name}.log"

    def run(self, *command: str) -> None:
        done = self.processes.run(command, self.folder, self.variables, self.log(command[0]), self.user)
        if done.code:
            raise CannotCompare(f"{command[0]} failed:\n{done.output}")

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        return self.processes.start(command, self.folder, self.variables, self.log(command[0]), self.user)

    def serve(self, *command: str, is_ready: Callable[[], bool]) -> None:
        child, deadline = self.start(*command), time.monotonic() + 300
        while child.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if is_ready():
                    return
            time.sleep(0.2)
        raise CannotCompare(f"{command[0]} did not start:\n{self.log(command[0]).read_text()[-2000:]}")


def answers(recorder: Recorder, path: str) -> Callable[[], bool]:
    def ask() -> bool:
        with contextlib.closing(recorder.connect()) as connection:
            connection.request("GET", path, headers=recorder.headers)
            return connection.getresponse().status == 200

    return ask


def aws(site: Site) -> Server:
    recorder = Recorder(free_port())
    site.variables |= {"PYTHONHASHSEED": "0", "AWS_EC2_METADATA_DISABLED": "true"}
    site.variables |= {name: value for name, value in os.environ.items() if name.startswith("MOTO_")}
    python = f"{os.environ['DIFFWARDEN_TOOLS']}/moto/bin/python"
    options = f"-m moto.server -H 127.0.0.1 -p {recorder.port}"
    site.serve(python, *options.split(), is_ready=answers(recorder, "/moto-api/"))
    variables = {
        "AWS_ENDPOINT_URL": f"http://{recorder.address}",
        # S3 Control puts the account before the host's name.
        "HTTP_PROXY": f"http://{recorder.address}",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_REGION": "us-east-1",
        # What moto lacks is a 500, which the provider would try for an hour.
        "AWS_MAX_ATTEMPTS": "2",
    }
    return Server(recorder.address, variables, recorder.take_calls)


def kubernetes(site: Site) -> Server:
    # The API server makes its own certificate.
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    recorder = Recorder(free_port(), tls, {"Authorization": "Bearer made-up"})
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (site.folder / "tokens").write_text("made-up,admin,admin,system:masters\n")
    for name, url in [("recorded", f"http://{recorder.address}"), ("direct", f"https://127.0.0.1:{recorder.port}")]:
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": url, "insecure-skip-tls-verify": name == "direct"}}],
            "users": [{"name": "u", "user": {"token": "made-up"}}],
        }
        (site.folder / name).write_text(json.dumps(config))
    site.run("openssl", "genrsa", "-out", "key", "2048")
    etcd = f"--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer} --unsafe-no-fsync"
    site.start("etcd", *etcd.split())
    server = f"""--etcd-servers={client} --secure-port={recorder.port} --bind-address=127.0.0.1 --cert-dir=certs
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file=tokens
        --service-account-issuer=compare --service-account-key-file=key --service-account-signing-key-file=key
        --service-cluster-ip-range=10.0.0.0/16"""
    site.serve("kube-apiserver", *server.split(), is_ready=answers(recorder, "/readyz"))
    # Without these, a delete waits for its finalizer.
    manager = "--kubeconfig=direct --controllers=garbagecollector,namespace --leader-elect=false --secure-port=0"
    site.start("kube-controller-manager", *manager.split())
    variables = dict.fromkeys(["KUBE_CONFIG_PATH", "KUBECONFIG"], str(site.folder / "recorded"))
    return Server(recorder.address, variables, recorder.take_calls, ["resource_version"])


def postgresql(site: Site) -> Server:
    if os.geteuid() == 0:
        # PostgreSQL does not run as root.
        site.user = "nobody"
        shutil.chown(site.folder, site.user)
    port, log, taken = free_port(), site.log("postgres"), 0
    site.run("initdb", "--no-sync", "--pgdata=data", "--username=postgres", "--auth=trust")
    options = f"-D data -F -h 127.0.0.1 -p {port} -k {site.folder} --log_statement=mod --log_line_prefix=@"
    site.serve("postgres", *options.split(), is_ready=lambda: "ready to accept connections" in log.read_text())

    def take_calls() -> list[Call]:
        nonlocal taken
        statements = re.findall(r"^@LOG:  (?:statement|execute [^:]*): (.*(?:\n\t.*)*)", log.read_text(), re.MULTILINE)
        new, taken = statements[taken:], len(statements)
        # The provider lists privileges and options in the order of a Go map.
        return [Call(text.split()[0].upper(), [*re.findall(r"'[^']*'|[^\s,]+", text)[1:]]) for text in new]

    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres", "PGSSLMODE": "disable"}
    return Server(f"127.0.0.1:{port}", variables, take_calls)


def vault(site: Site) -> Server:
    recorder = Recorder(free_port())
    options = (
        f"server -dev -dev-no-store-token -dev-root-token-id=made-up -dev-listen-address=127.0.0.1:{recorder.port}"
    )
    # The token exists only some time after the server has begun to answer.
    site.serve("vault", *options.split(), is_ready=lambda: "Root Token" in site.log("vault").read_text())
    variables = {"VAULT_ADDR": f"http://{recorder.address}", "VAULT_TOKEN": "made-up"}
    return Server(recorder.address, variables, recorder.take_calls)


SERVERS = {start.__name__: start for start in (aws, kubernetes, postgresql, vault)}
