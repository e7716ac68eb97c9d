"""Runs a command on a terminal, and prints what it showed: terminal.py '[["wait for", "type"], ...]' COMMAND..."""

import contextlib
import fcntl
import json
import os
import pty
import select
import signal
import struct
import sys
import termios

signal.alarm(300)
dialogue = json.loads(sys.argv[1])
process, terminal = pty.fork()
if process == 0:
    os.execv(sys.argv[2], sys.argv[2:])
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
unanswered = b""
# Pulumi sometimes leaves its language host running, and that holds the terminal open. So the command's end counts too.
ended = os.pidfd_open(process)
with contextlib.suppress(OSError):
    while terminal in select.select([terminal, ended], [], [])[0] and (shown := os.read(terminal, 65536)):
        os.write(1, shown)
        unanswered += shown
        if dialogue and dialogue[0][0].encode() in unanswered:
            os.write(terminal, dialogue.pop(0)[1].encode())
            unanswered = b""
code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
sys.exit(f"never asked: {dialogue}" if dialogue else code)
