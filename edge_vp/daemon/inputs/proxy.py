"""The Wyoming server, in a thread of its own so that audio is passed on however busy recognition is."""

import asyncio
import ipaddress
import logging
import os
import socket
import threading
from contextlib import closing, suppress

import numpy as np
import zeroconf
from wyoming.error import Error
from wyoming.event import async_write_event
from wyoming.zeroconf import HomeAssistantZeroconf

from edge_vp.audio.satellites import LENGTH, short_address
from edge_vp.config.settings import Config, WyomingSettings, tcp_address
from edge_vp.daemon.inputs.commands import Commands
from edge_vp.daemon.inputs.relay import Relay, Streams, read_event
from edge_vp.errors import ConfigError

MAX_CONNECTIONS = 32
FIRST_MESSAGE_S = 5.0
MAX_CONNECTION_S = 180.0
_CONNECT_S = 3.0
_RETRY_S = 2.0
_MAX_UNREAD_BYTES = 8 << 20

log = logging.getLogger(__name__)


class Proxy:
    def __init__(self, config: Config, settings: WyomingSettings, commands: Commands) -> None:
        self.problem: str | None = "connecting to the speech-to-text service"
        self._config = config
        self._settings = settings
        self._commands = commands
        self._connections = 0
        self._borrower: asyncio.StreamWriter | None = None
        host, port = tcp_address(settings.listen)
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise ConfigError(f"cannot listen on {settings.listen} ({cause}); change wyoming.listen") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each connection inherits it
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="wyoming", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(_CONNECT_S)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        servers = [await asyncio.start_server(self._accept, sock=self._socket), await self._serve_borrowers()]
        duties = asyncio.gather(self._watch_service(), self._advertise())
        await self._stopping.wait()
        duties.cancel()
        for server in filter(None, servers):
            server.close()
        with suppress(asyncio.CancelledError):
            await duties

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections += 1
        try:
            if self._connections > MAX_CONNECTIONS:
                log.warning("refused a Wyoming client, as %d are connected", MAX_CONNECTIONS)
                return
            async with asyncio.timeout(MAX_CONNECTION_S):
                await self._relay((reader, writer))
        except (OSError, asyncio.CancelledError):
            writer.transport.abort()  # a client that does not read would keep a closing socket for ever
        finally:
            self._connections -= 1
            writer.close()

    async def _relay(self, client: Streams) -> None:
        if not (first := await asyncio.wait_for(read_event(client[0]), FIRST_MESSAGE_S)):
            return
        if not (service := await self._connect()):
            await async_write_event(Error(self.problem or "", "upstream-unreachable").event(), client[1])
            return
        try:
            relay = Relay(self._settings, f"edge-vp {self._config.node}", self._commands, self._lend)
            await relay.run(first, client, service)
        finally:
            service[1].transport.abort()

    async def _connect(self) -> Streams | None:
        upstream = self._settings.upstream
        try:
            service = await asyncio.wait_for(asyncio.open_connection(*tcp_address(upstream)), _CONNECT_S)
        except OSError:
            self.problem = f"speech-to-text service {upstream} is unreachable; start it, or check wyoming.upstream"
            log.warning("%s", self.problem)
            return None
        self.problem = None
        return service

    async def _watch_service(self) -> None:
        while True:
            if self.problem and (service := await self._connect()):
                service[1].close()
            await asyncio.sleep(_RETRY_S)

    async def _advertise(self) -> None:
        host, port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.version == 6:  # the library announces only IPv4
            return
        name = self._config.device_id[:63]
        while True:
            try:
                service = HomeAssistantZeroconf(port, name, None if address.is_unspecified else host)
            except (OSError, RuntimeError) as error:  # at boot there may be no network yet
                log.warning("cannot announce the Wyoming proxy yet (%s)", error)
                await asyncio.sleep(_RETRY_S)
            else:
                break
        try:
            await service.register_server()
        except zeroconf.Error as error:
            log.warning("cannot announce %s (%r); add it to Home Assistant by its address", name, error)
        await self._stopping.wait()

    async def _serve_borrowers(self) -> asyncio.Server | None:
        path, link = self._config.state_file("satellites"), socket.socket(socket.AF_UNIX)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            os.fchmod(link.fileno(), 0o600)
            with short_address(path) as address:
                link.bind(address)
        except OSError as error:
            link.close()
            log.warning("%s: %s; nobody can enroll through a satellite", path, error.strerror or error)
            return None
        return await asyncio.start_unix_server(self._accept_borrower, sock=link)

    async def _accept_borrower(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if self._borrower:
                return
            self._borrower = writer
            log.info("a local command is listening to the satellites, so the assistant gets no text")
            with suppress(OSError, asyncio.CancelledError):
                await reader.read(1)
            self._borrower = None
            log.info("the satellites are back with the assistant")

    def _lend(self, samples: np.ndarray) -> bool:
        if self._borrower is None:
            return False
        self._borrower.write(LENGTH.pack(samples.nbytes) + samples.tobytes())
        if self._borrower.transport.get_write_buffer_size() > _MAX_UNREAD_BYTES:
            self._borrower.transport.abort()
        return True
