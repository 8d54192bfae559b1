"""Further throw-away servers, beside the one that scripts/test starts."""

import os
import pwd
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg


def server_command(program, *arguments):
    """With the libraries that a sanitized build needs loaded first."""
    command = [Path(os.environ["SERVER_BIN"]) / program, *arguments]
    preload = os.environ.get("SERVER_PRELOAD")
    return ["env", f"LD_PRELOAD={preload}", *command] if preload else command


def run_as_server_user(program, *arguments, **options):
    """Returns its output."""
    account = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    options |= {"cwd": "/", "env": os.environ | {"PGOPTIONS": ""}, "text": True}
    return subprocess.check_output(server_command(program, *arguments), **account, **options)


def check_log(text):
    """Fails if a server's log tells of a crash, undefined behaviour or a leak."""
    for sign in (
        "terminated by signal",
        "Sanitizer",
        "runtime error:",
        "resource was not",
        " leak:",
    ):
        assert sign not in text, text[-3000:]


class Server:
    """Its socket is in `folder`. As a context manager it runs, and is then removed."""

    def __init__(self, name, settings=""):
        self.folder = Path(os.environ["CLUSTER_ROOT"]) / name
        self.settings = settings

    def create(self):
        options = "-U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync"
        # They are the default from version 18 on, and would hide what finds damage without them.
        if "--no-data-checksums" in run_as_server_user("initdb", "--help"):
            options += " --no-data-checksums"
        run_as_server_user("initdb", "-D", self.folder, *options.split())

    def configure(self):
        with (self.folder / "postgresql.conf").open("a") as configuration:
            configuration.write(
                f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\n"
                f"port = {os.environ['PGPORT']}\nfsync = off\njit = off\n{self.settings}\n"
            )

    def start(self):
        self.configure()
        run_as_server_user("pg_ctl", "start", "-D", self.folder, "-l", self.folder / "server.log")

    @contextmanager
    def run_under(self, wrapper):
        """Runs the postmaster itself, as the rest of a command line. Needs root."""
        self.configure()
        as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        postgres = server_command("postgres", "-D", self.folder)
        with (
            (self.folder / "server.log").open("w") as log,
            subprocess.Popen([*wrapper, *as_nobody, *postgres], stderr=log, cwd="/") as process,
        ):
            try:
                yield process
            finally:
                process.kill()
                # Outside its namespace, the pid in there is another process's.
                (self.folder / "postmaster.pid").unlink(missing_ok=True)

    def try_connect(self):
        with suppress(psycopg.OperationalError):
            return self.connect()
        return None

    def stop(self, mode="fast"):
        if (self.folder / "postmaster.pid").exists():
            run_as_server_user("pg_ctl", "stop", "-D", self.folder, "-m", mode)

    def connect(self, **options):
        return psycopg.connect(host=str(self.folder), autocommit=True, **options)

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def __enter__(self):
        self.create()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)


class Standby(Server):
    """A hot standby of `primary`, which is stopped for a moment to be copied."""

    def __init__(self, name, primary):
        super().__init__(name, f"primary_conninfo = 'host={primary.folder} user=postgres'")
        self.primary = primary

    def create(self):
        self.primary.stop()
        subprocess.run(["cp", "-a", self.primary.folder, self.folder], check=True)
        (self.folder / "standby.signal").touch()
        self.primary.start()
