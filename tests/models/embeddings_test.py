import subprocess
import sys

from support import ROOT


def test_sentences_are_ranked_by_meaning():
    lines = subprocess.check_output([sys.executable, ROOT / "examples/embed_sentences.py"], text=True).splitlines()
    assert "kitten" in lines[0] and float(lines[0].split()[0]) > 0.5 > float(lines[1].split()[0])
