"""A board on a pseudo-terminal: the uploaded firmware, behind a line that a test can damage."""

import os
import pty
import select
import subprocess
import termios
import threading
import time
import tty
from pathlib import Path

from dlq.engines import qemu

BOOT_NOISE = b"\x00\xfe\x80DLQ1\xff\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\nDLQ"


def unharmed(chunk):
    return chunk


class Board:
    """Boots PORT.elf, which is where the local platform uploads, and again when it changes."""

    def __init__(self, folder, firmware=None):
        self._line, self._device = pty.openpty()
        tty.setraw(self._device)
        self.port, self._image = str(folder / "port"), folder / "port.elf"
        Path(self.port).symlink_to(os.ttyname(self._device))
        if firmware:
            self._image.write_bytes(firmware.read_bytes())
        self.to_board = self.to_host = unharmed
        self.boot_text = b""  # what a chip that restarts for ever prints, at 115,200 baud
        self._chip, self._booted, self._is_on = None, None, True
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_on = False
        self._thread.join()

    def reset(self):
        self._booted = None

    def unplug(self):
        self._is_on = False

    def _halt(self):
        if self._chip:
            self._chip.kill()
            self._chip.communicate()
            self._chip = None

    def _boot(self):
        self._halt()
        program = self._image.with_suffix(".running")
        program.write_bytes(image := self._image.read_bytes())
        program.chmod(0o755)
        is_xtensa = image[18] == 94  # e_machine
        # With -icount, the cycle counter follows the instructions and not this machine's clock.
        emulator = [*qemu.qemu_command(), "-icount", "shift=5,sleep=off", "-kernel"]
        command = [*emulator, program] if is_xtensa else [program]
        self._chip = subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=program.parent
        )
        os.write(self._line, BOOT_NOISE)

    def _relay(self):
        try:
            while self._is_on:
                self._relay_once()
        finally:
            self._halt()
            os.close(self._line)
            os.close(self._device)

    def _relay_once(self):
        written = self._image.exists() and self._image.stat().st_ctime
        if written and written != self._booted:
            self._halt()
            if time.time() > written + 0.2:
                self._booted = written
                self._boot()
        if self.boot_text:
            is_heard = termios.tcgetattr(self._device)[5] == termios.B115200
            os.write(self._line, self.boot_text if is_heard else b"\x80\x00\xf8")
        ends = [self._line, self._chip.stdout] if self._chip else [self._line]
        for end in select.select(ends, [], [], 0.05)[0]:
            if end != self._line:
                os.write(self._line, self.to_host(end.read(4096)))
            elif (chunk := self.to_board(os.read(end, 4096))) and self._chip:
                self._chip.stdin.write(chunk)
