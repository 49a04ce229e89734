"""Carry a plan's requests to a child process. Only `check` starts one, and only the command that its user typed."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import trio

from checks.errors import RollcallError
from checks.limits import MAX_BODY_BYTES
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.parse.jsontext import Json
from checks.plan.scope import Scope
from checks.util.text import shorten
from scanner.net.channels.relay import Relay
from scanner.net.conduct.permit import require_permitted
from scanner.net.failure import Failure

EXIT_SECONDS = 1.0  # after closing its input, and again after SIGTERM
STDERR_TAIL_BYTES = 16_384


class StdioChannel:
    """Sends one check's requests to a child process, and records each exchange.

    Use it with `async with`. Leaving that ends the process and whatever it started.
    """

    def __init__(
        self, command: Sequence[str], scope: Scope, timeout: float, env: Mapping[str, str], cwd: Path | None
    ) -> None:
        self.exchanges: list[Exchange] = []
        self._command = list(command)
        self._scope = scope
        self._timeout = timeout
        self._env = {**os.environ, **env}
        self._cwd = cwd
        self._process: trio.Process | None = None
        self._buffer = bytearray()

    async def __aenter__(self) -> "StdioChannel":
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed on leaving)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()
        self._stderr.close()

    async def send(self, request: Request) -> Exchange:
        require_permitted(request, self._scope)
        # A fresh request gets a new process, unless this one has only timed out so far: it may be slow to start.
        only_timed_out = bool(self.exchanges) and all(exchange.fault is Fault.TIMEOUT for exchange in self.exchanges)
        if request.fresh and not only_timed_out:
            await self._stop()
        if self._process is None:
            self._process = await self._start()
        was_alive = self._process.poll() is None
        relay = Relay(request, self._write)
        started = trio.current_time()
        try:
            if request.message:
                await self._ask(request.message, relay)
            else:
                await self._end_input()
        except Failure as failure:
            relay.failure = failure
        exchange = Exchange(
            request.probe,
            verb="",
            via=Transport.STDIO,
            sent=request.message,
            relayed=tuple(relay.messages),
            fault=relay.failure.fault if relay.failure else None,
            detail=relay.failure.detail if relay.failure else "",
            requests=1 if was_alive else 0,
            elapsed_ms=round((trio.current_time() - started) * 1000, 1),
        )
        self.exchanges.append(exchange)
        return exchange

    async def _ask(self, message: Json, relay: Relay) -> None:
        await self._write(message)
        await relay.listen([self._read_line], self._timeout)
        if message.get("method") == "subscriptions/listen":
            cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}}
            await self._write(cancel)
            # Whatever that draws must not pass for the next probe's answer.
            drain = Relay(Request("listen", cancel, until=Until.QUIET), self._write)
            await drain.listen([self._read_line], self._timeout)

    async def _end_input(self) -> None:
        """Close the process's input, and wait for it to exit."""
        assert self._process and self._process.stdin
        await self._process.stdin.aclose()
        with trio.move_on_after(self._timeout):
            await self._process.wait()
        if self._process.returncode is None:
            raise Failure(Fault.TIMEOUT, f"the process still ran {self._timeout:g} s after its input ended")

    async def _start(self) -> trio.Process:
        self._buffer.clear()
        try:
            return await trio.lowlevel.open_process(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                env=self._env,
                cwd=self._cwd,
                start_new_session=True,
            )
        except OSError as error:
            raise RollcallError(f"cannot start {self._command[0]}: {error.strerror} ({error.filename})") from error

    async def _stop(self) -> None:
        """End the process and its group: by closing its input, then by SIGTERM, then by SIGKILL."""
        process = self._process
        if process is None:
            return
        self._process = None
        assert process.stdin and process.stdout
        with trio.CancelScope(shield=True):
            await process.stdin.aclose()
            for signal_number in (signal.SIGTERM, signal.SIGKILL):
                with trio.move_on_after(EXIT_SECONDS):
                    await process.wait()
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal_number)
            await process.wait()
            await process.stdout.aclose()

    async def _write(self, message: Json) -> None:
        assert self._process and self._process.stdin
        try:
            with trio.fail_after(self._timeout):
                await self._process.stdin.send_all(json.dumps(message).encode() + b"\n")
        except trio.TooSlowError as error:
            raise Failure(Fault.TIMEOUT, "the process does not read its input") from error
        except trio.BrokenResourceError as error:
            raise await self._exited() from error

    async def _read_line(self) -> bytes:
        assert self._process and self._process.stdout
        while True:
            line, newline, rest = self._buffer.partition(b"\n")
            if newline:
                self._buffer = rest
                if line.strip():
                    return bytes(line).removesuffix(b"\r")
            elif len(self._buffer) > MAX_BODY_BYTES:
                self._buffer.clear()
                raise Failure(Fault.TOO_LARGE, "a line of standard output has no end")
            elif chunk := await self._process.stdout.receive_some():
                self._buffer += chunk
            elif self._buffer:
                self._buffer += b"\n"
            else:
                raise await self._exited()

    async def _exited(self) -> Failure:
        """The failure of a process that has ended, with the last line of its standard error."""
        assert self._process
        with trio.move_on_after(EXIT_SECONDS):
            await self._process.wait()
        size = os.fstat(self._stderr.fileno()).st_size
        self._stderr.seek(max(0, size - STDERR_TAIL_BYTES))
        last_line = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        status = self._process.returncode
        ending = "it closed its output" if status is None else f"exit status {status}"
        if last_line:
            ending += f", after: {shorten(last_line, 200)}"
        return Failure(Fault.EXITED, ending)
