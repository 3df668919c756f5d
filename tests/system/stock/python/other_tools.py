"""Calls a function under cProfile, under a debugger and under neither, and prints what they saw."""

import cProfile
import io
import pdb
import sys


def probed():
    return 42


print(sys.getprofile(), sys.gettrace())
profile = cProfile.Profile()
profile.runcall(lambda: [probed() for _ in range(7)])
print([entry.callcount for entry in profile.getstats() if entry.code is probed.__code__])
said = io.StringIO()
pdb.Pdb(stdin=io.StringIO("step\ncontinue\n"), stdout=said, readrc=False).runcall(probed)
print("->42" in said.getvalue())
probed()
