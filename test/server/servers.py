"""Further throw-away servers, beside the one that scripts/test starts."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

import psycopg


def run_as_server_user(program, *arguments):
    account = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    command = [Path(os.environ["SERVER_BIN"]) / program, *arguments]
    environment = os.environ | {"PGOPTIONS": ""}
    if preload := os.environ.get("SERVER_PRELOAD"):
        environment["LD_PRELOAD"] = preload
    subprocess.run(
        command, check=True, cwd="/", env=environment, stdout=subprocess.DEVNULL, **account
    )


class Server:
    """Its socket is in `folder`. As a context manager it runs, and is then removed."""

    def __init__(self, name, settings=""):
        self.folder = Path(os.environ["CLUSTER_ROOT"]) / name
        self.settings = settings

    def create(self):
        options = "-U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync"
        run_as_server_user("initdb", "-D", self.folder, *options.split())

    def start(self):
        with (self.folder / "postgresql.conf").open("a") as configuration:
            configuration.write(
                f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\n"
                f"port = {os.environ['PGPORT']}\nfsync = off\njit = off\n{self.settings}\n"
            )
        run_as_server_user("pg_ctl", "start", "-D", self.folder, "-l", self.folder / "server.log")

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
