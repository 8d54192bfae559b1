"""Frameworks on the index, with their own DDL and queries. test_index_vector.py has SQLAlchemy."""

import os
import subprocess
from pathlib import Path

import pytest
from connections import Database


@pytest.mark.parametrize("framework", ["django", "langchain"])
def test_an_application(pgvector, framework):
    if not (python := os.environ.get("FRAMEWORKS_PYTHON")):
        pytest.skip("needs FRAMEWORKS_PYTHON, a Python with the packages of .ci/frameworks.txt")
    script = Path(__file__).parent / f"applications/with_{framework}.py"
    with Database("app", setup="CREATE EXTENSION pg_patterns_vector CASCADE"):
        subprocess.run([python, "-I", script], check=True)
